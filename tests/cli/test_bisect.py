import json
import signal
import time

import psutil
import pytest
from markdown_it import MarkdownIt

CAME_AND_WENT = [("introduced", "2.1.1", "2.2.0"), ("fixed", "2.2.0", "2.2.1")]


def changes(result):
    return [(change["kind"], change["before"], change["after"]) for change in result["changes"]]


def test_the_answer_and_its_files(user):
    shown = user.run("bisect", "repro.py", "--out", "out").stdout
    assert shown.startswith(
        "Not in the newest release (2.3.0): "
        "introduced between 2.1.1 and 2.2.0, fixed between 2.2.0 and 2.2.1.\n"
    )
    assert changes(json.loads((user.folder / "out" / "result.json").read_text())) == CAME_AND_WENT
    assert (user.folder / "out" / "timeline.png").read_bytes().startswith(b"\x89PNG")
    report = (user.folder / "out" / "report.md").read_text()
    for part in (
        "compare/v2.1.1...v2.2.0",
        "repro bisect repro.py\n",
        (user.folder / "repro.py").read_text(),
    ):
        assert part in report


def test_exit_statuses(user):
    assert user.json("bisect", "repro.py", "--from", "2.2.1", status=1)["status"] == "never"
    user.write("typo.py", "import torch\ntroch.answer()\n")
    assert user.json("bisect", "typo.py", status=3)["status"] == "inconclusive"


def test_output_stays_text(user):
    hostile = r"\x1b[2J[bold]a|b ``` <img src=x> @someone \u202e"
    user.write("loud.py", f"import torch\nprint('{hostile}', torch.answer())\n")
    shown = user.run("bisect", "loud.py", "--out", "out").stdout
    assert f"+ {hostile} 41" in shown
    assert "\x1b" not in shown
    html = MarkdownIt().enable("table").render((user.folder / "out" / "report.md").read_text())
    assert "<img" not in html
    assert r"<code>\x1b[2J[bold]a|b ``` &lt;img src=x&gt; @someone \u202e 41</code>" in html


@pytest.mark.parametrize(
    ("command", "stop"),
    [(["bisect"], signal.SIGINT), (["bisect"], signal.SIGKILL), (["run", "--torch", "all"], signal.SIGINT)],
    ids=["bisect", "bisect killed", "run"],
)
def test_an_interrupted_command_loses_no_run_and_leaves_no_process(user, tmp_path_factory, command, stop):
    notes = tmp_path_factory.mktemp("notes")
    finished_first = "2.3.0" if command == ["bisect"] else "2.1.0"
    user.write(
        "slow.py",
        f"""
import os, pathlib, time, torch
notes = pathlib.Path({str(notes)!r})
if not (notes / "resumed").exists():
    if torch.__version__ == "2.2.0":
        (notes / f"{{os.getpid()}}.pid").touch()
        time.sleep(300)
elif torch.__version__ == {finished_first!r}:
    (notes / "repeated").touch()
assert torch.answer() == 42
""",
    )
    words = [*command, "slow.py", "--jobs", "1", "--writable", notes]
    with user.start(*words) as process:
        wait_until(lambda: list(notes.glob("*.pid")))
        process.send_signal(stop)
        assert process.wait(60) == (130 if stop == signal.SIGINT else -stop)
    stuck = int(next(notes.glob("*.pid")).stem)
    wait_until(lambda: not psutil.pid_exists(stuck))
    (notes / "resumed").touch()
    result = user.json(*words, "--resume")
    assert not (notes / "repeated").exists()
    if command == ["bisect"]:
        assert changes(result) == CAME_AND_WENT
    else:
        assert [row["verdict"] for row in result["results"]] == [
            "untestable",
            "good",
            "good",
            "bad",
            "good",
            "good",
        ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)

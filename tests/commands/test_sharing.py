"""What is pasted elsewhere names nothing of this machine, and says what it rests on."""

import os
from dataclasses import replace

import pytest
from support.documents import bisect_result, build, run_result

import repro
from repro.commands.options import RunOptions
from repro.commands.sharing import Sharing
from repro.model.recipe import Recipe
from repro.model.results import RunRow, Statement
from repro.render.markdown.reports import bisect_report
from repro.render.spans import spans_of
from repro.render.terminal.console import make_console
from repro.render.terminal.run import show_run


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Its folder `work` is the current one, and no variable is set."""
    for folder in ("work", "work2", "a/env", "b/env"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path


def test_a_real_report_has_no_local_path(write, tmp_path, tmp_path_factory, monkeypatch):
    script = tmp_path_factory.mktemp("elsewhere") / "my_bug.py"
    script.write_text("import os, torch\nassert not os.getenv('MINE'), (__file__, os.getcwd())\n")
    monkeypatch.setenv("MINE", "hunter2")
    answer = repro.bisect(script, from_="2.2.0", runs=1, out="out")
    report = (tmp_path / "out/report.md").read_text()

    assert answer.summary == (
        "Present since the oldest release searched (2.2.0), and still in the newest release (2.3.0). "
        "It is in each of the 2 releases tested, so no release is to blame."
    )
    assert str(tmp_path.parent) not in report and "hunter2" not in report
    for part in (
        "repro bisect ./my_bug.py ",
        "('./my_bug.py', '.')",
        "`MINE`",
    ):
        assert part in report


def test_paths_in_a_command_stay_paths_and_stay_apart(home):
    options = RunOptions(env=[f"{home}/a/env", f"{home}/b/env"], with_=[f"{home}/work2"], match="/a/")
    words = ["--", "/bin/sh", f"{home}/work/check.sh", f"--log={home}/new.txt"]
    assert Sharing("run", words, options).recipe(None).command == (
        "repro run --with ./work2 --env ./env --env ./env-2 --match /a/ -- /bin/sh ./check.sh --log=./new.txt"
    )


def test_only_whole_paths_are_shortened(home):
    shorten = Sharing("run", [], RunOptions()).without_paths
    assert shorten(f"{home}/work/a {home}/work2/a x{home}/work") == f"./a ~/work2/a x{home}/work"
    assert shorten("at /opt/me/lib/python3.8/site-packages/torch/a.py:3") == "at site-packages/torch/a.py:3"


def test_a_command_has_the_variables_that_steer_torch(home):
    os.environ |= {"OMP_NUM_THREADS": "3", "TORCH_LOGS": "a b", "TORCH_TOKEN": "x", "CUDA_VERSION": "12"}
    assert RunOptions().command_line("run") == "OMP_NUM_THREADS=3 TORCH_LOGS='a b' repro run"
    assert RunOptions(threads=1).command_line("run") == "TORCH_LOGS='a b' repro run --threads 1"


@pytest.mark.parametrize(
    ("figures", "shown"),
    [
        ("111", "1"),
        ("123", "on 1.0.0: 1\non 1.2.0: 3\nand 1 other result"),
        ("121", "on 1.1.0: 2\non 1.2.0: 1"),
    ],
)
def test_one_releases_figure_never_stands_for_a_range(figures, shown):
    result = bisect_result("BBB")
    builds = [replace(one, error="x", detail=text) for one, text in zip(result.builds, figures, strict=True)]
    assert spans_of(replace(result, builds=tuple(builds)))[0].shown == shown


def test_a_range_of_a_warning_shows_the_warning_and_not_the_output():
    result = bisect_result("BB")
    builds = tuple(replace(one, detail="warns twice") for one in result.builds)
    result = replace(result, builds=builds, criterion=Statement(kind="warning", text="warns"))
    assert spans_of(result)[0].shown == "warns twice"


def test_the_environments_include_the_release_in_the_headline():
    result = replace(bisect_result("GGBBB"), summary="Present in the newest release (1.4.0).")
    rows = [line for line in bisect_report(result, Recipe("repro")).split("\n") if "pypi, slim" in line]
    assert [row.split()[1] for row in rows] == ["1.1.0", "1.2.0", "1.4.0"]


def test_shortened_output_keeps_its_end_and_says_how_to_see_the_rest(capsys):
    output = "\n".join(f"step {number}" for number in range(20))
    result = run_result(RunRow(**build("2.0.0"), target="a.py", verdict="good", detail="", output=output))
    show_run(make_console(), result)
    shown = capsys.readouterr().out
    assert "step 19" in shown and "step 10" not in shown and "12 more lines" in shown and "--verbose" in shown
    show_run(make_console(), result, verbose=True)
    assert output in capsys.readouterr().out

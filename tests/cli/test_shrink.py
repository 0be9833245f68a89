import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from repro.commands.shrink.slipping import slip_between

NOISE = "import torch\nimport math\nscale = math.sqrt(2)\nprint(scale)\n"


def test_an_assertion_comes_down_and_the_input_is_kept(user):
    header = '# /// script\n# dependencies = ["torch"]\n# ///\n'
    source = f"{header}{NOISE}got = 0\nfor _ in range(3):\n    got = torch.answer()\nassert got == 42, 'no'\n"
    user.write("shrunk.py", source)
    result = user.json("shrink", "shrunk.py", "--torch", "2.2.0", "--good", "2.1.0", "--out", ".")
    assert result["script"] == f"{header}import torch\ngot = torch.answer()\nassert got == 42\n"
    assert (result["status"], result["verified"], result["good"]["version"]) == ("finished", True, "2.1.0")
    assert (user.folder / "shrunk.py").read_text() == source
    assert (user.folder / "shrunk_again.py").read_text() == result["script"]


def test_without_a_good_release_an_assertion_is_not_emptied(user):
    user.write("bug.py", f"{NOISE}got = 41\ngot = torch.answer()\nassert got == 42\n")
    done = user.run("shrink", "bug.py", "--torch", "2.2.0")
    assert done.stdout == "import torch\ngot = 41\ngot = torch.answer()\nassert got == 42\n"
    assert "With --good" in done.stderr


def test_the_same_error_elsewhere_is_not_the_bug(user):
    user.write("bug.py", "import torch\nn = [0]\nn[0] = 1\n1 / n[0]\n2 / (torch.answer() - 41)\n")
    assert (
        user.run("shrink", "bug.py", "--torch", "2.2.0").stdout == "import torch\n1 / (torch.answer() - 41)\n"
    )


@pytest.mark.parametrize("option", [("--good", "2.1.0"), ("--match", "^41$")])
def test_a_bug_in_what_is_printed(user, option):
    user.write("bug.py", f"{NOISE}print(torch.answer())\nprint('done')\n")
    done = user.run("shrink", "bug.py", "--torch", "2.2.0", *option)
    assert done.stdout == "import torch\nprint(torch.answer())\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("repro.py", "--torch", "2.1.0"), 1, "No bug on 2.1.0: passes"),
        (("repro.py", "--torch", "2.0.0"), 3, "cannot get as far"),
        (("repro.py", "--torch", "2.2.0", "--good", "2.2.0"), 2, "in --good 2.2.0 too"),
        (("repro.py", "--torch", "2.2.0", "--good", "2.0.0"), 2, "fails on --good 2.0.0"),
        (("repro.py", "--torch", "all"), 2, "needs one build"),
        (("remainder-nan",), 2, "is a reproducer"),
    ],
)
def test_nothing_to_shrink(user, words, status, message):
    done = user.run("shrink", *words, status=status)
    assert message in done.stderr and done.stdout == ""


def test_an_interrupt_gives_the_best_so_far(user, tmp_path_factory):
    # The last line goes at once. Later, a candidate without `ready.clear()` waits to be interrupted.
    mark = tmp_path_factory.mktemp("outside") / "waiting"
    wait = f"ready and (open({str(mark)!r}, 'w'), time.sleep(60))"
    user.write("bug.py", f"import torch, time\nready = [1]\nready.clear()\n({wait}, 1 / 0)\nprint('spare')\n")
    with user.start("shrink", "bug.py", "--torch", "2.2.0", "--writable", mark.parent, "--json") as process:
        while not mark.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["status"], result["verified"]) == (130, "interrupted", False)
    assert "1 / 0" in result["script"] and "spare" not in result["script"]


def test_neither_a_candidate_nor_the_result_overwrites_what_the_script_only_reads(user, tmp_path_factory):
    (model := tmp_path_factory.mktemp("models") / "base.pt").write_text("mine")
    steps = [f"path = {str(model)!r}", "path = path + '.new'", "open(path, 'w').write('x')"]
    user.write(
        "bug.py", "\n".join(["import torch", *steps, "assert torch.answer() == 41 + len(open(path).read())"])
    )
    result = user.json("shrink", "bug.py", "--torch", "2.2.0", "--good", "2.1.0")
    assert result["verified"] and os.listdir(model.parent) == ["base.pt"]
    user.write("torch.py", "def answer(): return 42")
    subprocess.run([sys.executable, "-c", result["script"]], cwd=user.folder, check=True)
    assert model.read_text() == "mine"


@pytest.mark.releases
def test_a_case_buried_in_a_training_script(real_user):
    training = Path(__file__).parents[1] / "targets" / "training.py"
    result = real_user.json("shrink", str(training), "--torch", "1.6.0", "--good", "1.0.0")
    assert result["lines_after"] <= 8 and result["verified"]
    assert result["script"].count("F.embedding_bag(") == 2


# The first releases ignore the strides of the table. In 1.7.0 argmax also changed its pick among equals.
TWO_CHANGES = """\
import torch
from torch.nn.functional import embedding_bag
table = torch.arange(35.0).view(5, 7)[:, :4]
rows, starts = torch.tensor([4, 1, 3, 2]), torch.tensor([0, 3])
scores = torch.zeros(2, 4)
scores += embedding_bag(rows, table, starts, mode="mean")
scores -= embedding_bag(rows, table.contiguous(), starts, mode="mean")
scores[0, 0] += 0.5
print("spare")
assert scores.flatten().argmax().item() == 0
"""


@pytest.mark.releases
def test_it_does_not_slip_to_another_change_between_the_releases(real_user):
    real_user.write("bug.py", TWO_CHANGES)
    result = real_user.json("shrink", "bug.py", "--torch", "1.6.0", "--good", "1.7.0")
    assert result["verified"] and result["script"].count("embedding_bag(") == 2
    assert "spare" not in result["script"] and "argmax" in result["notes"][0]


@pytest.mark.parametrize(
    ("whole", "small", "is_likely"),
    [
        ({"mm": "value", "randn": "random"}, {"mm": "value"}, None),
        ({"sum": "rounding"}, {}, None),
        ({"mm": "value"}, {"argmax": "value"}, True),
        ({"mm": "value"}, {}, True),
        ({"mm": "value", "argmax": "value"}, {"argmax": "value"}, False),
    ],
)
def test_a_slip_is_told_by_the_operators_that_differ(whole, small, is_likely):
    slip = slip_between(whole, small)
    assert (slip and slip.is_likely) is is_likely

import os
import sys
from pathlib import Path

import pytest
from support.history import History

SETUP = "from setuptools import setup\nsetup(name='torch', version='2.2.0', packages=['torch'])\n"
INIT = "__version__ = '2.2.0'\nfrom .core import answer\n"


@pytest.fixture
def history(user):
    """Between two tags, commit 5 brings the bug. Commit 2 does not build."""
    history = History(user.folder / "pytorch")
    history.sha = [
        history.commit(
            f"Speed up answer (#{number})" if number == 5 else f"Tidy (#{number})",
            {
                "setup.py": "raise SystemExit('no compiler')" if number == 2 else SETUP,
                "torch/__init__.py": INIT,
                "torch/core.py": f"def answer():\n    return {41 if number >= 5 else 42}\n",
            },
        )
        for number in range(8)
    ]
    history.git("tag", "v2.1.1", history.sha[0])
    history.git("tag", "v2.2.0")
    user.variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return history


def test_suspects_finds_its_own_range(user, history):
    result = user.json("suspects", "repro.py", "--repo", "pytorch")
    assert (result["command"], result["from"], result["to"]) == ("suspects", "2.1.1", "2.2.0")
    assert "has no torch/core.py" in result["commits"][0].pop("proof")
    assert result["commits"][0] == {
        "sha": history.sha[5],
        "subject": "Speed up answer (#5)",
        "why": "answer in subject, diff",
        "pull_request": 5,
        "proved": None,
    }


def test_suspects_in_a_range_runs_nothing_and_so_needs_no_consent(user, history):
    user.write("bug.md", "```\ntorch.answer()\n```")
    shown = user.run("suspects", "bug.md", "--repo", "pytorch", "--from", "2.1.1", "--to", "main").stdout
    assert f"1. {history.sha[5][:10]} Speed up answer" in shown and "pytorch/pull/5" in shown
    assert "go together" in user.run("suspects", "bug.md", "--repo", ".", "--to", "main", status=2).stderr


def test_a_good_guess_costs_two_builds(user, history):
    install = "pip install --no-build-isolation --no-index --disable-pip-version-check ."
    words = ("--repo", "pytorch", "--from", "v2.1.1", "--to", "v2.2.0", "--build", install)
    result = user.json("bisect", "repro.py", *words)
    (change,) = result["changes"]
    assert (change["kind"], change["before"], change["after"]) == ("introduced", *history.sha[4:6])
    assert result["cost"]["installs"] == 2


def test_a_commit_that_does_not_build_is_not_blamed(user, history):
    history.git("checkout", "--quiet", history.sha[2])
    last = history.commit("Repair the build", {"setup.py": SETUP, "torch/core.py": "def answer(): return 41"})
    words = ("--repo", "pytorch", "--from", history.sha[1], "--to", last, "--build", "python setup.py --name")
    result = user.json("bisect", "repro.py", *words)
    (change,) = result["changes"]
    assert (change["before"], change["after"], change["untested"]) == (history.sha[1], last, [history.sha[2]])
    assert "no compiler" in result["builds"][1]["detail"]

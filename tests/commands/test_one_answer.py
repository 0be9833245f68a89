"""run, bisect, shrink and reproducers share one criterion, so they give one answer."""

import pytest

import repro
from repro.commands.options import ShrinkOptions
from repro.commands.shrink.command import shrink
from repro.model.findings import MOST_RUNS
from repro.progress import Progress

SCRIPT = "import torch\nspare = [1, 2]\nhalf = torch.halve(4)\nassert half == 2\n"
REPRODUCER = """
def halves(ops, size, device, seed):
    return int(ops.halve(4) != 2), 1
CHECKS = {"halves": halves}
"""
REFUSAL = "not implemented for 'Half'"


def verdicts(result):
    return {row.version: row.verdict for row in result.results}


@pytest.mark.parametrize("source", [SCRIPT, REPRODUCER], ids=["script", "reproducer"])
@pytest.mark.parametrize("hint", [{}, {"bad": "2.2.0"}], ids=["unhinted", "hinted"])
def test_a_dtype_that_one_release_refuses_came_and_went(write, source, hint):
    answer = repro.bisect(write("half.py", source), **hint)
    assert [(change.kind, change.before, change.after) for change in answer.changes] == [
        ("introduced", "2.1.0", "2.2.0"),
        ("fixed", "2.2.0", "2.3.0"),
    ]
    assert REFUSAL in answer.criterion.text
    assert {build.version: build.runs for build in answer.builds}["2.2.0"] < MOST_RUNS / 4


@pytest.mark.parametrize("source", [SCRIPT, REPRODUCER], ids=["script", "reproducer"])
def test_run_agrees_on_the_releases_that_were_named(write, source):
    result = repro.run(write("half.py", source), torch="2.1.0,2.2.0,2.3.0", device="cpu")
    assert verdicts(result) == {"2.1.0": "good", "2.2.0": "bad", "2.3.0": "good"}
    assert {row.criterion for row in result.results} == {repro.bisect("half.py").criterion}


def test_the_check_that_has_the_bug_is_not_called_skipped(write):
    _, bad = repro.run(write("half.py", REPRODUCER), torch="2.1.0,2.2.0", device="cpu").results
    assert REFUSAL in bad.checks[0].crashed


def test_with_nothing_older_a_refusal_is_still_no_bug(write):
    assert verdicts(repro.run(write("half.py", SCRIPT), torch="2.2.0,2.3.0")) == {
        "2.2.0": "untestable",
        "2.3.0": "good",
    }


@pytest.mark.parametrize("good", [None, "2.1.0", "2.3.0"])
def test_shrink_agrees_on_the_releases_that_were_named(write, good):
    result = shrink(write("half.py", SCRIPT), ShrinkOptions(torch="2.2.0", good=good), Progress())
    assert (result.status, result.lines_after) == ("finished", 2)
    assert "torch.halve(" in result.script
    assert REFUSAL in result.criterion.text


def test_run_tells_the_bug_from_other_failures_as_bisect_does(write):
    script = write("answer.py", "import torch\ntorch.answer()\n")
    searched = {build.version: build.verdict for build in repro.bisect(script, all=True).builds}
    assert searched == {"2.0.0": "bad", "2.1.0": "different", "2.2.0": "different", "2.3.0": "different"}
    assert verdicts(repro.run(script, torch="all", bad="2.0.0")) == searched


def test_until_one_is_named_every_failure_is_bad_in_a_run(write):
    result = repro.run(write("answer.py", "import torch\ntorch.answer()\n"), torch="all")
    assert set(verdicts(result).values()) == {"bad"}


def test_a_crash_on_an_older_release_does_not_make_a_missing_dtype_bad(write):
    script = write(
        "half.py", "import torch\ntorch.answer() if torch.__version__ < '2.1' else torch.halve(4)\n"
    )
    assert verdicts(repro.run(script, torch="2.0.0,2.2.0")) == {"2.0.0": "bad", "2.2.0": "untestable"}


def test_run_agrees_on_the_fix_alone_once_it_is_told_the_bad_side(write):
    result = repro.run(write("half.py", SCRIPT), torch="2.2.0,2.3.0", bad="2.2.0")
    assert verdicts(result) == {"2.2.0": "bad", "2.3.0": "good"}


def test_a_reproducer_that_is_still_wrong_was_not_wrong_before_it_could_run(write):
    source = """
def counts(ops, size, device, seed):
    if ops.__version__ == "2.0.0":
        import subprocess
        subprocess.Popen([], bufsize="a bufsize must be an integer")
    return 1, 1
CHECKS = {"counts": counts}
"""
    assert "since it could first be tested (2.1.0)" in repro.bisect(write("open.py", source)).summary

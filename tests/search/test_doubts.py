"""Answers that would be confident and wrong: each is put right, or says what would settle it."""

from dataclasses import replace
from math import ceil, inf

import pytest
from support.simulation import (
    ASSERTING,
    BUG,
    MISSING,
    OTHER,
    PASS,
    PRINTING,
    RELEASES,
    SimulatedSource,
    Simulator,
    bisect,
    changes,
    error,
    history,
    prints,
    sometimes,
)

from repro.commands.options import RunOptions
from repro.commands.run.matrix import run_matrix
from repro.model.point import Build, Point
from repro.running.job import DEFAULT_TIMEOUT
from repro.running.runner import Runner
from repro.targets.model import Script


def run(world, *versions):
    builds = [Build(version, version, "pypi", version) for version in versions]
    with Runner(Simulator(world, SimulatedSource(builds), seed=0)) as runner:
        return run_matrix(
            [Script("bug.py", ASSERTING)], list(map(Point, builds)), runner, RunOptions()
        ).results


def takes(limits):
    return replace(PASS, seconds=limits * DEFAULT_TIMEOUT)


@pytest.mark.parametrize("plan", [{}, {"runs": 1}, {"bad": "1.6.0", "runs": 2}])
@pytest.mark.parametrize(
    "world",
    [
        history(("1.0.0", takes(1.2)), ("1.8.0", takes(0.7))),
        history(("1.0.0", takes(0.7)), ("1.8.0", takes(1.2))),
        history(("1.0.0", lambda job, chance: takes(chance.uniform(0.6, 1.3)))),
        history(("1.0.0", takes(1.5))),
    ],
    ids=["old are slower", "new are slower", "noisy", "all too slow"],
)
def test_a_time_out_near_the_usual_time_is_no_hang(world, plan):
    result = bisect(world, versions=RELEASES[5:20], **plan)
    assert (result["status"], changes(result)) == ("never", [])
    assert {build["verdict"] for build in result["builds"]} == {"good"}
    assert any("too near the script's usual time" in note for note in result["notes"])


@pytest.mark.parametrize("usual", [0.001, 0.7])
def test_a_hang_is_found_however_slow_the_script(usual):
    world = history(("1.0.0", takes(usual)), ("2.3.0", takes(inf)))
    assert changes(bisect(world)) == [("introduced", "2.2.2", "2.3.0")]
    assert [row.verdict for row in run(world, "2.2.2", "2.3.0")] == ["good", "bad"]


def test_run_gives_a_near_time_out_longer():
    rows = run(history(("1.0.0", takes(1.2)), ("1.8.0", takes(0.7))), "1.6.0", "1.8.0")
    assert [(row.verdict, row.runs) for row in rows] == [("good", 1), ("good", 1)]


def test_a_hang_that_nothing_escapes_may_be_slowness():
    world = history(("1.0.0", takes(inf)))
    assert bisect(world)["summary"].endswith("it may only be slow: raise --timeout.")
    (row,) = run(world, "1.6.0")
    assert row.verdict == "bad"
    assert row.detail.endswith("it may only be slow: raise --timeout")


def test_not_seen_says_how_rare_a_bug_could_have_been_missed():
    draws = replace(PASS, random=True, seconds=0.3)

    def rare(job, chance):
        return BUG if sometimes(0.02)(job, chance) is BUG else draws

    world = history(("1.0.0", draws), ("1.9.0", rare), ("1.10.0", draws))
    result = bisect(world)
    fewest = min(build["runs"] for build in result["builds"])
    assert (result["status"], fewest) == ("never", 5)
    assert f"under {ceil(100 * (1 - 0.05 ** (1 / 5)))}% of runs could have been missed" in result["summary"]
    assert "--runs" in result["summary"]
    assert bisect(world, runs=300, versions=RELEASES[12:18])["status"] == "changed"


def test_the_scripts_own_assertion_comes_before_a_stray_error_in_the_newest():
    world = history(("1.0.0", PASS), ("1.6.0", BUG), ("1.11.0", PASS), ("2.14.0", OTHER))
    assert changes(bisect(world)) == [
        ("introduced", "1.5.1", "1.6.0"),
        ("fixed", "1.10.2", "1.11.0"),
        ("changed", "2.13.0", "2.14.0"),
    ]
    assert [row.verdict for row in run(world, "1.6.0", "2.16.0")] == ["bad", "bad"]


def test_a_stray_error_that_is_taken_as_the_bug_says_what_settles_it():
    world = history(("1.0.0", PASS), ("1.12.1", BUG), ("1.13.0", PASS), ("2.14.0", OTHER))
    assert "not the script's own check" in bisect(world)["summary"]
    assert ("introduced", "1.12.0", "1.12.1") in changes(bisect(world, exhaustive=True))
    assert "own check" not in bisect(world, bad="2.16.0")["summary"]


def test_a_library_error_that_no_build_escapes_may_be_a_missing_feature():
    world = history(("1.0.0", PASS), ("1.6.0", OTHER))
    (alone,) = run(world, "1.6.0")
    assert alone.verdict == "bad"
    assert "cannot tell a bug from a missing feature" in alone.detail
    assert run(world, "1.5.0", "1.6.0")[1].detail == OTHER.headline
    for certain in (BUG, error("RuntimeError", "please report a bug to PyTorch")):
        assert run(history(("1.0.0", certain)), "1.6.0")[0].detail == certain.headline


@pytest.mark.parametrize(
    ("source", "passes", "most"), [("torch.answer()", PASS, 9), (PRINTING, prints(1), 16)]
)
def test_a_removed_api_needs_no_survey_when_the_script_checks_nothing(source, passes, most):
    result = bisect(history(("1.0.0", passes), ("2.1.0", MISSING)), source, jobs=1)
    assert changes(result) == [("introduced", "2.0.1", "2.1.0")]
    assert result["cost"]["installs"] <= most


@pytest.mark.parametrize(
    ("source", "earlier"),
    [(PRINTING, prints(2)), (ASSERTING, prints(2)), (ASSERTING, BUG), (PRINTING, OTHER)],
)
def test_a_removed_api_is_in_the_summary_when_something_else_is_the_bug(source, earlier):
    summary = bisect(history(("1.0.0", prints(1)), ("1.8.0", earlier), ("2.1.0", MISSING)), source)["summary"]
    assert "between 1.7.1 and 1.8.0" in summary
    assert f"It runs on 2.0.1, but 2.1.0 stops it with {MISSING.headline}" in summary


def test_a_bug_that_was_not_seen_comes_with_what_was_not_run():
    world = history(("1.0.0", PASS), ("1.7.1", BUG), ("1.8.0", PASS))
    versions = ["1.6.0", "1.7.0", "1.7.1", "1.8.0", "1.8.1"]
    assert bisect(world, versions=versions)["summary"].endswith(
        "1.7.1 was not run: --all runs every release."
    )
    assert bisect(world, versions=versions, exhaustive=True)["status"] == "changed"

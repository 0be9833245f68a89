"""One test for each kind of history that misleads classic bisection."""

from dataclasses import replace

import pytest
from support.simulation import (
    BROKEN,
    BUG,
    MISSING,
    OTHER,
    PASS,
    RELEASES,
    WHOLE_WHEELS,
    between,
    bisect,
    changes,
    error,
    history,
    verdicts,
)

from repro.errors import UsageError
from repro.model.observation import Observation, Runtime

REGRESSION = history(("1.0.0", PASS), ("2.3.0", BUG))
INTRODUCED = [("introduced", "2.2.2", "2.3.0")]


def notes(result):
    return "\n".join(result["notes"])


def test_a_regression_needs_no_bounds_and_the_newest_release_comes_first():
    result = bisect(REGRESSION)
    assert changes(result) == INTRODUCED
    assert result["summary"] == "Present in the newest release (2.16.0): introduced between 2.2.2 and 2.3.0."
    assert (result["status"], result["exhaustive"]) == ("changed", False)


def test_a_bug_that_lived_in_one_release_is_found():
    result = bisect(history(("1.0.0", PASS), ("2.7.0", BUG), ("2.7.1", PASS)))
    assert changes(result) == [("introduced", "2.6.0", "2.7.0"), ("fixed", "2.7.0", "2.7.1")]


def test_never_is_said_only_of_what_was_tried():
    result = bisect(history(("1.0.0", PASS)))
    assert result["status"] == "never"
    assert (
        result["summary"] == "Not in the newest release (2.16.0): the bug was not seen in 31 of 53 releases. "
        "The other 22 were not run: --all runs every release."
    )
    assert set(verdicts(result)) == {version for version in RELEASES if version.endswith(".0")}


def test_always_is_not_concluded_from_the_two_ends():
    result = bisect(history(("1.0.0", BUG), ("2.3.0", PASS), ("2.8.0", BUG)))
    assert changes(result)[-1] == ("introduced", "2.7.1", "2.8.0")
    assert bisect(history(("1.0.0", BUG)))["status"] == "always"


def test_the_arrival_of_an_api_is_not_a_fix():
    result = bisect(history(("1.0.0", MISSING), ("1.9.0", PASS)))
    assert (result["status"], changes(result)) == ("never", [])
    assert "If that is the bug, pass --bad" in notes(result)


def test_an_unfamiliar_error_in_old_releases_gives_way_to_the_scripts_own_assertion():
    too_old = error("RuntimeError", "tensor must be 2-D")
    result = bisect(history(("1.0.0", too_old), ("1.6.0", PASS), ("2.4.0", BUG), ("2.5.0", PASS)))
    assert changes(result) == [("introduced", "2.3.1", "2.4.0"), ("fixed", "2.4.1", "2.5.0")]
    assert verdicts(result)["1.0.0"] == "untestable"


def test_an_error_only_in_the_oldest_releases_is_reported_with_its_doubt():
    result = bisect(history(("1.0.0", OTHER), ("1.6.0", PASS)))
    assert changes(result) == [("fixed", "1.5.1", "1.6.0")]
    assert "may be just a missing feature" in notes(result)


@pytest.mark.parametrize("obstacle", [BROKEN, MISSING])
def test_untestable_releases_in_the_middle_widen_the_boundary(obstacle):
    result = bisect(history(("1.0.0", PASS), ("2.2.0", obstacle), ("2.3.0", BUG)))
    assert changes(result) == [("introduced", "2.1.2", "2.3.0")]
    assert result["changes"][0]["untested"] == ["2.2.0", "2.2.1", "2.2.2"]


def test_an_api_that_left_and_came_back_is_the_bug():
    result = bisect(history(("1.0.0", PASS), ("2.2.0", MISSING), ("2.3.0", PASS)))
    assert changes(result) == [("introduced", "2.1.2", "2.2.0"), ("fixed", "2.2.2", "2.3.0")]
    assert "looks like a missing API" in notes(result)


@pytest.mark.parametrize("hint", [{}, {"bad": "2.5.1"}])
def test_an_api_that_worked_and_was_removed_is_a_regression(hint):
    result = bisect(history(("1.0.0", PASS), ("2.1.1", MISSING)), **hint)
    assert changes(result) == [("introduced", "2.1.0", "2.1.1")]
    assert MISSING.message in result["criterion"]["text"]


def test_a_bug_whose_api_was_removed_is_not_called_fixed():
    result = bisect(history(("1.0.0", PASS), ("1.6.0", BUG), ("2.0.0", MISSING)))
    assert changes(result) == [("introduced", "1.5.1", "1.6.0")]
    assert result["summary"].startswith("Untestable in the newest release")


def test_a_crash_fixed_into_an_error_is_a_change_even_if_the_error_sounds_unsupported():
    crash = Observation("signal", "SIGFPE", line=3, top_line=3)
    refusal = error("RuntimeError", "\"dropout\" not implemented for 'Long'")
    result = bisect(history(("1.0.0", crash), ("1.6.0", refusal)), bad="1.1.0")
    assert changes(result) == [("changed", "1.5.1", "1.6.0")]


def test_a_crash_is_preferred_to_the_clean_error_that_replaced_it():
    crash = Observation("signal", "SIGSEGV", line=7, top_line=7)
    result = bisect(history(("1.0.0", PASS), ("1.5.0", crash), ("2.1.0", OTHER)))
    assert changes(result) == [("introduced", "1.4.0", "1.5.0"), ("changed", "2.0.1", "2.1.0")]


def test_a_refused_dtype_is_untestable_before_it_first_worked_and_the_bug_after():
    refusal = error("RuntimeError", "expected scalar type Float but found Double")
    assert bisect(history(("1.0.0", refusal), ("1.12.0", PASS)))["status"] == "never"
    assert changes(bisect(history(("1.0.0", PASS), ("2.3.0", refusal)))) == INTRODUCED


def test_an_error_in_the_oldest_releases_does_not_hide_a_later_one():
    world = history(
        ("1.0.0", error("RuntimeError", "bad")), ("1.3.0", PASS), ("1.9.0", OTHER), ("1.10.0", PASS)
    )
    assert changes(bisect(world, "print()")) == [
        ("introduced", "1.8.1", "1.9.0"),
        ("fixed", "1.9.1", "1.10.0"),
    ]


def test_with_two_failures_it_says_which_it_chose_and_match_chooses_the_other():
    world = history(("1.0.0", PASS), ("1.8.0", BUG), ("2.0.0", OTHER))
    assert "Taken as the bug: the failure on 1.13.1" in notes(bisect(world))
    assert changes(bisect(world, match="shapes"))[-1] == ("changed", "1.13.1", "2.0.0")


@pytest.mark.parametrize("plan", [{}, {"bad": "2.5.1"}])
@pytest.mark.parametrize(
    "mistake",
    [
        error("NameError", "name 'trch' is not defined"),
        error("SyntaxError", "invalid syntax", in_script=False),
        error("AttributeError", "module 'torch' has no attribute 'onez'"),
        error("ModuleNotFoundError", "No module named 'einops'"),
    ],
)
def test_a_script_that_is_broken_everywhere_has_no_culprit(mistake, plan):
    result = bisect(history(("1.0.0", mistake)), **plan)
    assert (result["status"], changes(result)) == ("inconclusive", [])
    assert "the script is broken everywhere" in result["summary"]
    assert mistake.message in result["summary"]
    assert result["cost"]["installs"] <= 12


def test_a_reworded_error_that_nothing_escapes_is_no_change():
    result = bisect(history(("1.0.0", replace(OTHER, message="size mismatch")), ("1.7.0", OTHER)))
    assert (result["status"], changes(result)) == ("always", [])
    assert "may itself be broken" in result["summary"]


def test_hints_are_checked_not_believed():
    result = bisect(REGRESSION, good="2.5.1", bad="2.0.1")
    assert changes(result) == INTRODUCED
    assert "--good 2.5.1 is wrong: it has the bug" in notes(result)
    assert "--bad 2.0.1 is wrong: it passed 60 of 60 runs" in notes(result)


def test_good_may_be_newer_than_bad():
    result = bisect(history(("1.0.0", BUG), ("1.8.1", PASS)), bad="1.7.0", good="2.0.0")
    assert changes(result) == [("fixed", "1.8.0", "1.8.1")]


def test_one_build_cannot_be_both_hints():
    with pytest.raises(UsageError, match=r"both 2\.0\.0"):
        bisect(REGRESSION, good="2.0.0", bad="2.0.0")


def test_the_reporters_version_saves_the_survey():
    world = history(("1.0.0", PASS), ("1.12.0", BUG), ("1.12.1", PASS))
    hinted, unhinted = bisect(world, reported="1.12.0"), bisect(world)
    assert changes(hinted) == changes(unhinted)
    assert hinted["cost"]["installs"] < unhinted["cost"]["installs"]


def test_a_repeated_search_installs_nothing():
    result = bisect(REGRESSION, cached=verdicts(bisect(REGRESSION)), jobs=1)
    assert (changes(result), result["cost"]["installs"]) == (INTRODUCED, 0)


def test_whole_wheels_are_avoided_when_a_neighbour_tells_as_much():
    result = bisect(history(("1.0.0", PASS), ("1.6.0", BUG)))
    assert not set(WHOLE_WHEELS) & set(verdicts(result))


def test_a_failed_download_is_no_verdict():
    result = bisect(REGRESSION, offline=["2.3.0"])
    assert changes(result) == [("introduced", "2.2.2", "2.3.1")]
    assert result["changes"][0]["untested"] == ["2.3.0"]
    assert "2.3.0" not in verdicts(result)
    assert [problem["version"] for problem in result["problems"]] == ["2.3.0"]


def test_with_the_network_down_it_gives_up_soon_and_claims_nothing():
    result = bisect(history(("1.0.0", PASS)), cached=["2.0.0"], offline=set(RELEASES) - {"2.0.0"})
    assert (result["status"], verdicts(result)) == ("inconclusive", {"2.0.0": "good"})
    assert len(result["problems"]) <= 4


def test_both_sides_of_a_boundary_run_twice_in_fresh_processes():
    fresh = []

    def world(version, job, chance):
        fresh.extend([version] * (not chance.forked))
        return REGRESSION(version, job, chance)

    bisect(world)
    assert fresh.count("2.2.2") == fresh.count("2.3.0") == 2


def test_it_warns_when_more_than_torch_changed():
    old, new = Runtime(python="3.10.1", numpy="1.26.0"), Runtime(python="3.11.2", numpy="1.26.0")
    result = bisect(history(("1.0.0", replace(PASS, runtime=old)), ("2.3.0", replace(BUG, runtime=new))))
    assert result["notes"] == ["Not only torch changed between 2.2.2 and 2.3.0: Python 3.10.1 to 3.11.2."]


@pytest.mark.parametrize("whole_is_bad", [True, False])
def test_whole_wheels_confirm_or_overturn_the_answer(whole_is_bad):
    def world(version, job, chance):
        run = PASS if job.full and not whole_is_bad else REGRESSION(version, job, chance)
        return replace(run, runtime=Runtime(slim=not job.full))

    result = bisect(world, confirm_full=True)
    assert result["confirmed_full"] is whole_is_bad
    assert (result["status"], changes(result)) == (
        ("changed", INTRODUCED) if whole_is_bad else ("inconclusive", [])
    )


COMMITS = [f"c{number}" for number in range(2500)]


def commit_world(culprit, unbuildable=()):
    def world(version, job, chance):
        number = int(version[1:])
        return BROKEN if number in unbuildable else BUG if number >= culprit else PASS

    return world


def test_a_right_suspect_costs_two_builds():
    result = bisect(commit_world(1700), versions=COMMITS, origin="commit", suspects=["c1700", "c20"])
    assert (changes(result), result["cost"]["installs"]) == ([("introduced", "c1699", "c1700")], 2)


def test_wrong_suspects_and_unbuildable_commits_are_never_blamed():
    world = commit_world(900, unbuildable={0, 898, 899, 2499})
    result = bisect(world, versions=COMMITS, origin="commit", suspects=["c1700", "c20"])
    assert changes(result) == [("introduced", "c897", "c900")]
    assert result["changes"][0]["untested"] == ["c898", "c899"]


def test_commits_that_all_agree_are_not_surveyed():
    result = bisect(commit_world(9999), versions=COMMITS, origin="commit")
    assert (result["status"], result["cost"]["installs"]) == ("never", 2)


def test_a_fix_in_the_minor_release_after_the_reporter_s_needs_no_narrowing():
    result = bisect(history(("1.0.0", PASS), ("1.8.0", BUG), ("1.9.0", PASS)), reported="1.8.0")
    assert changes(result)[-1] == ("fixed", "1.8.1", "1.9.0")
    assert [one for one in verdicts(result) if between(one, "1.9.1", "2.15.0")] == []

"""Bugs that show only sometimes. Run with -s to see the figures."""

from dataclasses import replace
from itertools import count
from statistics import mean

import pytest
from support.simulation import BUG, PASS, RELEASES, bisect, changes, history, sometimes, verdicts

from repro.model.observation import Observation
from repro.running.budget import _OutOfTime


@pytest.mark.parametrize("rate", [0.5, 0.3, 0.1])
def test_the_boundary_is_right_without_knowing_the_rate(rate):
    right, installs = [], []
    for first in range(1, len(RELEASES)):
        result = bisect(history(("1.0.0", PASS), (RELEASES[first], sometimes(rate))), seed=first)
        right.append(changes(result) == [("introduced", RELEASES[first - 1], RELEASES[first])])
        installs.append(result["cost"]["installs"])
    print(f"rate {rate}: {mean(right):.0%} right, {mean(installs):.1f} installs")
    assert mean(right) >= 0.95
    assert mean(installs) <= 10


def test_both_edges_are_found_from_a_bad_release_that_mostly_passes():
    world = history(("1.0.0", PASS), ("1.9.0", sometimes(0.18)), ("1.12.1", PASS))
    results = [bisect(world, bad="1.10.2", seed=seed) for seed in range(20)]
    expected = [("introduced", "1.8.1", "1.9.0"), ("fixed", "1.12.0", "1.12.1")]
    assert sum(changes(result) == expected for result in results) >= 19
    assert min(result["flaky"]["confidence"] for result in results) >= 0.95
    assert mean(result["flaky"]["rate"] for result in results) == pytest.approx(0.18, abs=0.05)


def test_a_slow_script_that_gets_no_free_repeats_is_still_right():
    passes, fails = (replace(run, seconds=2, random=True) for run in (PASS, BUG))
    world = history(("1.0.0", passes), ("1.9.0", lambda job, chance: chance.choice([passes, fails])))
    answers = [changes(bisect(world, seed=seed)) for seed in range(40)]
    assert answers.count([("introduced", "1.8.1", "1.9.0")]) >= 38


def test_runs_is_a_cap_and_the_doubt_that_it_leaves_is_stated():
    result = bisect(history(("1.0.0", PASS), ("2.0.0", sometimes(0.5))), runs=3, seed=1)
    # Only the first failure, which a fork met, is followed up until a fresh process has it too.
    assert sorted(build["runs"] for build in result["builds"])[-2] == 3
    assert result["flaky"]["confidence"] < 0.95
    assert "raise --runs" in result["notes"][0]


def test_forks_are_dropped_when_only_fresh_processes_fail():
    world = history(("1.0.0", PASS), ("2.0.0", lambda job, chance: PASS if chance.forked else BUG))
    result = bisect(world)
    assert changes(result) == [("introduced", "1.13.1", "2.0.0")]
    assert "only fresh processes were counted" in result["notes"][0]


def test_a_bug_that_depends_on_the_hash_seed_is_not_trusted_to_forks():
    def inherited(job, chance):
        if not chance.forked:
            chance.unlucky = chance.random() < 0.6
        return BUG if chance.unlucky else PASS

    world = history(("1.0.0", PASS), ("2.0.0", inherited))
    answers = [changes(bisect(world, bad="2.5.1", runs=30, seed=seed)) for seed in range(20)]
    assert answers.count([("introduced", "1.13.1", "2.0.0")]) >= 19


@pytest.mark.parametrize("rate", [1, 0.3, 0.02])
def test_a_crash_that_only_forks_have_is_no_verdict(rate):
    abort = sometimes(rate, Observation("signal", "SIGABRT"))
    world = history(
        ("1.0.0", PASS), ("2.0.0", lambda job, chance: abort(job, chance) if chance.forked else PASS)
    )
    for seed in range(2):
        result = bisect(world, seed=seed)
        assert changes(result) == [] and "bad" not in verdicts(result).values()


def test_a_rare_bug_that_forks_met_first_is_never_said_to_be_unseen():
    world = history(("1.0.0", PASS), ("1.9.0", sometimes(0.01, BUG)))
    for seed in range(3):
        result = bisect(world, runs=300, versions=["1.8.1", "1.9.0"], seed=seed)
        assert changes(result) == [("introduced", "1.8.1", "1.9.0")]


def test_one_failure_in_a_fork_is_no_answer():
    failures = iter([BUG])
    world = history(("1.0.0", lambda job, chance: next(failures, PASS) if chance.forked else PASS))
    result = bisect(world, runs=5, versions=["1.8.1", "1.9.0"])
    assert result["status"] == "inconclusive" and "1.9.0 failed only in forked repeats" in result["summary"]


def test_a_crash_in_every_fork_does_not_hide_a_bug():
    def in_forks(otherwise):
        return lambda job, chance: Observation("signal", "SIGABRT") if chance.forked else otherwise

    result = bisect(history(("1.0.0", PASS), ("1.9.0", in_forks(PASS)), ("2.0.0", in_forks(BUG))))
    assert changes(result) == [("introduced", "1.13.1", "2.0.0")]


@pytest.mark.parametrize("most_runs", range(30, 200, 10))
def test_a_stopped_search_takes_no_lucky_pass_for_a_bound(most_runs):
    runs, flaky = count(), sometimes(0.1)

    def stopping(job, chance):
        if next(runs) == most_runs:
            raise _OutOfTime
        return flaky(job, chance)

    result = bisect(history(("1.0.0", stopping)), bad="2.5.1", good="2.2.0", jobs=1)
    assert not result["complete"] and changes(result) == []

"""What happens to be cached, and how many jobs there are, change the cost of an answer and nothing else."""

import random

import pytest
from support.simulation import (
    ASSERTING,
    BUG,
    MISSING,
    OTHER,
    PASS,
    PRINTING,
    RELEASES,
    bisect,
    changes,
    history,
    prints,
    verdicts,
)


def answer(result):
    return result["summary"], result["changes"], result["notes"], verdicts(result)


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_is_the_same_from_any_cache_with_any_jobs(seed):
    chance = random.Random(seed)
    starts = ["1.0.0", *sorted(chance.sample(RELEASES[1:], chance.randint(2, 5)), key=RELEASES.index)]
    source, behaviours = chance.choice(
        [(PRINTING, [prints(1), prints(2), prints(3), MISSING]), (ASSERTING, [PASS, PASS, BUG, BUG, OTHER])]
    )
    world = history(*((start, chance.choice(behaviours)) for start in starts))
    cold = answer(bisect(world, source, jobs=1))
    for cached, jobs in [((), 2), (RELEASES, 4), (chance.sample(RELEASES, 20), chance.choice([1, 2, 4]))]:
        assert answer(bisect(world, source, cached=cached, jobs=jobs)) == cold


def test_cached_releases_run_side_by_side_and_none_runs_twice_for_it():
    world = history(("1.0.0", PASS))
    alone, together = (bisect(world, cached=RELEASES, jobs=jobs)["cost"] for jobs in (1, 4))
    assert (together["installs"], together["runs"]) == (0, alone["runs"])


def test_an_answer_found_without_the_network_says_what_it_has_not_ruled_out():
    world = history(("1.0.0", BUG), ("1.6.0", PASS), ("2.3.0", BUG))
    cached = ["2.2.2", "2.3.0", "2.16.0"]
    result = bisect(world, cached=cached, offline=set(RELEASES) - set(cached))
    assert changes(result) == [("introduced", "2.2.2", "2.3.0")]
    assert "other changes are not ruled out" in result["notes"][-1]

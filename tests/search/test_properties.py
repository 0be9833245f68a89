"""Whatever the history, the search ends, and what it reports is true."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.simulation import (
    ASSERTING,
    BROKEN,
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

quickly = settings(derandomize=True, max_examples=60, deadline=None, database=None)
releases = st.sampled_from(RELEASES)
behaviours = st.sampled_from([PASS, prints(1), BUG, MISSING, OTHER, BROKEN])
plans = st.fixed_dictionaries({}, optional={"good": releases, "bad": releases, "runs": st.integers(1, 3)})


@st.composite
def periods(draw):
    starts = {"1.0.0", *draw(st.sets(releases, max_size=5))}
    return [(start, draw(behaviours)) for start in sorted(starts, key=RELEASES.index)]


@quickly
@given(
    periods(),
    st.sampled_from([ASSERTING, PRINTING]),
    plans.filter(lambda plan: plan.get("good", "") != plan.get("bad")),
    st.sets(releases),
    st.sets(releases, max_size=2),
)
def test_a_reported_change_is_a_real_one_between_two_builds_that_were_run(
    periods, source, plan, cached, offline
):
    world = history(*periods)
    result = bisect(world, source, cached=cached, offline=offline, **plan)
    ran = verdicts(result)
    assert not offline & set(ran)
    for change in result["changes"]:
        before, after = change["before"], change["after"]
        assert world(before, None, None) != world(after, None, None)
        assert "untestable" not in (ran[before], ran[after])
        assert change["untested"] == RELEASES[RELEASES.index(before) + 1 : RELEASES.index(after)]
        assert all(ran.get(version, "untestable") == "untestable" for version in change["untested"])
        named = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}
        assert change["kind"] == named.get((ran[before], ran[after]), "changed")
    assert (result["status"] == "changed") == bool(result["changes"])
    assert all(build["runs"] <= plan.get("runs", 400) for build in result["builds"])


@quickly
@given(st.lists(st.integers(0, len(RELEASES) - 1), min_size=3, max_size=3).map(sorted), st.sets(releases))
def test_any_range_that_holds_a_minor_release_is_found_exactly(places, cached):
    arrives, first, last = places
    bad = RELEASES[first : last + 1]

    def world(version, job, chance):
        return BUG if version in bad else MISSING if version in RELEASES[:arrives] else PASS

    hint = {} if any(version.endswith(".0") for version in bad) else {"bad": bad[0]}
    introduced = [("introduced", RELEASES[first - 1], bad[0])] if first > arrives else []
    fixed = [("fixed", bad[-1], RELEASES[last + 1])] if bad[-1] != RELEASES[-1] else []
    assert changes(bisect(world, cached=cached, **hint)) == introduced + fixed

"""Searches for a slowdown, a leak or a number."""

import random

import pytest
from support.noise import names_a_release, step_is_placed, timed
from support.simulation import MISSING, RELEASES, bisect, changes, history, prints, verdicts

from repro.criteria.measure.metric import Metric
from repro.model.observation import Observation, Runtime

at = RELEASES.index


@pytest.mark.parametrize("seed", range(4))
def test_a_small_step_is_placed_and_a_steady_script_names_nothing(seed):
    assert step_is_placed(1.2, "busy", seed)[0]
    named, result = names_a_release("overloaded", seed)
    assert not named and (result["status"] == "inconclusive" or "would have been seen" in result["summary"])


def test_several_steps_are_told_largest_first_each_with_its_interval():
    result = timed(lambda place: (1.5 if place >= at("1.6.0") else 1) * (0.1 if place >= at("2.3.0") else 1))
    assert changes(result) == [("fixed", "2.2.2", "2.3.0"), ("introduced", "1.5.1", "1.6.0")]
    for change, ratio in zip(result["changes"], (0.1, 1.5), strict=True):
        low, high = change["metric"]["interval"]
        assert low < change["metric"]["ratio"] < high and change["metric"]["ratio"] == pytest.approx(
            ratio, rel=0.15
        )
    assert max(build["runs"] for build in result["builds"] if build["version"] == "2.2.2") <= 8


def test_a_slowdown_that_lasts_one_series_is_found():
    result = timed(lambda place: 3 if RELEASES[place].startswith("1.9.") else 0.07)
    assert sorted(changes(result)) == [("fixed", "1.9.1", "1.10.0"), ("introduced", "1.8.1", "1.9.0")]


def test_a_drift_blames_no_release():
    result = timed(lambda place: 1.015**place)
    (change,) = result["changes"]
    assert (change["drift"], change["before"], change["after"]) == (True, RELEASES[0], RELEASES[-1])
    assert result["summary"].startswith("In a drift")


def test_a_rise_that_one_unseen_step_could_explain_is_not_called_a_drift():
    result = timed(lambda place: 1.0038**place)
    assert result["summary"].startswith("Somewhere from 1.0.0 to 2.16.0")


def test_a_release_that_is_far_slower_is_stopped_early_and_is_worse():
    result = timed(lambda place: 100 if at("1.9.0") <= place < at("2.0.0") else 0.1)
    assert sorted(changes(result)) == [("fixed", "1.13.1", "2.0.0"), ("introduced", "1.8.1", "1.9.0")]
    slow = [build for build in result["builds"] if build["verdict"] == "bad"]
    assert {(build["metric"]["stopped"], build["metric"]["median"]) for build in slow} == {(True, 10)}


def test_a_release_that_eats_all_memory_is_worse():
    fine, killed = (
        Observation("passed", measured=1e8),
        Observation("memory", message="used over 12 GB", measured=1.2e10),
    )
    result = bisect(history(("1.0.0", MISSING), ("1.6.0", fine), ("2.4.0", killed)), metric="memory")
    assert changes(result) == [("introduced", "2.3.1", "2.4.0")]
    assert "100 MB to over 12,000 MB" in result["summary"]


def test_a_failure_is_no_speed_up():
    result = timed(lambda place: MISSING if place < at("1.7.0") else 1)
    assert (result["status"], result["builds"][0]["verdict"]) == ("never", "untestable")


@pytest.mark.parametrize(
    ("then", "options", "found"),
    [
        ("0.8712", {}, [("changed", "1.13.1", "2.0.0")]),
        ("0.8712", {"bad": "2.5.1"}, [("introduced", "1.13.1", "2.0.0")]),
        ("nan", {}, [("introduced", "1.13.1", "2.0.0")]),
        ("-0.5", {}, [("changed", "1.13.1", "2.0.0")]),
        ("0.9120001", {}, []),
        ("0.8712", {"rtol": 0.1}, []),
        ("0.8712", {"atol": 0.05}, []),
    ],
)
def test_a_printed_number_is_its_last_match(then, options, found):
    world = history(
        ("1.0.0", prints("accuracy: 0.1\naccuracy: 0.912")), ("2.0.0", prints(f"accuracy: {then}."))
    )
    assert changes(bisect(world, metric=r"accuracy: (\S+)", **options)) == found


@pytest.mark.parametrize(
    ("pattern", "line", "value"),
    [
        ("loss ([0-9.]+)", "loss 9e-05", "9e-05"),
        ("loss ([0-9.]+)", "loss -1.5E+3.", "-1500.0"),
        ("loss ([0-9.]+)", "loss 1,234.5", "1234.5"),
        ("loss ([0-9.]+)", "loss 3,125,0.5", "3.0"),
        ("loss ([0-9.]+)", "loss nan", "nan"),
        ("loss ([0-9.]+)", "loss -Infinity", "-inf"),
        ("loss ([0-9.]+)", "loss 0.5\nloss info", "0.5"),
        (r"loss (\d+)", "loss 0.25", "0.25"),
        (r"loss (\d+\.\d+) lr", "loss 9e-05 lr 0.1", "9e-05"),
        (r"loss.*?([0-9.]+)", "loss: NaN, lr 0.1", "nan"),
        (r"loss.*([0-9.]+)", "loss: -12.5e-3", "-0.0125"),
        (r"(?:loss|[(]) \((?P<it>(0|1)[.\d)]*)\)", "loss (inf)", "inf"),
        (r"([\d.]+) s", "took 2e-05 s", "2e-05"),
        (r"step-(\d+)", "step-7", "7.0"),
        (r"(\d\.\d\d)", "0.25 after 3 steps", "0.25"),
        ("(?x) loss \\s  # (sic \n ([0-9.]+)", "loss 9e-05", "9e-05"),
    ],
)
def test_a_pattern_reads_the_whole_number_or_what_stands_in_its_place(pattern, line, value):
    assert str(Metric.named(pattern).read(prints(f"loss 0.4 lr 0.2\n{line}")).value) == value


@pytest.mark.parametrize("finite", ["0.4", "5.2e21"])
def test_a_loss_that_is_not_finite_is_the_worst(finite):
    fine, diverged = (prints(f"loss {finite}\nloss {last}") for last in (finite, "nan"))
    result = bisect(history(("1.0.0", fine), ("1.7.0", diverged), ("2.0.0", fine)), metric="loss ([0-9.]+)")
    assert sorted(changes(result)) == [("fixed", "1.13.1", "2.0.0"), ("introduced", "1.6.0", "1.7.0")]
    assert [verdicts(result)[version] for version in ("1.6.0", "1.7.0", "2.0.0")] == ["good", "bad", "good"]


def test_a_drop_is_told_from_the_luck_of_the_seed():
    def accuracy(mean):
        return lambda job, chance: prints(f"accuracy {random.Random(chance.random()).gauss(mean, 0.005):.4f}")

    for after, found in ((0.91, []), (0.87, [("changed", "2.0.1", "2.1.0")])):
        world = history(("1.0.0", accuracy(0.91)), ("2.1.0", accuracy(after)))
        assert changes(bisect(world, metric="accuracy ([0-9.]+)")) == found


def test_a_pattern_that_finds_nothing_gives_no_answer():
    result = bisect(history(("1.0.0", prints("done"))), metric="loss: ([0-9.]+)")
    assert result["status"] == "inconclusive" and "printed no number" in result["summary"]


def test_duels_that_never_settle_share_one_allowance_of_rounds():
    _, result = step_is_placed(1.2, "overloaded", 14)
    assert result["cost"]["runs"] < 500


def test_a_gain_that_a_later_drift_undoes_is_not_followed_by_worse_verdicts():
    start = at("1.8.0")
    result = timed(lambda place: 1 if place < start else 0.6 * 1.04 ** (place - start))
    assert ("fixed", "1.7.1", "1.8.0") in changes(result)
    assert (verdicts(result)["1.7.1"], verdicts(result)["1.8.0"]) == ("bad", "good")


@pytest.mark.parametrize("whole_is_slow", [True, False])
def test_whole_wheels_confirm_or_overturn_a_slowdown(whole_is_slow):
    def world(version, job, chance):
        is_slow = at(version) >= at("2.3.0") and (whole_is_slow or not job.full)
        taken = (3 if is_slow else 1) * chance.lognormvariate(0, 0.02)
        return Observation("passed", measured=taken, seconds=taken, runtime=Runtime(slim=not job.full))

    result = bisect(world, "work()", metric="time", confirm_full=True)
    assert result["confirmed_full"] is whole_is_slow
    assert changes(result) == ([("introduced", "2.2.2", "2.3.0")] if whole_is_slow else [])

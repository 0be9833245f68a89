"""Helpers for `--metric`, shared by `run` and `bisect`: planning measured runs, and summarising them."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp, isfinite, log
from statistics import median

from repro.criteria.measure.metric import Metric, Reading
from repro.criteria.measure.paired import SHOWN, PairedComparison
from repro.criteria.measure.study import Study
from repro.model.observation import Observation
from repro.model.results import Shift, Spread
from repro.running.job import Job
from repro.running.repeats import Repeats

# A run is stopped after STOP_FACTOR times the fastest build's time, but not before STOP_SECONDS.
STOP_FACTOR = 50
STOP_SECONDS = 10.0


def measured_run(job: Job, metric: Metric) -> Repeats:
    """Returns the plan for one run that measures `metric`, always in a fresh process.

    Forked runs would all share one memory layout, fast or slow, and would spend time copying pages.
    """
    traits = replace(job.traits, may_fork=False, is_measured=True)
    return Repeats(replace(job, measures=metric.gauge, traits=traits), stops_at_hang=True)


def time_limit(study: Study, job: Job) -> float | None:
    if study.metric.gauge != "time":
        return None
    fastest = [
        median(one.value for one in runs)
        for place, runs in study.readings.items()
        if not study.was_stopped(place)
    ]
    return min(job.limits.timeout, round(max(STOP_SECONDS, STOP_FACTOR * min(fastest)))) if fastest else None


def spread_of(metric: Metric, readings: Sequence[Reading]) -> Spread:
    """Returns the median and the range of one build's measurements."""
    finished = [one.value for one in readings if not one.stopped]
    stopped = 2 * len(finished) <= len(readings)
    values = [one.value for one in readings if one.stopped] if stopped else finished
    middle, low, high = (_plain(pick(values)) for pick in (median, min, max))
    return Spread(
        name=metric.name,
        unit=metric.unit,
        median=middle,
        low=low,
        high=high,
        samples=len(readings),
        stopped=stopped or None,
    )


def shift_of(study: Study, rounds: Sequence[tuple[Observation, Observation]]) -> Shift:
    """Returns how the metric changed between two builds. Each of `rounds` is one run on each build."""
    metric = study.metric
    pairs = [(a, b) for a, b in (map(metric.read, both) for both in rounds) if a and b]
    before, after = (spread_of(metric, side) for side in zip(*pairs, strict=True))
    shift = Shift(
        name=metric.name,
        unit=metric.unit,
        before=before.median,
        after=after.median,
        ratio=None,
        interval=None,
    )
    if before.stopped or after.stopped:
        return replace(shift, stopped="before" if before.stopped else "after")
    ratios = [b.value / a.value for a, b in pairs if a.value and not (a.stopped or b.stopped)]
    if len(ratios) < 2 or min(ratios) <= 0:
        return shift
    comparison = PairedComparison(list(map(log, ratios)), study.noise, study.least)
    low, ratio, high = (
        float(f"{exp(comparison.estimate + sign * comparison.margin(SHOWN)):.6g}") for sign in (-1, 0, 1)
    )
    return replace(shift, ratio=ratio, interval=(low, high))


def _plain(value: float) -> float | None:
    return float(f"{value:.7g}") if isfinite(value) else None

"""Tests whether one factor, such as threads, changes the result, with just enough runs to rule out chance."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from repro.commands.vary.factors import Sample, run_until
from repro.criteria.behaviour import behaviour_of
from repro.criteria.diffs import short_diff
from repro.criteria.influence import Equality, Influence
from repro.criteria.lines import Lines, output_gap
from repro.criteria.numbers import Gap
from repro.criteria.obstacles import obstacle_in
from repro.model.closeness import Closeness
from repro.model.explanations import Factor
from repro.model.obstacle import Obstacle
from repro.running.worker.settings import LACKING

BASELINE_RUNS = 3
# The numbers of runs to try in turn. With one false alarm in a thousand allowed, it takes at least seven runs
# with a setting and seven without to show an effect.
SIZES = (1, 3, 7, 12, 20)


def try_factor(name: str, baseline: Sample, samples: Iterable[Sample], equality: Equality) -> Factor:
    tried = []
    for sample in samples:
        sample.run_at_least(1)
        if why := _not_varied(baseline, sample):
            return Factor(name=name, matters=None, detail=why)
        influence = _measure(baseline, sample, equality)
        if influence.is_shown:
            return _factor_that_matters(baseline, sample, influence, equality.closeness)
        if influence.is_possible:
            return _undecided(sample)
        tried.append(sample.setting.words)
    steady = equality.all_agree(baseline.run_at_least(BASELINE_RUNS))
    what = "the same result" if steady else "runs still differ"
    return Factor(name=name, matters=False, detail=f"{what} {' or '.join(tried)}")


def try_backends(ladder: Sequence[Sample], equality: Equality) -> Factor:
    """Finds the first backend that fails, or that differs from the uncompiled run by more than rounding."""
    plain, *rungs = ladder
    run_until(ladder, 1)
    passed: list[str] = []
    for rung in rungs:
        backend = rung.setting.value
        if "Invalid backend" in rung.runs[0].message:
            continue
        if obstacle_in(rung.runs[0]) == Obstacle.ENVIRONMENT:
            return Factor(
                name="backend", matters=None, detail=f"{backend} cannot run: {rung.runs[0].headline}"
            )
        influence = _measure(plain, rung, equality, partial(_is_more_than_rounding, equality.closeness))
        if influence.is_shown:
            before, after = plain.runs[influence.before], rung.runs[influence.after]
            what = "gives another result" if after.passed else f"fails ({after.headline})"
            below = f"; {', '.join(passed)} {'agrees' if len(passed) == 1 else 'agree'} with no compiling"
            detail = f"{backend} is the first backend that {what}" + below * bool(passed)
            diff = short_diff(behaviour_of(before), behaviour_of(after), equality.closeness)
            return Factor(name="backend", matters=True, detail=detail, diff=diff if after.passed else None)
        if influence.is_possible:
            return _undecided(rung)
        passed.append(backend)
    what = "agree with no compiling" if plain.runs[0].passed else "fail, and so does no compiling"
    return Factor(name="backend", matters=False, detail=f"{', '.join(passed)} {what}")


def _is_more_than_rounding(closeness: Closeness, baseline: Sequence[Lines], changed: Sequence[Lines]) -> bool:
    return any(output_gap(one, other, closeness) == Gap.REAL for one in baseline for other in changed)


def _measure(
    baseline: Sample,
    sample: Sample,
    equality: Equality,
    counts: Callable[[Sequence[Lines], Sequence[Lines]], bool] = lambda *_: True,
) -> Influence:
    for size in SIZES:
        run_until([sample, baseline], size)
        runs = baseline.run_at_least(size), sample.run_at_least(size)
        if not counts(*runs):
            return Influence()
        influence = equality.influence(*runs)
        # If baseline runs differ, however rarely, a setting whose runs all agree may be the cure.
        if equality.all_agree(runs[1]) and not equality.all_agree(runs[0]):
            influence = replace(influence, is_possible=True)
        if influence.is_shown or not influence.is_possible:
            break
    return influence


def _not_varied(baseline: Sample, sample: Sample) -> str:
    before, after, factor = baseline.runs[0], sample.runs[0], sample.setting.factor
    if sample.has_marker(LACKING):
        return "this release has no such switch"
    if obstacle_in(after) and not obstacle_in(before):
        return f"it cannot run {sample.setting.words}: {after.headline}"
    if factor == "threads" and after.runtime.threads and after.runtime.threads == before.runtime.threads:
        return f"torch used {after.runtime.threads} either way, as when the target sets the number itself"
    return ""


def _undecided(sample: Sample) -> Factor:
    detail = f"{len(sample.runs)} runs {sample.setting.words} do not tell it from chance"
    return Factor(name=sample.setting.factor, matters=None, detail=detail)


def _factor_that_matters(
    baseline: Sample, sample: Sample, influence: Influence, closeness: Closeness
) -> Factor:
    before, after = behaviour_of(baseline.runs[influence.before]), behaviour_of(sample.runs[influence.after])
    name, words = sample.setting.factor, sample.setting.words
    if not influence.was_steady:
        return Factor(name=name, matters=True, detail=f"{len(sample.runs)} runs agree {words}")
    what = "another result" if influence.is_steady else "runs differ from each other"
    rounding = ", by rounding" if output_gap(before, after, closeness) == Gap.ROUNDING else ""
    return Factor(
        name=name, matters=True, detail=f"{what} {words}{rounding}", diff=short_diff(before, after, closeness)
    )

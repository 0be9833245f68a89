"""Turns the measurements of a bisection by time, memory or a printed number into its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp
from statistics import median

from repro.axes.axis import Axis
from repro.commands.bisect.answer import NOT_INSTALLED, Answer
from repro.commands.bisect.causes import Cause
from repro.commands.criterion import MeasuredClaim
from repro.commands.metrics import shift_of, spread_of
from repro.criteria.criterion import Conclusion
from repro.criteria.measure.paired import SHOWN
from repro.criteria.measure.study import Pair, Study
from repro.model.results import Change, ChangeKind, ClaimOutcome, TestedBuild
from repro.render.quantities import quantity, shift_in_words, spread_in_words, times

CHANGES_IN_SUMMARY = 3


@dataclass(frozen=True, kw_only=True)
class MetricAnswer(Answer):
    study: Study
    named_bad: int | None
    claim: MeasuredClaim | None
    """The bug report's complaint about time or memory that chose the metric, or None if the user chose it."""

    @cached_property
    def _changed_pairs(self) -> list[tuple[Pair, bool]]:
        """Returns the pairs of build indexes between which the metric changed, the largest change first.

        Each comes with True if the change is a drift over several builds, and False if it is one step.
        """
        study = self.study
        drifts = [(pair, True) for pair in study.drifts if study.comparison(pair).differs]
        moves = [*((pair, False) for pair in self.findings.edges), *drifts]
        return sorted(moves, key=lambda move: -abs(study.comparison(move[0]).estimate))

    def _concluded(self) -> Conclusion:
        study = self.study
        if not study.readings:
            return super()._concluded()
        if self._changed_pairs:
            blurred = [is_drift and study.may_hide_a_step(pair) for pair, is_drift in self._changed_pairs]
            summary = _summary(list(self._changes()), blurred)
            return Conclusion("changed", summary, doubts=tuple(self.other_causes()))
        if why := _why_no_answer(study, self.axis, lacked_builds=bool(self.problems)):
            return Conclusion("inconclusive", why, "No answer")
        return Conclusion("never", _no_change(study, self.axis))

    def _changes(self) -> Iterator[Change]:
        for pair, is_drift in self._changed_pairs:
            yield _change(pair, self.study, self, self.named_bad, drift=is_drift)

    def _tested(self, place: int) -> TestedBuild:
        build = super()._tested(place)
        if place not in self.study.readings:
            return build
        spread = spread_of(self.study.metric, self.study.readings[place])
        return replace(build, metric=spread, detail=spread_in_words(spread))

    def _claims(self) -> tuple[ClaimOutcome, ...] | None:
        return self.claim.outcomes(is_seen=bool(self.changes)) if self.claim else None

    def _own_notes(self) -> Iterator[str]:
        if self.study.readings:
            yield from _notes(self.study, self.axis, bool(self._changed_pairs))
        yield from super()._own_notes()


def _change(pair: Pair, study: Study, answer: Answer, named_bad: int | None, *, drift: bool) -> Change:
    axis, cause = answer.axis, answer.causes.get(pair, Cause())
    before, after = (axis.points[side] for side in pair)
    return Change(
        kind=_kind(pair, study, named_bad),
        before=before.version,
        after=after.version,
        before_id=before.id,
        after_id=after.id,
        untested=() if drift else tuple(point.version for point in axis.points[pair[0] + 1 : pair[1]]),
        metric=shift_of(study, study.rounds[pair]),
        drift=drift or None,
        cause=cause.name,
        cause_versions=cause.versions,
    )


def _kind(pair: Pair, study: Study, named_bad: int | None) -> ChangeKind:
    """Returns whether a change in the metric introduced the bug, fixed it, or is just a change.

    A higher cost, a NaN or an infinity is always worse. For a printed number, only `--bad` can say.
    """
    if study.metric.is_cost or any(map(study.was_stopped, pair)):
        return "introduced" if study.comparison(pair).estimate > 0 else "fixed"
    if named_bad is None or named_bad not in study.samples:
        return "changed"
    before, after = (abs(median(study.samples[side]) - median(study.samples[named_bad])) for side in pair)
    return "introduced" if after < before else "fixed"


def _summary(changes: Sequence[Change], blurred: Sequence[bool]) -> str:
    def describe(change: Change, is_blurred: bool) -> str:
        assert change.metric is not None
        if change.drift:
            where = f"from {change.before} to {change.after}"
            if is_blurred:
                return f"Somewhere {where}, {shift_in_words(change.metric)}, in one step or several"
            return f"In a drift {where}, with no one step, {shift_in_words(change.metric)}"
        untested = f" ({len(change.untested)} between could not be judged)" if change.untested else ""
        return f"Between {change.before} and {change.after}{untested}, {shift_in_words(change.metric)}"

    rest = len(changes) - CHANGES_IN_SUMMARY
    first = map(describe, changes[:CHANGES_IN_SUMMARY], blurred)
    return ". ".join([*first, f"Smaller changes: {rest}"] if rest > 0 else first)


def _why_no_answer(study: Study, axis: Axis, *, lacked_builds: bool) -> str:
    if all(map(study.was_stopped, study.readings)):
        if study.metric.is_cost:
            return "every run hit a limit. Raise --timeout or --max-memory"
        return f"{study.metric.name} was never finite"
    if len(study.readings) == 1:
        return f"only one {axis.noun} could be measured"
    if lacked_builds:
        return NOT_INSTALLED
    if sides := _unsettled_sides(study, axis):
        return f"the noise hides whether {sides} differ. Raise --runs, or use a quieter machine"
    return ""


def _unsettled_sides(study: Study, axis: Axis) -> str:
    """Names the two builds whose measurements were too noisy to compare, as in "2.0.0 and 2.1.0".

    Several pairs are given as a count, as in "3 pairs of releases", since any one of them may have stood out
    by chance.
    """
    pairs = list(_unsettled(study))
    if len(pairs) > 1:
        return f"{len(pairs)} pairs of {axis.noun}s"
    return " and ".join(axis.points[side].label for pair in pairs for side in pair)


def _unsettled(study: Study) -> Iterator[Pair]:
    for pair in study.rounds:
        comparison = study.comparison(pair)
        size = abs(comparison.estimate)
        may_matter = size >= study.least or size + comparison.margin(SHOWN) > study.resolution
        if comparison.is_over and not (comparison.differs or comparison.is_level) and may_matter:
            yield pair


def _no_change(study: Study, axis: Axis) -> str:
    metric, values = (
        study.metric,
        [one.value for runs in study.readings.values() for one in runs if not one.stopped],
    )
    typical = median(values)
    # `metric.floor` is added before comparing, so a small value needs a larger ratio to stand out.
    size = 1 + (exp(study.resolution) - 1) * (1 + metric.floor / typical) if typical > 0 else None
    if study.scale.size or size is None or size > 3:
        seen = quantity(study.resolution * (study.scale.size or typical + metric.floor), metric.unit)
    else:
        seen = times(size)
    return (
        f"No change in {metric.name}: about {quantity(typical, metric.unit)} on {len(study.readings)} of "
        f"{len(axis.points)} {axis.noun}s. A lasting change of {seen} or more would have been seen"
    )


def _notes(study: Study, axis: Axis, has_changes: bool) -> Iterator[str]:
    if has_changes and not study.every_step and study.rtol is None and study.atol is None:
        yield f"Steps under {times(exp(study.least))} were not followed. --all runs every {axis.noun}."
    if has_changes and (sides := _unsettled_sides(study, axis)):
        yield f"The noise hides whether {sides} differ too. Raise --runs."
    if study.metric.is_cost and any(map(study.was_stopped, study.readings)):
        yield "Runs that were stopped at a limit of time or memory count as worse than any that finished."

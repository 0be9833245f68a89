"""Turns measurements, such as run times, into the good and bad verdicts that the search works with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from repro.criteria.criterion import Criterion, Judgements, Position
from repro.criteria.measure.levels import level_of
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.study import Study
from repro.criteria.obstacles import obstacle_in
from repro.model.findings import BugEvidence, Judgement, Probe
from repro.model.observation import Observation
from repro.model.results import Statement


def statement_of(metric: Metric) -> Statement:
    used = metric.name.replace("gpu-", "GPU ")
    text = "takes clearly longer" if metric.name == "time" else f"uses clearly more {used}"
    if metric.is_cost:
        extent = "in the part that it times" if metric.pattern else "imports aside"
        return Statement(kind="metric", text=f"{text} than on the best build, {extent}")
    return Statement(kind="metric", text=f"prints clearly another number for `{metric.pattern}`")


@dataclass(frozen=True)
class MetricCriterion(Criterion):
    study: Study

    kind = "metric"
    may_be_flaky = False

    def describe(self) -> str:
        return statement_of(self.study.metric).text

    def shows(self, run: Observation) -> bool:
        return False

    def judge(self, runs: Sequence[Observation], position: Position) -> Judgement:
        stretch = self._stretch_of.get(position.place)
        if stretch is None:
            return unmeasured(self.study.metric, runs)
        example = next(run for run in runs if self.study.metric.read(run))
        is_worse = (not self.study.metric.is_cost and self.study.was_stopped(position.place)) or (
            self.study.metric.is_cost and self._levels[stretch] >= min(self._levels) + 0.75 * self.study.least
        )
        return Judgement(
            "bad" if is_worse else "good", "", example, runs, len(runs) * is_worse, is_worse, stretch=stretch
        )

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return one.stretch == other.stretch

    def same(self, one: Judgement, other: Judgement) -> bool:
        return self.alike(one, other) and (one.stretch is not None or super().same(one, other))

    def requests(self, judgements: Judgements) -> tuple[Probe, ...]:
        # A build that only sometimes gives a value must not be run without end.
        return tuple(Probe(place) for place in self.study.unsure if len(self.study.history[place]) < 10)

    def evidence_of_bug(self, judgements: Judgements) -> BugEvidence:
        return BugEvidence.PARTIAL if self.study.has_large_step else BugEvidence.NONE

    @cached_property
    def _stretch_of(self) -> dict[int, int]:
        return {place: number for number, part in enumerate(self.study.between_suspects) for place in part}

    @cached_property
    def _levels(self) -> list[float]:
        """The typical value of each group of builds between suspected jumps, relative to the first group.

        Each step is the difference between two groups' medians. Slow drift can give that the wrong sign, so
        if alternating runs of the two builds at the jump confirm the opposite sign, their estimate is used.
        """
        study, levels = self.study, [0.0]
        for before, after in pairwise(study.between_suspects):
            rise = level_of(study.samples, after) - level_of(study.samples, before)
            comparison = study.comparison((before[-1], after[0]))
            levels.append(
                levels[-1]
                + (comparison.estimate if comparison.differs and comparison.estimate * rise < 0 else rise)
            )
        return levels


def unmeasured(metric: Metric, runs: Sequence[Observation]) -> Judgement:
    """Returns an untestable judgement for a build that gave no measurement.

    A run that fails has not done the work, so its time says nothing.
    """
    run = next((test for test in runs[0].tests if test.outcome not in ("passed", "skipped")), runs[0])
    lack = f"printed no number for `{metric.pattern}`" if metric.pattern else "held no tensor on a GPU"
    detail = run.headline or lack
    return Judgement(
        "untestable", detail, replace(run, runtime=runs[0].runtime), runs, obstacle=obstacle_in(run)
    )

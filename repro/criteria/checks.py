"""Judges the runs of a documented bug's reproducer, whose own checks say what the bug is."""

from dataclasses import dataclass

from repro.criteria.criterion import Criterion, Position
from repro.criteria.obstacles import is_real_failure, is_refusal
from repro.model.observation import Observation
from repro.model.results import Verdict


@dataclass(frozen=True)
class FailedCheck(Criterion):
    first_counted: int = 0
    """The index of the oldest build on which the checks ran to their end.

    On older builds, an error that rejects the input is taken for a missing feature.
    """

    kind = "checks"

    def describe(self) -> str:
        return "counts an error or crashes in a stock check, at the default size"

    def shows(self, run: Observation) -> bool:
        return is_real_failure(run)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        not_yet = position.nothing_older_ran and position.place < self.first_counted and is_refusal(run)
        return "untestable" if not_yet else super().verdict_on(run, position)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return run.message if run.passed or not (run.name or run.part) else run.headline

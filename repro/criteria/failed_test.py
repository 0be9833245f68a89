"""The criterion for each test of a suite."""

from dataclasses import dataclass

from repro.criteria.criterion import Criterion, Standing
from repro.criteria.obstacles import is_real_failure, is_refusal, looks_missing
from repro.model.observation import Observation
from repro.model.results import Verdict


@dataclass(frozen=True)
class FailedTest(Criterion):
    """How it fails is beside the point, except that an API which has not arrived yet is no failure."""

    named_bad: int | None = None
    """The user says that it has, here."""

    kind = "test"

    def describe(self) -> str:
        return "fails the test"

    def shows(self, run: Observation) -> bool:
        return is_real_failure(run) or looks_missing(run)

    def verdict_on(self, run: Observation, standing: Standing) -> Verdict:
        too_early = standing.nothing_older_ran and standing.place != self.named_bad
        if too_early and (looks_missing(run) or is_refusal(run)):
            return "untestable"
        return super().verdict_on(run, standing)

"""What `run` makes of several different failures, when nobody has said which is the bug."""

from dataclasses import dataclass

from repro.criteria.criterion import Criterion, Position
from repro.criteria.failure import NoFailureYet
from repro.model.observation import Observation
from repro.model.results import Verdict


@dataclass(frozen=True)
class AnyFailure(Criterion):
    """A search must follow one failure. A table can show them all, and none may look like a pass."""

    followed: Criterion

    kind = "failure"

    def describe(self) -> str:
        return NoFailureYet().describe()

    def shows(self, run: Observation) -> bool:
        return self.verdict_on(run, Position()) == "bad"

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict = self.followed.verdict_on(run, position)
        return "bad" if verdict == "different" else verdict

"""The criterion of `--match`."""

import re
from dataclasses import dataclass, replace

from repro.criteria.criterion import Criterion
from repro.criteria.failure import FailureAnywhere
from repro.model.observation import GAP, Observation


@dataclass(frozen=True)
class Matching(Criterion):
    pattern: str
    ending: Observation | None = None
    """If set, a bad run must also end as this run did."""

    kind = "match"

    def describe(self) -> str:
        return f"prints or raises a match for {self.pattern}"

    def shows(self, run: Observation) -> bool:
        if run.outcome in ("broken", "skipped") or not self._ends_right(run):
            return False
        texts = (*GAP.split(run.stdout), *GAP.split(run.stderr), run.error)
        return run.matched == self.pattern or any(
            re.search(self.pattern, text, re.MULTILINE) for text in texts
        )

    def for_shrinking(self, bad: Observation, good: Observation | None) -> Criterion:
        return replace(self, ending=bad)

    def _ends_right(self, run: Observation) -> bool:
        if self.ending is None:
            return True
        return run.passed if self.ending.passed else FailureAnywhere(self.ending).shows(run)

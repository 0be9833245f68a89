"""The ways of saying which runs show the bug."""

import re
from dataclasses import dataclass

from repro.criteria.failures import is_raised_by_library, same_failure
from repro.criteria.obstacles import is_real_failure
from repro.model.observation import Observation
from repro.search.outputs import Outputs


@dataclass(frozen=True)
class AnyFailure:
    def shows(self, run: Observation) -> bool:
        return is_real_failure(run)


@dataclass(frozen=True)
class Matching:
    pattern: str

    def shows(self, run: Observation) -> bool:
        texts = (run.stdout, run.stderr, run.error)
        return run.outcome not in ("broken", "skipped") and any(
            re.search(self.pattern, text, re.MULTILINE) for text in texts
        )


@dataclass(frozen=True)
class SameFailure:
    build: int
    anchor: Observation
    doubtful: bool = False
    """An error in the oldest builds only, which may just be a missing feature in unfamiliar words."""
    any_wording: bool = False
    """Nothing passes, so a reworded error at the same line must not be taken for a change."""

    def shows(self, run: Observation) -> bool:
        if self.any_wording and is_raised_by_library(run) and is_real_failure(run):
            return run.line == self.anchor.line
        return same_failure(self.anchor, run)


@dataclass(frozen=True)
class SameOutput:
    build: int
    lines: tuple[str, ...] | None
    """None until that build has been run with the seed that outputs are compared under."""
    outputs: Outputs

    def shows(self, run: Observation) -> bool:
        return run.passed and self.outputs.of(run) == self.lines


Bug = AnyFailure | Matching | SameFailure | SameOutput

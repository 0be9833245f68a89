"""Decides which output is the right one, in a report that shows a "before" and an "after"."""

import re
from dataclasses import dataclass

from repro.targets.report.version import version_that_worked

_IS_A_FIX = re.compile(
    r"(?i)\A\W*(?:\[[^]]*\] *)*fix(?:es|ed)?\b|\bthis (?:pr|patch|commit|diff)\b|^fixes #", re.M
)
_BEFORE = re.compile(
    r"(?i)^\W*(?:before|previously|old\b)|\b(?:before|without) (?:this|the) (?:pr|patch|fix|change)"
)
_AFTER = re.compile(r"(?i)^\W*(?:after|now\b|new\b)|\b(?:after|with) (?:this|the) (?:pr|patch|fix|change)")
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+(?:\.\d+)?")


@dataclass(frozen=True)
class BeforeAndAfter:
    """Tells which output is right: "before" in a report of a regression, and "after" in one of a fix."""

    worked_on: str | None = None
    is_a_fix: bool = False
    """The report describes a patch, so the behaviour before it is the wrong one."""

    @classmethod
    def of(cls, prose: str) -> "BeforeAndAfter":
        return cls(version_that_worked(prose), bool(_IS_A_FIX.search(prose)))

    def is_right(self, words: str) -> bool | None:
        """Whether the output that `words` introduce, such as "Before:", is the right one. None if unclear."""
        # "2.0" stands for 2.0.0 and for its whole series, but 2.0.0 does not stand for 2.0.1.
        if any(
            self.worked_on in (one, f"{one}.0", one.rpartition(".")[0]) for one in _VERSION.findall(words)
        ):
            return True
        if _BEFORE.search(words):
            return not self.is_a_fix
        return True if self.is_a_fix and _AFTER.search(words) else None

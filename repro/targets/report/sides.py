"""Decides which output is the right one, in a report that shows a "before" and an "after"."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from repro.targets.report.statements import BlockContents
from repro.targets.report.version import version_that_worked

_IS_A_FIX = re.compile(
    r"(?i)\A\W*(?:\[[^]]*\] *)*fix(?:es|ed)?\b|\bthis (?:pr|patch|commit|diff)\b|^fixes #", re.M
)
_BEFORE = re.compile(
    r"(?i)^\W*(?:before|previously|old\b)|\b(?:before|without) (?:this|the) (?:pr|patch|fix|change)"
)
_AFTER = re.compile(r"(?i)^\W*(?:after|now\b|new\b)|\b(?:after|with) (?:this|the) (?:pr|patch|fix|change)")
_VERSION = re.compile(r"(?<![\d.])[12]\.\d{1,2}(?:\.\d{1,2})?(?!\d)")


@dataclass(frozen=True)
class BeforeAndAfter:
    """Tells which output is right: "before" in a report of a regression, and "after" in one of a fix."""

    worked_on: str | None = None
    is_a_fix: bool = False
    """The report describes a patch, so the behaviour before it is the wrong one."""
    releases: tuple[str, ...] = ()
    """The releases whose output the report shows, oldest first."""

    @classmethod
    def of(cls, prose: str, readings: Iterable[BlockContents]) -> "BeforeAndAfter":
        worked_on = version_that_worked(prose)
        fenced = (one.block for one in readings if one.block.language is not None and one.output)
        labels = filter(None, (_VERSION.search(f"{one.introduction} {one.heading}") for one in fenced))
        shown = sorted({Version(label[0]) for label in labels})
        # "Works in 2.0" may mean 2.0.1, or 2.0.1 may have the bug. It is taken to mean 2.0.1 only if that is
        # the oldest of several releases whose output is shown.
        if len(shown) > 1 and str(shown[0]).startswith(f"{worked_on}."):
            worked_on = str(shown[0])
        return cls(worked_on, bool(_IS_A_FIX.search(prose)), tuple(map(str, shown)))

    def either_way(self) -> list["BeforeAndAfter"]:
        """Returns two guesses: that the oldest release shown worked, and that the newest did."""
        ends = (self.releases[0], self.releases[-1]) if len(self.releases) > 1 else ()
        return [replace(self, worked_on=release) for release in ends]

    def is_right(self, words: str) -> bool | None:
        """Whether the output that `words` introduce, such as "Before:", is the right one. None if unclear."""
        if self.worked_on and Version(self.worked_on) in map(Version, _VERSION.findall(words)):
            return True
        if _BEFORE.search(words):
            return not self.is_a_fix
        return True if self.is_a_fix and _AFTER.search(words) else None

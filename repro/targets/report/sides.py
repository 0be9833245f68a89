"""Decides which output is the right one, in a report that shows a "before" and an "after"."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from repro.targets.report.statements import BlockContents
from repro.targets.report.version import (
    first_release_in,
    release_numbers_in,
    releases_called_wrong,
    version_hint,
    version_that_worked,
)

_IS_A_FIX = re.compile(
    r"(?i)\A\W*(?:\[[^]]*\] *)*fix(?:es|ed)?\b|\bthis (?:pr|patch|commit|diff)\b|^fixes #", re.M
)
_BEFORE = re.compile(
    r"(?i)^\W*(?:before|previously|old\b)|\b(?:before|without) (?:this|the) (?:pr|patch|fix|change)"
)
_AFTER = re.compile(r"(?i)^\W*(?:after|now\b|new\b)|\b(?:after|with) (?:this|the) (?:pr|patch|fix|change)")


@dataclass(frozen=True)
class BeforeAndAfter:
    """Tells which output is right: "before" in a report of a regression, and "after" in one of a fix."""

    worked_on: str | None = None
    is_a_fix: bool = False
    """The report describes a patch, so the behaviour before it is the wrong one."""
    releases: tuple[str, ...] = ()
    """The releases whose output the report shows, oldest first."""
    blamed: tuple[str, ...] = ()
    """Those of `releases` that a sentence calls wrong."""

    @classmethod
    def of(cls, prose: str, readings: Iterable[BlockContents]) -> "BeforeAndAfter":
        outputs = [one.block for one in readings if one.block.language is not None and one.output]
        labels = [label for block in outputs for label in (block.introduction, block.heading)]
        releases = sorted(set(filter(None, map(first_release_in, labels))), key=Version)
        called_wrong = releases_called_wrong(prose)
        blamed = tuple(one for one in releases if one in called_wrong)
        worked_on = version_that_worked(prose)
        # "Works in 2.0" may mean 2.0.1, unless a sentence speaks of 2.0.1 too, or only its output is shown.
        if worked_on and len(outputs) > 1:
            named = release_numbers_in(
                " ".join(one for one in prose.split("\n") if one.strip() not in labels)
            )
            meant = (one for one in releases if f"{one}.".startswith(f"{worked_on}."))
            worked_on = next((one for one in meant if one == worked_on or one not in named), worked_on)
        return cls(worked_on, bool(_IS_A_FIX.search(prose)), tuple(releases), blamed)

    def reporters_release(self, text: str) -> str | None:
        """Returns the release on which the reporter saw the bug, if the report says.

        A report that compares releases' outputs names them all, so one counts only if it is called wrong.
        """
        if right := [one for one in self.releases if self.is_right(one)]:
            return version_hint(text, besides=right)
        compared = self.releases if len(self.releases) > 1 else ()
        return version_hint(text, besides=[one for one in compared if one not in self.blamed])

    def guesses(self, text: str) -> list["BeforeAndAfter"]:
        """Returns a guess that the oldest release shown worked, and one that the newest did.

        If only one of those two is called wrong or is the reporter's own, only the other one is guessed.
        """
        ends = [self.releases[0], self.releases[-1]] if len(self.releases) > 1 else []
        reported = self.reporters_release(text) or ""
        own = [one for one in ends if f"{reported}.".startswith(f"{one}.")][-1:]
        spared = [one for one in ends if one not in (*own, *self.blamed)]
        return [replace(self, worked_on=one) for one in spared or ends]

    def is_right(self, words: str) -> bool | None:
        """Whether the output that `words` introduce, such as "Before:", is the right one. None if unclear."""
        if self.worked_on and Version(self.worked_on) in map(Version, release_numbers_in(words)):
            return True
        if _BEFORE.search(words):
            return not self.is_a_fix
        return True if self.is_a_fix and _AFTER.search(words) else None

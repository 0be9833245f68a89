"""What a command is asked. Points are known here only by their place, counted from the oldest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from repro.model.claims import Claims
from repro.model.closeness import USUAL, Closeness
from repro.model.traits import Traits


@dataclass(frozen=True)
class Question:
    labels: tuple[str, ...]
    traits: Traits
    noun: str = "release"
    good: int | None = None
    bad: int | None = None
    reported: int | None = None
    """The place of the release where a report's author saw the bug. It is only a hint for the search."""
    worked: int | None = None
    """The place of a release where a report's author did not see the bug."""
    runs: int | None = None
    """The most runs to make at one point."""
    exhaustive: bool = False
    compares_output: bool = True
    """Whether a difference in output alone may be the answer. Confirming one takes seeded runs."""
    compared_files: tuple[str, ...] = ()
    """The patterns of `--compare`."""
    is_hurried: bool = False
    """Time is limited, so the search narrows down a change it has seen before looking for others."""
    is_a_table: bool = False
    """The result is a table of verdicts, not of changes, so each point's verdict must stand alone."""

    claims: Claims | None = None
    """What a report's author says goes wrong."""
    closeness: Closeness = USUAL

    @property
    def checks_itself(self) -> bool:
        """The target's own checks matter more than its output, unless the user asks about its files."""
        return self.traits.asserts and not self.compared_files

    @property
    def newest(self) -> int:
        return len(self.labels) - 1


@dataclass(frozen=True)
class ShownRun:
    """One run, for the user to judge. The texts are as the script wrote them."""

    label: str
    output: str
    stderr: str
    error: str
    """Empty if it passed."""


Reply = Literal["good", "bad", "skip"]
Ask = Callable[[ShownRun], Reply]

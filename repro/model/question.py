"""What the user asks of a search: which versions to consider, and what is known about the bug."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from repro.model.claims import Claims
from repro.model.closeness import USUAL, Closeness
from repro.model.traits import Traits


@dataclass(frozen=True)
class Question:
    """The inputs of a search. `labels` names the versions, oldest first, and `good` and `bad` index it."""

    labels: tuple[str, ...]
    traits: Traits
    noun: str = "release"
    good: int | None = None
    bad: int | None = None
    reported: int | None = None
    """The index of the release where a report's author saw the bug. It is only a hint for the search."""
    worked: int | None = None
    """The index of a release where a report's author did not see the bug."""
    runs: int | None = None
    """The most runs to make on one version."""
    exhaustive: bool = False
    compares_output: bool = True
    """Whether a change in what is printed may count as the bug. Confirming one needs a fixed random seed."""
    compared_files: tuple[str, ...] = ()
    """The patterns from `--compare`, which name the written files to compare between versions."""
    is_hurried: bool = False
    """Time is limited, so the search narrows down a change it has seen before looking for others."""
    is_a_table: bool = False
    """True for `repro run`, whose result is a table in which each version needs a verdict of its own."""

    claims: Claims | None = None
    """What a report's author says goes wrong."""
    closeness: Closeness = USUAL

    @property
    def checks_itself(self) -> bool:
        """Whether the target has assertions that define the bug. With `--compare`, its files do instead."""
        return self.traits.asserts and not self.compared_files

    @property
    def newest(self) -> int:
        return len(self.labels) - 1


@dataclass(frozen=True)
class ShownRun:
    """One run as it is shown to the user, who is asked if it is good or bad. Its output is unedited."""

    label: str
    output: str
    stderr: str
    error: str
    """The run's failure, or empty if it passed."""


Reply = Literal["good", "bad", "skip"]
Ask = Callable[[ShownRun], Reply]

"""What a search is asked, and what it has seen. Builds are numbered from the oldest."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from repro.model.observation import Observation

History = Mapping[int, Sequence[Observation]]

MAX_SURVEY = 40


@dataclass(frozen=True)
class Question:
    series: tuple[int, ...]
    """For each build, the number of its minor release. Builds that are not releases have one each."""
    good: int | None = None
    bad: int | None = None
    reported: int | None = None
    """Where a report's author saw the bug: a place to look, not a claim to check."""
    match: str | None = None
    runs: int | None = None
    exhaustive: bool = False
    asserts: bool = False
    """The script checks something itself, so what it prints is probably not the point."""
    counts_errors: bool = False
    """A reproducer: it seeds itself, and any failure of its checks is the bug."""
    commits: bool = False
    """Builds take an hour, so the search looks for one change between the ends, and surveys nothing."""
    suspects: tuple[int, ...] = ()

    @property
    def newest(self) -> int:
        return len(self.series) - 1

    def starts_series(self, build: int) -> bool:
        return build == 0 or self.series[build] != self.series[build - 1]


@dataclass(frozen=True)
class Evidence:
    history: History = field(default_factory=dict)
    unavailable: Collection[int] = ()
    """Builds that could not be installed. Nothing is concluded from that."""


def number_series(versions: Sequence[str]) -> tuple[int, ...]:
    numbers: list[int] = []
    previous = None
    for version in versions:
        release = re.fullmatch(r"(\d+\.\d+)\.\d+", version)
        minor = release[1] if release else None
        numbers.append(numbers[-1] + (minor is None or minor != previous) if numbers else 0)
        previous = minor
    return tuple(numbers)

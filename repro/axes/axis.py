"""What a bisection needs to know about the releases or commits that it searches."""

from collections.abc import Callable
from dataclasses import dataclass

from repro.builds.model import Source
from repro.model.point import Point
from repro.search.prior import Prior


@dataclass(frozen=True)
class Axis:
    """The releases, commits or environments to bisect, in order, and how to install them."""

    noun: str
    """What an answer calls one of `points`, such as "release" or "commit"."""
    points: tuple[Point, ...]
    """Oldest first."""
    prior: Prior
    """Tells the search which of `points` to try first."""
    source: Source
    """Installs the builds of torch, and says what each install would cost."""
    find: Callable[[str], Point]
    """Looks up a version or commit that the user typed, even one outside `points`. Raises UsageError."""
    limited: bool = False
    """Whether `points` stops before the newest release or commit that exists."""
    reported: Point | None = None
    worked: Point | None = None
    """`reported` is where a report's author saw the bug, and `worked` is where they did not."""
    one_at_a_time: bool = False
    """If true, the search never runs two of `points` in parallel."""

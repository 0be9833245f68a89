"""The interface of an axis."""

from collections.abc import Callable
from dataclasses import dataclass

from repro.builds.model import Source
from repro.model.point import Point
from repro.search.prior import Prior


@dataclass(frozen=True)
class Axis:
    noun: str
    """The word for a point in an answer, such as "release" or "commit"."""
    points: tuple[Point, ...]
    """Oldest first."""
    prior: Prior
    source: Source
    """Installs the points' builds, and says what each would cost."""
    find: Callable[[str], Point]
    """Returns the point that the user's text names, even outside the range. Raises UsageError."""
    limited: bool = False
    """Whether the axis ends before the newest point that exists."""
    reported: Point | None = None
    worked: Point | None = None
    """`reported` is where a report's author saw the bug, and `worked` is where they did not."""
    one_at_a_time: bool = False

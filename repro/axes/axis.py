"""The interface of an axis."""

from collections.abc import Callable
from dataclasses import dataclass

from repro.builds.model import Source
from repro.model.point import Point
from repro.search.prior import Prior


@dataclass(frozen=True)
class Axis:
    noun: str
    """What one of its points is called in an answer."""
    points: tuple[Point, ...]
    """Oldest first."""
    prior: Prior
    source: Source
    """It makes the points' builds ready, and says what each would cost."""
    find: Callable[[str], Point]
    """The point that the user's word names, in the range or not. Raises UsageError."""
    limited: bool = False
    """It stops short of the newest point that there is."""
    reported: Point | None = None
    worked: Point | None = None
    """Where a report's author saw the bug, and where they did not."""
    one_at_a_time: bool = False

"""The kinds of failure that say nothing about a bug."""

from enum import Enum


class Obstacle(Enum):
    """A reason why a run failed before it could reach the bug."""

    ENVIRONMENT = "environment"
    """The build is broken, there is no GPU, or the test was skipped."""
    MISTAKE = "mistake"
    """A mistake that fails on every release: bad syntax, an undefined name, a missing file or package."""
    ABSENT = "absent"
    """A module, function or attribute that this release lacks."""
    UNSUPPORTED = "unsupported"
    """An argument or dtype that this release does not take."""

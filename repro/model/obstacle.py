"""The kinds of failure that say nothing about a bug."""

from enum import Enum


class Obstacle(Enum):
    """Why a run may not have got as far as the bug."""

    ENVIRONMENT = "environment"
    """A broken build, no GPU, a skipped test."""
    MISTAKE = "mistake"
    """An error that no release would avoid: syntax, an undefined name, a missing file or package."""
    ABSENT = "absent"
    """A module, function or attribute that this release lacks."""
    UNSUPPORTED = "unsupported"
    """An argument or dtype that this release does not take."""

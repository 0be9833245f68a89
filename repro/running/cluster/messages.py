"""What a link and its agent tell each other.

They are pickled, so they hold no `Path`: Python versions disagree on where that class lives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from repro.errors import ReproError
from repro.progress import Unit


@dataclass(frozen=True)
class Call:
    number: int
    lane: int
    """Calls in one lane are made in order, by one thread, as a bench requires."""
    method: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any = None
    error: ReproError | None = None


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class TaskState:
    """A progress bar, as it now stands."""

    number: int
    description: str
    total: int | None
    unit: Unit
    done: int = 0
    ended: bool = False


Message = Reply | Notice | TaskState

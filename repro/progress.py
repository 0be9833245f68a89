"""How slow work tells the user what it is doing, without knowing about terminals."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Advance = Callable[[int], None]
Unit = Literal["bytes", "steps"]


class Progress:
    """Says nothing. The command line passes a subclass that draws on stderr. Any thread may call it."""

    answers_ctrl_c = False
    """Ctrl-C ends the work with what is known, and is not raised."""
    was_interrupted = False

    def notice(self, message: str) -> None:
        """Show one line of plain text that stays on the screen."""

    def status(self, message: str) -> None:
        """Show one line in place of the last, where the screen allows that."""

    def milestone(self, message: str) -> None:
        """Add one line to a log, which has neither bars nor a status."""

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        """Show work under way for as long as the block lasts."""
        yield lambda amount: None

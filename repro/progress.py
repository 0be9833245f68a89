"""The interface through which slow work reports its progress, without knowing about terminals."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Advance = Callable[[int], None]
Unit = Literal["bytes", "steps"]


class Progress:
    """A progress reporter that shows nothing.

    The command line passes a subclass that draws on stderr. Any thread may call its methods.
    """

    answers_ctrl_c = False
    """If true, Ctrl-C ends the work with a partial result instead of raising KeyboardInterrupt."""
    was_interrupted = False

    def notice(self, message: str) -> None:
        """Show one line of plain text that stays on the screen."""

    def status(self, message: str) -> None:
        """Replace the status line, where the screen allows that."""

    def milestone(self, message: str) -> None:
        """Print one line of progress, only if the output is a log file or pipe, which cannot show bars."""

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        """Show a progress bar during the `with` block, and yield a function that advances it."""
        yield lambda amount: None

"""Ends a command's work when its time is up or the user presses Ctrl-C, so that it can tell what is known."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from repro.errors import NoAnswerError, UsageError
from repro.progress import Progress


class _OutOfTime(KeyboardInterrupt):
    """Everything that cleans up after Ctrl-C does so after this too."""


class Budget:
    """The time runs from the start of its block. Until the first `attempt`, a stop leaves no answer."""

    def __init__(self, seconds: float | None = None, progress: Progress | None = None) -> None:
        """Without `progress`, Ctrl-C is raised as usual."""
        self._seconds, self._progress, self._end = seconds, progress, 0.0
        self._usual_handler: Any = None
        self.stopped = ""
        """Why, as a clause."""

    def __enter__(self) -> "Budget":
        if self._seconds:
            if threading.current_thread() is not threading.main_thread():
                raise UsageError("A budget works only in the main thread. Call it from there, or give none.")
            self._end = time.monotonic() + self._seconds
            self._usual_handler = signal.signal(signal.SIGALRM, _time_is_up)
            self._set_alarm()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._seconds:
            self._clear_alarm()
            signal.signal(signal.SIGALRM, self._usual_handler or signal.SIG_DFL)
        if kind is _OutOfTime:
            raise NoAnswerError("The budget ran out before anything was known. Raise --budget.") from None

    def attempt(self, work: Callable[[], object]) -> bool:
        """Whether the work got to its end. After one stop, no more is started."""
        if self.stopped:
            return False
        try:
            try:
                self._set_alarm()
                work()
            finally:
                self._clear_alarm()
        except _OutOfTime:
            self.stopped = "the budget ran out"
        except KeyboardInterrupt:
            if not (self._progress and self._progress.answers_ctrl_c):
                raise
            self.stopped, self._progress.was_interrupted = "it was interrupted", True
        return not self.stopped

    def give_up(self) -> NoReturn:
        """For work that was stopped with nothing to tell."""
        raise KeyboardInterrupt if self._progress and self._progress.was_interrupted else _OutOfTime

    def _set_alarm(self) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, max(self._end - time.monotonic(), 1e-3))

    def _clear_alarm(self) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


def _time_is_up(*_: object) -> NoReturn:
    raise _OutOfTime

"""Stops a command's work when --budget runs out or on Ctrl-C, so that it can report what is known."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from repro.errors import NoAnswerError, UsageError
from repro.progress import Progress

_RAN_OUT = "the budget ran out"


class _OutOfTime(KeyboardInterrupt):
    """Raised when the budget runs out. As a KeyboardInterrupt, it gets the same clean-up as Ctrl-C."""


class Budget:
    """A command's time limit, counted from the start of the `with` block.

    When time is up, work inside `attempt` stops and leaves a partial answer. Before the first `attempt`, the
    block raises NoAnswerError instead. Work between or after attempts is not interrupted.
    """

    def __init__(self, seconds: float | None = None, progress: Progress | None = None) -> None:
        """`attempt` catches Ctrl-C only if `progress.answers_ctrl_c` is set."""
        self._seconds, self._progress, self._end = seconds, progress, 0.0
        self._usual_handler: Any = None
        self.stopped = ""
        """Why the work was stopped, such as "the budget ran out". Empty if it was not stopped."""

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
            self.stopped = _RAN_OUT
            raise NoAnswerError("The budget ran out before anything was known. Raise --budget.") from None

    def attempt(self, work: Callable[[], object]) -> bool:
        """Calls `work`, and returns False if the budget or Ctrl-C stopped it. Later calls then do nothing."""
        if self.stopped:
            return False
        try:
            try:
                self._set_alarm()
                work()
            finally:
                self._clear_alarm()
        except _OutOfTime:
            self.stopped = _RAN_OUT
        except KeyboardInterrupt:
            if not (self._progress and self._progress.answers_ctrl_c):
                raise
            self.stopped, self._progress.was_interrupted = "it was interrupted", True
        return not self.stopped

    def give_up(self) -> NoReturn:
        """Re-raises the Ctrl-C or time-out that `attempt` caught. Use it if there is nothing to report."""
        raise KeyboardInterrupt if self._progress and self._progress.was_interrupted else _OutOfTime

    def _set_alarm(self) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, max(self._end - time.monotonic(), 1e-3))

    def _clear_alarm(self) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


def _time_is_up(*_: object) -> NoReturn:
    raise _OutOfTime

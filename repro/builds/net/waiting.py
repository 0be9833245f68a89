"""Waits for slow work in a way that Ctrl-C or another thread can interrupt."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from repro.errors import InstallError

T = TypeVar("T")

POLL_SECONDS = 0.1


class CancelledError(InstallError):
    def __init__(self) -> None:
        super().__init__("the install was cancelled")


class Retrier:
    """Does the waiting for downloads and their retries, so that `cancel` can interrupt all of them."""

    def __init__(self) -> None:
        self.seems_offline = False
        """True once a download has failed for good. Later uv and conda installs then skip their retries."""
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def pause(self, seconds: float = 0) -> None:
        """Sleeps, but raises CancelledError as soon as the work is cancelled."""
        if self._cancelled.wait(seconds):
            raise CancelledError

    def result(self, future: Future[T]) -> T:
        while not wait([future], POLL_SECONDS).done:
            self.pause()
        return future.result()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` in a daemon thread, so that a stalled network read never delays the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future

"""What all the installs of one command share: settings, progress, totals and the means to stop them."""

import errno
import functools
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from repro.builds.credentials import redact
from repro.builds.settings import Settings, load_settings
from repro.errors import InstallError
from repro.progress import Progress

if TYPE_CHECKING:
    from repro.builds.network import Client

T = TypeVar("T")

_POLL_SECONDS = 0.1
NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class CancelledError(InstallError):
    def __init__(self) -> None:
        super().__init__("the install was cancelled")


class Session:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.installs = 0
        self.downloaded = 0
        self.seems_offline = False
        """Once retries have been in vain, the installers are told not to retry for every other build."""
        self._cancelled = threading.Event()
        self._said: set[str] = set()
        self._lock = threading.Lock()

    @functools.cached_property
    def settings(self) -> Settings:
        return load_settings()

    @functools.cached_property
    def client(self) -> "Client":
        from repro.builds.network import Client

        return Client(self)

    def count(self, *, installs: int = 0, downloaded: int = 0) -> None:
        with self._lock:
            self.installs += installs
            self.downloaded += downloaded

    def notice(self, message: str) -> None:
        """Say it once, however many builds it is true of."""
        with self._lock:
            if message in self._said:
                return
            self._said.add(message)
        self.progress.notice(redact(message))

    def cancel(self) -> None:
        self._cancelled.set()

    def pause(self, seconds: float = 0) -> None:
        """Sleep, but raise as soon as the session is cancelled."""
        if self._cancelled.wait(seconds):
            raise CancelledError

    def result(self, future: Future[T]) -> T:
        while not wait([future], _POLL_SECONDS).done:
            self.pause()
        return future.result()

    def run(
        self,
        command: Sequence[str | Path],
        *,
        locks: Iterable[int] = (),
        variables: Mapping[str, str] | None = None,
        timeout: float = 3600,
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end. It inherits the locks, so they last if it outlives this process."""
        self.pause()
        deadline = time.monotonic() + timeout
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            cwd="/",
            env=variables,
            pass_fds=tuple(locks),
            restore_signals=False,
        ) as process:
            try:
                while True:
                    try:
                        output, errors = process.communicate(timeout=_POLL_SECONDS)
                        break
                    except subprocess.TimeoutExpired:
                        self.pause()
                        if time.monotonic() > deadline:
                            raise TimeoutError(f"{command[0]} did not finish in {timeout:g} s") from None
            finally:
                process.kill()
        if process.returncode:
            self.pause()
            for number in NO_SPACE_ERRORS:
                if os.strerror(number) in errors:
                    raise OSError(number, os.strerror(number))
        return subprocess.CompletedProcess(command, process.returncode, output, redact(errors))


def in_background(work: Callable[[], T]) -> Future[T]:
    """For reads from the network: a daemon thread, so that a stalled one never delays the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()

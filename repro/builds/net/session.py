"""State shared by all the installs of one command: settings, progress, download totals and cancelling."""

import errno
import functools
import os
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from repro.builds.net.settings import IndexSettings, load_settings
from repro.builds.net.waiting import POLL_SECONDS, Retrier
from repro.credentials import redact
from repro.progress import Progress

if TYPE_CHECKING:
    from repro.builds.net.client import Client
    from repro.network.connection import Connection

NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InstallSession(Retrier):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self.installs = 0
        self.downloaded = 0
        self._said: set[str] = set()
        self._lock = threading.Lock()

    @functools.cached_property
    def settings(self) -> IndexSettings:
        return load_settings()

    @functools.cached_property
    def connection(self) -> "Connection":
        from repro.network.connection import load_connection

        return load_connection()

    @functools.cached_property
    def client(self) -> "Client":
        from repro.builds.net.client import Client

        return Client(self.settings, self.connection, self)

    def count(self, *, installs: int = 0, downloaded: int = 0) -> None:
        with self._lock:
            self.installs += installs
            self.downloaded += downloaded

    def notice(self, message: str) -> None:
        """Shows a message to the user, unless the same message was already shown."""
        with self._lock:
            if message in self._said:
                return
            self._said.add(message)
        self.progress.notice(redact(message))

    def run(
        self,
        command: Sequence[str | Path],
        *,
        locks: Iterable[int] = (),
        variables: Mapping[str, str] | None = None,
        timeout: float = 3600,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a program and waits for it to finish.

        It inherits the file descriptors in `locks`, so those locks stay held even if repro dies first.
        """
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
                        output, errors = process.communicate(timeout=POLL_SECONDS)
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


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()

"""The Dask client, and the only module that imports Dask on this machine."""

import logging
import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from repro.builds.net.waiting import in_background
from repro.errors import ReproError, UsageError

T = TypeVar("T")

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30


class LostError(Exception):
    """A worker, or the way to it, has gone. What it was asked may be asked of another."""


class ClusterError(ReproError):
    """Nothing more can run. Unlike a NoAnswerError, which costs one build, it ends the command."""


class Scheduler:
    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition("://")[2].rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise UsageError(f"--cluster '{address}' is not a scheduler's address. Write tcp://HOST:8786.")
        try:
            import distributed
        except ImportError:
            raise UsageError(
                '--cluster needs Dask. In repro\'s folder, run: pip install ".[cluster]"'
            ) from None
        # Dask reports each lost connection with a traceback. We say what matters in a line.
        for name in ("distributed", "tornado", "tornado.application", "asyncio"):
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        warnings.filterwarnings("ignore", module="distributed")
        self.address = address
        connect = partial(distributed.Client, address, timeout=CONNECT_SECONDS, set_as_default=False)
        try:
            # Dask's time-out does not cover a port that accepts and then says nothing, as a dead tunnel does.
            self._client: Any = in_background(connect).result(2 * CONNECT_SECONDS)
        except Exception as error:
            timed_out = isinstance(error, OSError) and "Timed out" in str(error)
            cause = "" if timed_out or not str(error) else f" ({first_line(error)})"
            raise ClusterError(
                f"No Dask scheduler answers at {address}{cause}. Check the address, and that it is running."
            ) from None

    def workers(self) -> list[str]:
        try:
            return list(self._client.nthreads(callback_timeout=SILENCE_SECONDS))
        except Exception as error:
            raise LostError from error

    def ask(
        self,
        worker: str,
        function: Callable[..., Awaitable[T]],
        *arguments: object,
        seconds: float = SILENCE_SECONDS,
    ) -> T:
        """Call it on the worker's event loop, by way of the scheduler. It leaves no task behind."""
        try:
            answer: T = self._client.run(function, *arguments, workers=[worker], callback_timeout=seconds)[
                worker
            ]
        except Exception as error:
            raise LostError from error
        return answer

    def submit(self, worker: str, function: Callable[..., None], *arguments: object, gpu: str | None) -> Any:
        """A Dask future, of a task that takes one thread, and one of the resource `gpu` if that is named."""
        resources = {gpu: 1} if gpu else None
        try:
            return self._client.submit(
                function, *arguments, workers=[worker], resources=resources, pure=False
            )
        except Exception as error:
            raise LostError from error

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=CONNECT_SECONDS)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]

"""Runs the Dask client on its own event loop, where cancelling a coroutine ends any wait."""

import asyncio
import logging
import threading
import warnings
from collections.abc import Coroutine, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from repro.errors import ReproError, UsageError
from repro.running.cluster import tasks
from repro.running.worker_process import CancelledError

T = TypeVar("T")

CONNECT_SECONDS = 5
ADVICE = "then repeat the command, with --resume if it is run or bisect."
SCHEDULER_LOST = f"The cluster's scheduler no longer answers. Restore it, {ADVICE}"
# Before Python 3.11, asyncio's TimeoutError is no OSError.
SILENCE = (OSError, asyncio.TimeoutError)


class ClusterError(ReproError):
    """Nothing more can run on the cluster. This ends the command, while a NoAnswerError skips one build."""


class SchedulerConnection:
    """A thread-safe connection to a Dask scheduler.

    `client` may be used only inside the coroutines that are passed to `run` or `running`.
    """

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
        self.address = address
        self._client_class: Any = distributed.Client
        self.client: Any = None
        self.used: set[str] = set()
        """The addresses of the workers that have started a task for this command."""
        self._pending: set[futures.Future[Any]] = set()
        self._ending: ReproError | None = None
        self._lock, self._closing = threading.Lock(), asyncio.Event()
        started: futures.Future[asyncio.AbstractEventLoop] = futures.Future()
        self._thread = threading.Thread(target=self._run_event_loop, args=[started], daemon=True)
        self._thread.start()
        self._loop = started.result()

    async def open(self) -> None:
        try:
            self.client = self._client_class(
                self.address, timeout=CONNECT_SECONDS, set_as_default=False, asynchronous=True
            )
            # Dask warns of any version mismatch. The worker list checks those that matter.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="distributed")
                # Dask's time-out misses a port that accepts and says nothing, as a dead tunnel does.
                await asyncio.wait_for(self.client, 2 * CONNECT_SECONDS)
        except Exception as error:
            cause = "" if "Timed out" in str(error) or not str(error) else f" ({first_line(error)})"
            raise ClusterError(
                f"No Dask scheduler answers at {self.address}{cause}. "
                "Check the address, and that it is running."
            ) from None
        for topic in ("print", "warn"):  # Otherwise Dask would show the output of other users' tasks here.
            self.client.unsubscribe_topic(topic)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self.running(work) as future:
            return future.result()

    @contextmanager
    def running(self, work: Coroutine[Any, Any, T]) -> Iterator[futures.Future[T]]:
        """Starts the coroutine on the event loop and yields its future. Leaving the block cancels it."""
        with self._lock:
            if self._ending:
                work.close()
                raise self._ending
            self._pending.add(future := asyncio.run_coroutine_threadsafe(work, self._loop))
        try:
            yield future
        except ReproError:
            raise
        except Exception as error:
            if self._ending or self.client.status != "running":
                raise self._ending or ClusterError(SCHEDULER_LOST) from None
            raise ClusterError(
                f"The cluster failed ({first_line(error)}). Install the same repro and Dask there as here."
            ) from error
        finally:
            future.cancel()
            self._pending.discard(future)

    def cancel(self, reason: ReproError | None = None) -> None:
        """Cancels all pending calls. They and any later ones raise `reason`, by default a CancelledError."""
        with self._lock:
            self._ending = self._ending or reason or CancelledError("the run was stopped")
        for future in list(self._pending):
            future.cancel()

    def close(self) -> None:
        """Cancels all work, waits for the runs on the workers to end, and disconnects."""
        self.cancel()
        with suppress(RuntimeError):  # The loop is closed already.
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(4 * CONNECT_SECONDS)

    def _run_event_loop(self, started: futures.Future[asyncio.AbstractEventLoop]) -> None:
        async def live() -> None:
            started.set_result(asyncio.get_running_loop())
            await self._closing.wait()
            with suppress(Exception):
                await asyncio.wait_for(self._tidy(), 2 * CONNECT_SECONDS)
            with suppress(Exception):
                await asyncio.wait_for(self.client.close(), CONNECT_SECONDS)

        with _dask_logs_silenced():
            asyncio.run(live())

    async def _tidy(self) -> None:
        if self.client.status != "running":
            return
        # Otherwise the scheduler logs a traceback when it tries to send this client's own departure to it.
        self.client.unsubscribe_topic(self.client.id)
        if self.used:
            workers = list(self.used.intersection(await self.client.nthreads()))
            ended = self.client.run(tasks.wind_down, self.client.id, workers=workers, on_error="ignore")
            await asyncio.wait([asyncio.ensure_future(ended)], timeout=CONNECT_SECONDS)
            await self.client.run_on_scheduler(tasks.forget_events, self.client.id)


@contextmanager
def _dask_logs_silenced() -> Iterator[None]:
    """Silences Dask's logs, which print a traceback for a lost connection that repro already reports.

    Only this thread is silenced, so another client in the process keeps its logs.
    """
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return record.thread != thread

    names = [
        name
        for name in list(logging.root.manager.loggerDict)
        if name.startswith(("distributed", "tornado", "asyncio"))
    ]
    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            logger.addFilter(is_anothers)
            stack.callback(logger.removeFilter, is_anothers)
        yield


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]

"""The agent: a subprocess of a Dask worker that makes one series of runs.

It is separate from the Dask worker so that it can have the user's folder and variables, and can still end its
runs when the worker is killed.
"""

import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path

from repro.builds.provider import Provider
from repro.credentials import redact
from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Advance, Progress, Unit
from repro.running.build_session import LocalSession
from repro.running.cluster.messages import Bar, Finished, Payload, Spent, portable
from repro.running.cluster.parcel import unpack
from repro.running.job import Job
from repro.running.scratch import clear_leftovers, scratch_folder
from repro.running.workspace.folders import mirrored, unmirrored

BAR_UPDATE_SECONDS = 0.5
# How long to hold back a run that may have been killed along with the worker. A shutdown kills processes one
# at a time, and may reach the script before the agent.
HOLD_BACK_SECONDS = 2
_SIGNALS_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")


class Agent(Progress):
    """Makes one series of runs on a cluster's machine, and sends their results and progress over `channel`.

    It stops when the channel closes, which happens however the Dask task or worker ends.
    """

    def __init__(self, channel: Connection, root: Path) -> None:
        self._channel, self._root = channel, root
        self._sending, self._stop = threading.RLock(), threading.Event()
        self._bars = itertools.count()
        self._reported = (0, 0)

    def serve(self) -> None:
        try:
            self._work()
            self._send(Finished())
        except Exception as error:
            self._send(Finished(portable(error)))

    def notice(self, message: str) -> None:
        self._send(redact(message))

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        bar = Bar(next(self._bars), description, total, unit)
        unsent, sent_at = 0, time.monotonic()

        def advance(amount: int) -> None:
            nonlocal unsent, sent_at
            with self._sending:
                unsent += amount
                if time.monotonic() - sent_at > BAR_UPDATE_SECONDS:
                    self._send(replace(bar, advanced=unsent))
                    unsent, sent_at = 0, time.monotonic()

        self._send(bar)
        try:
            yield advance
        finally:
            self._send(replace(bar, advanced=unsent, ended=True))

    def _work(self) -> None:
        (order, build, run_plan, done), files = (payload.open() for payload in self._channel.recv())
        unpack(files, self._root)
        (folder := mirrored(order.folder, self._root)).mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        os.environ.update(order.variables)
        job, here = run_plan.job, partial(mirrored, root=self._root)
        job = replace(
            job,
            path=job.path and here(job.path),
            folder=job.folder and here(job.folder),
            files=tuple(map(here, job.files)),
        )
        provider = Provider(order.options, self, order.envs)
        threading.Thread(target=self._stop_on_hang_up, args=[provider], daemon=True).start()
        try:
            with _AgentSession(provider, build, self, self._stop, self._root) as session:
                for run in replace(run_plan, job=job).execute(session, done):
                    self._report_spending(provider)
                    self._send(run)
        finally:
            provider.cancel()
            self._report_spending(provider)

    def _stop_on_hang_up(self, provider: Provider) -> None:
        wait([self._channel])
        self._stop.set()
        provider.cancel()

    def _report_spending(self, provider: Provider) -> None:
        before, self._reported = self._reported, provider.spent()
        if before != self._reported:
            self._send(Spent(self._reported[0] - before[0], self._reported[1] - before[1]))

    def _send(self, message: object) -> None:
        """Sends a message, unless the agent is stopping: the runs that it kills are not results."""
        with self._sending, suppress(OSError):
            if not self._stop.is_set():
                self._channel.send_bytes(Payload.of(message).pickled)


class _AgentSession(LocalSession):
    """Runs jobs on a Dask worker, and restores the user's own paths in their results.

    After a run is killed, it waits briefly before reporting. If the Dask worker is shutting down, the agent
    stops meanwhile, and the kill is not reported as a crash.
    """

    def __init__(
        self, provider: Provider, build: Build, progress: Progress, stop: threading.Event, root: Path
    ) -> None:
        super().__init__(provider, build, progress, stop)
        self._root = root
        self._waited_out: set[tuple[str, str]] = set()

    def run(self, job: Job, *, fork: bool = False) -> Observation:
        seen = super().run(job, fork=fork)
        ending = (seen.error, "" if seen.outcome == "broken" else job.source)
        if _may_come_from_outside(seen) and ending not in self._waited_out:
            self._stop.wait(HOLD_BACK_SECONDS)
            self._waited_out.add(ending)
        return unmirrored(seen, self._root)


def _may_come_from_outside(seen: Observation) -> bool:
    """Returns whether something else, such as a shutdown of the machine, may have killed the run.

    The message is searched too, since a data loader or a shell reports a child's death in its own words.
    """
    if seen.outcome == "broken" or seen.name in (*_SIGNALS_FROM_OUTSIDE, "KeyboardInterrupt", "137", "143"):
        return True
    return any(word in seen.message for word in (*_SIGNALS_FROM_OUTSIDE, "killed by signal", "terminated"))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    clear_leftovers()
    with suppress(KeyboardInterrupt), scratch_folder() as files:
        Agent(Connection(int(sys.argv[1])), files).serve()

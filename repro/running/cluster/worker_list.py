"""Tracks Dask workers as they join and leave, using only those that match the ones chosen at the start."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from repro.builds.provider import Provider
from repro.errors import ReproError
from repro.progress import Progress
from repro.running.cluster import tasks
from repro.running.cluster.connection import (
    ADVICE,
    SCHEDULER_LOST,
    SILENCE,
    ClusterError,
    SchedulerConnection,
    first_line,
)
from repro.running.cluster.messages import Order, Payload
from repro.running.cluster.survey import WorkerInfo, WorkerNeeds, best_group, survey, this_repro

WATCH_SECONDS = 0.5
SURVEY_SECONDS = 20
# Dask itself gives a silent worker five minutes.
SILENCE_SECONDS = 30
# Time for a nanny or a batch system to replace the last worker.
REPLACEMENT_SECONDS = 30
# Errors that mean a worker lacks repro's code. Dask passes on a failure to unpickle only as text.
_LACKS_CODE = re.compile(r"(ModuleNotFound|PackageNotFound|Import|Attribute)Error")


class LostError(ReproError):
    """The worker named in the message has gone. The request can be retried on another."""


class WorkerList:
    def __init__(self, connection: SchedulerConnection, wants: WorkerNeeds, progress: Progress) -> None:
        self._connection, self._wants, self._progress = connection, wants, progress
        self._surveys: dict[str, asyncio.Task[WorkerInfo]] = {}
        self._heartbeats: dict[str, tuple[float, float]] = {}
        """The time of each worker's last heartbeat, by the scheduler's clock and by this machine's."""
        self.notice = cache(progress.notice)
        """Shows each distinct notice once, since every task may send the same one."""

    async def choose(self) -> None:
        await self._refresh()
        if not self._surveys:
            address = self._connection.address
            raise ClusterError(f"The cluster at {address} has no workers. Start one: dask worker {address}")
        await asyncio.wait(self._surveys.values())
        faults = {address: _fault(address, asked) for address, asked in self._surveys.items()}
        sound = [asked.result() for address, asked in self._surveys.items() if not faults[address]]
        if fault := next(filter(None, faults.values()), None):
            if not sound:
                raise ClusterError(f"No worker can be used: {fault}")
            self.notice(f"Leaving out {len(faults) - len(sound)} of the workers: {fault}")
        group = best_group(sound, self._wants)
        if len(group) < len(sound):
            names = ", ".join(worker.name for worker in group[:3]) + (", ..." if len(group) > 3 else "")
            self.notice(
                f"Using {len(group)} of {len(sound)} workers ({names}): "
                "the others differ in hardware or settings."
            )
        self.first, self._watcher = group[0], asyncio.create_task(self._watch())

    def present(self) -> dict[str, WorkerInfo]:
        """Returns the usable workers that are connected now, by address and sorted by name."""
        found = [asked.result() for asked in self._surveys.values() if asked.done() and not asked.exception()]
        return {w.address: w for w in sorted(found, key=lambda w: w.name) if w.peers == self.first.peers}

    async def workers(self) -> list[WorkerInfo]:
        """Returns the usable workers. If there is none, it waits a while and then raises ClusterError."""
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        if not self.present():
            with self._progress.task("Waiting for a worker"):
                while not self.present():
                    if time.monotonic() > deadline:
                        raise ClusterError(f"No worker of the kind in use is left. Start one, {ADVICE}")
                    await asyncio.sleep(WATCH_SECONDS)
        return list(self.present().values())

    async def ask(self, worker: WorkerInfo, order: Order, question: Callable[[Provider], Any]) -> Any:
        """Calls `question` on the worker, with that worker's `Provider` of builds, and returns the result."""
        asked = asyncio.create_task(self._run(worker.address, tasks.answer, Payload.of((order, question))))
        while not asked.done() and worker.address in self.present():
            await asyncio.wait([asked], timeout=WATCH_SECONDS)
        if asked.cancel() or isinstance(asked.exception(), SILENCE):
            self._surveys.pop(worker.address, None)  # The worker is used again once it answers.
            raise LostError(worker.name)
        said, notices = asked.result().open()
        for notice in notices:
            self.notice(f"Worker {worker.name}: {notice}")
        if isinstance(said, ReproError):
            raise blamed(worker, said)
        return said

    async def _watch(self) -> None:
        with suppress(Exception):
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                await self._refresh()
        self._connection.cancel(ClusterError(SCHEDULER_LOST))

    async def _refresh(self) -> None:
        asked = self._connection.client.scheduler.identity(n_workers=-1)
        workers, surveys = (await asyncio.wait_for(asked, SILENCE_SECONDS))["workers"], {}
        for address, worker in workers.items():
            if address not in self._heartbeats or self._heartbeats[address][0] != worker["last_seen"]:
                self._heartbeats[address] = worker["last_seen"], time.monotonic()
            if time.monotonic() - self._heartbeats[address][1] < SILENCE_SECONDS:
                known = self._surveys.get(address)
                if known is None or (known.done() and isinstance(known.exception(), SILENCE)):
                    known = asyncio.create_task(self._run(address, survey, self._wants, SURVEY_SECONDS))
                surveys[address] = known
        self._surveys = surveys

    async def _run(self, address: str, function: Any, argument: object, seconds: float | None = None) -> Any:
        asked = self._connection.client.run(function, argument, workers=[address])
        return (await asyncio.wait_for(asked, seconds))[address]


def blamed(worker: WorkerInfo, error: ReproError) -> ReproError:
    return type(error)(f"on worker {worker.name}: {error}")


def _fault(address: str, asked: asyncio.Task[WorkerInfo]) -> str | None:
    """Returns why the worker cannot run jobs and how to fix that, or None if it can."""
    release, code = this_repro()
    if (error := asked.exception()) is None:
        worker = asked.result()
        if (worker.release, worker.code) == (release, code):
            return None
        return (
            f"{worker.name} has repro {worker.release} (code {worker.code}), and this is {release} "
            f"(code {code}). Install the same on both, and restart the worker."
        )
    if isinstance(error, SILENCE):
        return f"{address} does not answer. Restart it."
    if _LACKS_CODE.search(repr(error)):
        return f"{address} lacks repro {release} ({first_line(error)}). Install it, and restart the worker."
    return f"on {address}, {first_line(error)}"

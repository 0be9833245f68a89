"""Submits each series of runs as one Dask task, and relays the task's messages."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Advance, Progress
from repro.running.build_session import BuildSession, LocalSession
from repro.running.cluster import tasks
from repro.running.cluster.connection import SILENCE, SchedulerConnection
from repro.running.cluster.messages import Bar, Finished, Order, Payload, Spent
from repro.running.cluster.survey import PLACE, WorkerInfo
from repro.running.cluster.worker_builds import WorkerBuilds
from repro.running.cluster.worker_list import LostError, WorkerList, blamed
from repro.running.executor import JobError
from repro.running.run_plan import RunPlan

ATTEMPTS = 3
RECONSIDER_SECONDS = 1
MENTION_WAIT_SECONDS = 10
LARGEST_IN_TASK_BYTES = 1_000_000


@dataclass(frozen=True)
class Install(RunPlan):
    """A task that only installs a build. It does not count towards a worker's limit on simultaneous runs."""

    @property
    def method(self) -> object:
        return "install"

    def execute(self, session: BuildSession, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        assert isinstance(session, LocalSession)
        session.environment(self.job)
        yield from ()


class Dispatcher:
    def __init__(
        self,
        connection: SchedulerConnection,
        worker_list: WorkerList,
        stock: WorkerBuilds,
        order: Order,
        progress: Progress,
    ) -> None:
        self._connection, self._worker_list, self._stock = connection, worker_list, stock
        self._order, self._progress = order, progress
        self._inboxes: dict[str, asyncio.Queue[tuple[str, str | bytes]]] = {}
        self._scattered: dict[Payload, Any] = {}
        self._scattering = asyncio.Lock()
        self.spent = (0, 0)

    async def execute(
        self,
        build: Build,
        run_plan: RunPlan,
        done: Sequence[Observation],
        files: Payload,
        on_run: Callable[[Observation], None],
    ) -> None:
        """Runs the plan on a worker, and calls `on_run` with each run as it ends.

        A lost task is replaced by one for the remaining runs, since Dask's retry would repeat finished ones.
        """
        runs, losses = list(done), Counter[int]()

        def keep(run: Observation) -> None:
            runs.append(run)
            on_run(run)

        while True:
            try:
                work = Payload.of((self._order, build, run_plan, runs))
                return await self._attempt(build, [work, files], keep, installs=isinstance(run_plan, Install))
            except LostError as lost:
                losses[len(runs)] += 1
                if losses[len(runs)] == ATTEMPTS:
                    raise JobError(
                        f"One run lost its worker {ATTEMPTS} times. "
                        "If it used up their memory, lower --max-memory."
                    ) from None
                self._progress.notice(f"Worker {lost} was lost. Repeating its run on {build.label}.")

    async def _attempt(
        self, build: Build, arguments: list[Payload], keep: Callable[[Observation], None], *, installs: bool
    ) -> None:
        """Submits a task and relays its messages. A queued task is resubmitted if better workers appear."""
        asked_at = time.monotonic()

        async def candidates() -> list[str]:
            if installs:
                return await self._stock.assign(build)
            if (waited := time.monotonic() - asked_at) > MENTION_WAIT_SECONDS:
                self._worker_list.notice("Waiting for a worker. They are busy with other tasks.")
            return await self._stock.candidates(build, waited)

        while True:
            workers = await candidates()
            with ExitStack() as held:
                try:
                    future = await self._submit(arguments, workers, held, installs=installs)
                except SILENCE:  # The worker that was to take its files has gone.
                    continue
                while not (news := await self._news(future)):
                    if not await _is_pending(future) or workers != await candidates():
                        break
                if news and (worker := self._worker_list.present().get(news[0])):
                    if not installs:
                        held.enter_context(self._stock.running(worker.address, build))
                    return await self._follow(future, worker, keep, held)

    async def _submit(
        self, arguments: list[Payload], workers: list[str], held: ExitStack, *, installs: bool
    ) -> Any:
        client = self._connection.client
        # The client's id is the topic, as it is the only one that Dask clears if the client is killed.
        client.subscribe_topic(client.id, self._deliver)
        future = client.submit(
            tasks.execute,
            client.id,
            *[await self._scatter_if_large(payload, workers) for payload in arguments],
            secede=installs,
            key=f"trial-{uuid.uuid4().hex}-{client.id}",
            workers=workers,
            resources=None if installs else {PLACE: 1, self._worker_list.first.gpu_resource or PLACE: 1},
        )
        held.callback(future.release)
        self._inboxes[future.key] = asyncio.Queue()
        held.callback(self._inboxes.pop, future.key)
        return future

    async def _scatter_if_large(self, payload: Payload, workers: list[str]) -> Any:
        """Returns `payload`, or for a large one a future that is uploaded once and shared by workers."""
        if len(payload.pickled) <= LARGEST_IN_TASK_BYTES:
            return payload
        async with self._scattering:
            if payload not in self._scattered or self._scattered[payload].status != "finished":
                self._scattered[payload] = await self._connection.client.scatter(
                    payload, workers, direct=False, hash=False
                )
        return self._scattered[payload]

    async def _follow(
        self, future: Any, worker: WorkerInfo, keep: Callable[[Observation], None], held: ExitStack
    ) -> None:
        bars: dict[int, tuple[ExitStack, Advance]] = {}
        finished = None
        while (news := await self._news(future)) or (
            worker.address in self._worker_list.present() and not future.cancelled()
        ):
            # A message in plain text means that the task has ended, or that Dask has restarted it elsewhere.
            if news and not isinstance(news[1], bytes):
                break
            match message := news and Payload(news[1]).open():
                case Observation():
                    keep(message)
                case str():
                    self._worker_list.notice(f"Worker {worker.name}: {message}")
                case Spent(installs, downloaded_bytes):
                    self.spent = self.spent[0] + installs, self.spent[1] + downloaded_bytes
                case Finished():
                    finished = message
                case Bar(number, description, total, unit, advanced, ended):
                    if number not in bars:
                        bar = held.enter_context(ExitStack())
                        shown = self._progress.task(f"{description} on {worker.name}", total, unit)
                        bars[number] = bar, bar.enter_context(shown)
                    bars[number][1](advanced)
                    if ended:
                        bars.pop(number)[0].close()
        if finished is None:
            raise LostError(worker.name)
        if finished.error:
            raise blamed(worker, finished.error)

    async def _news(self, future: Any) -> tuple[str, Any] | None:
        """Returns the task's next (worker address, message), or None if none comes for a while."""
        with suppress(asyncio.TimeoutError):
            return await asyncio.wait_for(self._inboxes[future.key].get(), RECONSIDER_SECONDS)
        return None

    def _deliver(self, event: tuple[float, Any]) -> None:
        match event[1]:
            case (key, worker, news) if key in self._inboxes:
                self._connection.used.add(worker)
                self._inboxes[key].put_nowait((worker, news))


async def _is_pending(future: Any) -> bool:
    # This task never started, so KilledWorker only means that the workers it was queued on died.
    if future.status == "error" and type(error := await future.exception()).__name__ != "KilledWorker":
        raise RuntimeError(error)
    return bool(future.status == "pending")

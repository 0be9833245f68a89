"""Tracks which Dask workers have which torch builds, so that runs go where the build is installed."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import inf

from repro.builds.provider import Provider
from repro.builds.sources import installed
from repro.errors import NoAnswerError, UsageError
from repro.model.point import Build
from repro.running.cluster.messages import Order
from repro.running.cluster.survey import WorkerInfo
from repro.running.cluster.worker_list import LostError, WorkerList

# The rough time to install a CPU-only build. A task waits that long for a busy worker that already has it.
SLIM_INSTALL_SECONDS = 10


class WorkerBuilds:
    def __init__(self, worker_list: WorkerList, order: Order) -> None:
        self._worker_list, self._order = worker_list, order
        self._builds: dict[str, Build] = {}
        self._costs: dict[str, dict[str, float]] = defaultdict(dict)
        """Install costs, by worker address and build id. Infinite for a missing `--env` environment."""
        self._asking = asyncio.Lock()
        self._running: list[tuple[str, str]] = []

    def expect(self, builds: Iterable[Build]) -> None:
        """Registers builds whose costs may be needed, so that one request to each worker covers them all."""
        self._builds = self._builds | {build.id: build for build in builds}

    async def costs(self, build: Build) -> dict[WorkerInfo, float]:
        """Returns the workers that can run the build, each with the remaining cost of installing it."""
        async with self._asking:
            while unasked := [
                w for w in await self._worker_list.workers() if build.id not in self._costs[w.address]
            ]:
                await asyncio.gather(*(self._ask(worker, build) for worker in unasked))
            costs = {w: self._costs[w.address][build.id] for w in self._worker_list.present().values()}
        if min(costs.values()) == inf:
            raise NoAnswerError(f"no worker in use has {build.label} at {build.location}; start one that has")
        return {worker: cost for worker, cost in costs.items() if cost < inf}

    async def candidates(self, build: Build, waited: float) -> list[str]:
        """Returns the addresses of the workers that a task may go to, after `waited` seconds in the queue.

        Those that have the build qualify at once, and others once the wait is as long as their install would
        be. If none has it, all qualify. Workers with room for another run are preferred to busy ones.
        """
        costs = await self.costs(build)
        holders = [worker for worker, cost in costs.items() if not cost]
        # A build's runs are split into tasks to spread them over workers, so those tasks should not queue.
        is_split = any(build.id == running for _, running in self._running)
        if not holders or (is_split and not any(map(self._has_room, holders))):
            waited = inf
        worthwhile = [worker for worker, cost in costs.items() if cost * SLIM_INSTALL_SECONDS <= waited]
        return [worker.address for worker in list(filter(self._has_room, worthwhile)) or worthwhile]

    async def assign(self, build: Build) -> list[str]:
        """Chooses a worker to install the build ahead of time. The build's runs will then go there."""
        costs = await self.costs(build)

        def load_of(worker: WorkerInfo) -> tuple[bool, bool, int]:
            return (
                costs[worker] > 0,
                not self._has_room(worker),
                [*self._costs[worker.address].values()].count(0),
            )

        address = min(costs, key=load_of).address
        self._costs[address][build.id] = 0
        return [address]

    @contextmanager
    def running(self, address: str, build: Build) -> Iterator[None]:
        self._costs[address][build.id] = 0
        self._running.append((address, build.id))
        try:
            yield
        finally:
            self._running.remove((address, build.id))

    async def _ask(self, worker: WorkerInfo, build: Build) -> None:
        with suppress(LostError):
            costs = await self._worker_list.ask(
                worker, self._order, partial(_costs_of, [*self._builds.values(), build])
            )
            self._costs[worker.address] = costs | self._costs[worker.address]

    def _has_room(self, worker: WorkerInfo) -> bool:
        return sum(address == worker.address for address, _ in self._running) < worker.places


def _costs_of(builds: Sequence[Build], provider: Provider) -> dict[str, float]:
    """Runs on a worker, and returns the cost of installing each build there, by build id."""

    def cost(build: Build) -> float:
        if build.location is None:
            return provider.install_cost(build)
        with suppress(UsageError):
            if replace(installed.named(build.location), label=build.label) == build:
                return 0
        return inf

    return {build.id: cost(build) for build in dict.fromkeys(builds)}

"""Which worker gets which build."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf

from repro.builds.net.waiting import in_background
from repro.errors import NoAnswerError
from repro.model.point import Build
from repro.progress import Progress
from repro.running.cluster.agent import Agent, Stock
from repro.running.cluster.link import TICK_SECONDS, Link
from repro.running.cluster.roster import Roster
from repro.running.cluster.scheduler import ClusterError, LostError
from repro.running.session import CancelledError

# Waiting for a busy worker that has a build is worth as long as installing it on an idle one would take.
SLIM_INSTALL_SECONDS = 10
# Time for a nanny or a batch system to replace the last worker.
REPLACEMENT_SECONDS = 30


@dataclass
class Load:
    """What one worker has, and what it is doing."""

    stock: Stock = field(default_factory=lambda: Stock({}, 0, 0))
    running: list[str] = field(default_factory=list)
    fetching: list[str] = field(default_factory=list)

    def cost(self, build: Build) -> float:
        coming = build.id in self.running or build.id in self.fetching
        return 0 if coming else self.stock.costs.get(build.id, inf)


class Pool:
    """Any thread may call it."""

    def __init__(self, roster: Roster, progress: Progress, stop: threading.Event) -> None:
        self._roster, self._progress, self._stop = roster, progress, stop
        self._loads: dict[Link, Load] = defaultdict(Load)
        self._builds: dict[str, Build] = {}
        self._changed = threading.Condition()
        self._counting = threading.Lock()
        self._deserted_at: float | None = None

    def expect(self, builds: Iterable[Build]) -> None:
        """These may be asked about, so that one question to each worker covers them all."""
        self._builds = self._builds | {build.id: build for build in builds}

    def install_cost(self, build: Build) -> float:
        links = self._stocked(build)
        with self._changed:
            cost = min(self._loads[link].stock.costs[build.id] for link in links)
        return cost if cost < inf else 0

    def spent(self) -> tuple[int, int]:
        with self._changed:
            stocks = [load.stock for load in self._loads.values()]
        return sum(stock.installs for stock in stocks), sum(stock.downloaded_bytes for stock in stocks)

    def links(self) -> list[Link]:
        """At least one."""
        while True:
            if self._stop.is_set():
                raise CancelledError("the run was stopped")
            if links := self._roster.links():
                self._deserted_at = None
                return links
            self._wait_for_replacement()

    @contextmanager
    def worker_for(self, build: Build, *, only_to_fetch: bool = False) -> Iterator[Link]:
        """Waits for a worker with room. Fetching needs none, so that it can go on beside the runs."""
        asked_at = time.monotonic()
        while True:
            links = self._stocked(build)
            with self._changed:
                if link := self._choose(build, links, time.monotonic() - asked_at, only_to_fetch):
                    load = self._loads[link]
                    busy_with = load.fetching if only_to_fetch else load.running
                    busy_with.append(build.id)
                    break
                self._changed.wait(TICK_SECONDS)
        try:
            yield link
        finally:
            self._take_stock(link)  # What it installed may have evicted something else.
            with self._changed:
                busy_with.remove(build.id)
                self._changed.notify_all()

    def _choose(self, build: Build, links: list[Link], waited: float, only_to_fetch: bool) -> Link | None:
        loads = {link: self._loads[link] for link in links if self._loads[link].cost(build) < inf}
        if not loads:
            raise NoAnswerError(f"no worker in use has {build.label} at {build.location}; start one that has")
        free = [link for link in loads if only_to_fetch or len(loads[link].running) < link.worker.places]

        def burden(link: Link) -> tuple[bool, float, int]:
            load = loads[link]
            held = sum(not cost for cost in load.stock.costs.values())
            return load.cost(build) > 0, len(load.running + load.fetching) / link.worker.places, held

        # One build's work is split only in order to spread it, so its parts do not wait for each other.
        is_split = any(build.id in load.running for load in loads.values())
        best = min(free, key=burden, default=None)
        if best is None or is_split or all(load.cost(build) for load in loads.values()):
            return best
        return best if waited >= loads[best].cost(build) * SLIM_INSTALL_SECONDS else None

    def _stocked(self, build: Build) -> list[Link]:
        """The workers in use, each having said what the build would cost it."""
        with self._counting:
            if build.id not in self._builds:
                self.expect([build])
            while True:
                links = self.links()
                with self._changed:
                    unasked = [link for link in links if build.id not in self._loads[link].stock.costs]
                if not unasked:
                    return links
                asked = [in_background(partial(self._take_stock, link)) for link in unasked]
                for answer in wait(asked).done:
                    answer.result()

    def _take_stock(self, link: Link) -> None:
        with suppress(LostError, CancelledError):
            stock = link.call(0, Agent.stock, list(self._builds.values()))
            with self._changed:
                self._loads[link].stock = stock

    def _wait_for_replacement(self) -> None:
        advice = "then repeat the command, with --resume if it is run or bisect."
        if self._roster.scheduler_is_lost:
            raise ClusterError(f"The cluster's scheduler no longer answers. Restore it, {advice}")
        with self._changed:
            since = self._deserted_at = self._deserted_at or time.monotonic()
        if time.monotonic() - since > REPLACEMENT_SECONDS:
            raise ClusterError(f"No worker of the kind in use is left. Start one, {advice}")
        with self._progress.task("Waiting for a worker"):
            while not (
                self._roster.links() or self._roster.scheduler_is_lost or self._stop.wait(TICK_SECONDS)
            ):
                if time.monotonic() - since > REPLACEMENT_SECONDS:
                    return

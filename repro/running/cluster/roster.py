"""The workers that a command uses, as they come and go. They are all of the kind chosen at the start."""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress

from repro.builds.net.waiting import in_background
from repro.progress import Progress
from repro.running.cluster.agent import Order
from repro.running.cluster.link import Link
from repro.running.cluster.scheduler import ClusterError, LostError, Scheduler, first_line
from repro.running.cluster.survey import Survey, Wants, best_group, survey, this_repro

WATCH_SECONDS = 0.5
SURVEY_SECONDS = 20
# Dask passes on a failure to unpickle as text.
_LACKS_CODE = re.compile(r"(ModuleNotFound|PackageNotFound|Import|Attribute)Error")


class Roster:
    def __init__(
        self, scheduler: Scheduler, order: Order, wants: Wants, progress: Progress, stop: threading.Event
    ) -> None:
        self._scheduler, self._order, self._wants = scheduler, order, wants
        self._progress, self._stop = progress, stop
        self._surveys: dict[str, Future[Survey]] = {}
        """Of each worker that is in use, was turned down, or has yet to answer."""
        self._links: dict[str, Link] = {}
        self.scheduler_is_lost = False
        self.first = self._choose()
        self._admit()
        threading.Thread(target=self._watch, daemon=True).start()

    def links(self) -> list[Link]:
        """By name, so that the same cluster gets the same work each time."""
        usable = (link for link in list(self._links.values()) if not link.lost.is_set())
        return sorted(usable, key=lambda link: link.worker.name)

    def close(self) -> None:
        if not self.scheduler_is_lost:
            wait([in_background(link.close) for link in self.links()])

    def _choose(self) -> Survey:
        address = self._scheduler.address
        with suppress(LostError):
            self._survey_newcomers(self._scheduler.workers())
        if not self._surveys:
            raise ClusterError(f"The cluster at {address} has no workers. Start one: dask worker {address}")
        wait(self._surveys.values())
        faults = _faults(self._surveys)
        sound = [asked.result() for worker, asked in self._surveys.items() if worker not in faults]
        if not sound:
            raise ClusterError(f"No worker can be used: {next(iter(faults.values()))}")
        if faults:
            self._progress.notice(f"Leaving out {len(faults)} of the workers: {next(iter(faults.values()))}")
        group = best_group(sound, self._wants)
        if len(group) < len(sound):
            names = ", ".join(worker.name for worker in group[:3]) + ", ..." * (len(group) > 3)
            self._progress.notice(
                f"Using {len(group)} of {len(sound)} workers ({names}): "
                "the others differ in hardware or settings."
            )
        return group[0]

    def _watch(self) -> None:
        while not self._stop.wait(WATCH_SECONDS):
            try:
                present = self._scheduler.workers()
            except LostError:
                present, self.scheduler_is_lost = [], True
            for address, link in list(self._links.items()):
                if address not in present or link.lost.is_set():
                    link.lost.set()
                    del self._links[address], self._surveys[address]
            if self.scheduler_is_lost:
                return
            self._survey_newcomers(present)
            self._admit()

    def _survey_newcomers(self, addresses: list[str]) -> None:
        def ask(address: str) -> Future[Survey]:
            return in_background(
                lambda: self._scheduler.ask(address, survey, self._wants, seconds=SURVEY_SECONDS)
            )

        self._surveys |= {address: ask(address) for address in addresses if address not in self._surveys}

    def _admit(self) -> None:
        for address, asked in list(self._surveys.items()):
            if address in self._links or not asked.done():
                continue
            if error := asked.exception():
                if _is_silence(error):
                    del self._surveys[address]
            elif (worker := asked.result()).kind == self.first.kind and worker.code == self.first.code:
                self._links[address] = Link(self._scheduler, worker, self._order, self._progress, self._stop)


def _faults(surveys: Mapping[str, Future[Survey]]) -> dict[str, str]:
    """Why each worker that cannot run our jobs cannot, and what to do."""
    release, code = this_repro()
    faults = {}
    for address, asked in surveys.items():
        if (error := asked.exception()) is None:
            worker = asked.result()
            if (worker.release, worker.code) != (release, code):
                faults[address] = (
                    f"{worker.name} has repro {worker.release} (code {worker.code}), and this is {release} "
                    f"(code {code}). Install the same on both, and restart the worker."
                )
        elif _is_silence(error):
            faults[address] = f"{address} does not answer. Restart it."
        elif _LACKS_CODE.search(repr(cause := error.__cause__ or error)):
            faults[address] = (
                f"{address} lacks repro {release} ({first_line(cause)}). "
                "Install it there, and restart the worker."
            )
        else:
            faults[address] = f"on {address}, {first_line(cause)}"
    return faults


def _is_silence(error: BaseException) -> bool:
    # Before Python 3.11, asyncio's TimeoutError is a class of its own.
    return isinstance(error.__cause__, OSError) or type(error.__cause__).__name__ == "TimeoutError"

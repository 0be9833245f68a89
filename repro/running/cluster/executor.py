"""The executor for a Dask cluster."""

import atexit
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from repro.builds.model import BuildOptions
from repro.errors import ReproError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import Machine
from repro.progress import Progress
from repro.running.cluster.agent import Agent, Order
from repro.running.cluster.bench import RemoteBench, for_travel
from repro.running.cluster.pool import Pool
from repro.running.cluster.roster import Roster
from repro.running.cluster.scheduler import LostError, Scheduler
from repro.running.cluster.survey import Wants
from repro.running.job import Job
from repro.running.trial import Trial


class ClusterExecutor:
    """Connects and chooses its workers at once. It starts nothing on one until that has something to do."""

    def __init__(
        self, address: str, options: BuildOptions, progress: Progress, envs: Sequence[str], wants: Wants
    ) -> None:
        self.order, self._progress = Order(options, tuple(envs), os.getcwd()), progress
        self._stop = threading.Event()
        self._scheduler = Scheduler(address)
        try:
            self._roster = Roster(self._scheduler, self.order, wants, progress, self._stop)
        except BaseException:
            self._scheduler.close()
            raise
        self.pool = Pool(self._roster, progress, self._stop)
        self.kind = self._roster.first.kind
        """Equal for two clusters whose results can be compared."""
        self.sandbox_problem = self._roster.first.sandbox_problem
        # A command can fail while it selects builds, before it has a lab that would close this.
        atexit.register(self.close)

    def perform(self, build: Build, trial: Trial, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        with closing(RemoteBench(self.pool, build, self._progress)) as bench:
            yield from trial.play(bench, done)

    def prefetch(self, build: Build, job: Job) -> None:
        with (
            suppress(ReproError, LostError),
            self.pool.worker_for(build, only_to_fetch=True) as link,
            link.lane() as lane,
        ):
            link.send_files(job)
            link.call(lane, Agent.prefetch, build, *for_travel(job))

    def install_cost(self, build: Build) -> float:
        return self.pool.install_cost(build)

    def spent(self) -> tuple[int, int]:
        return self.pool.spent()

    def machine(self) -> Machine:
        return self._roster.first.machine

    def width(self, device: str | None) -> int:
        return sum(link.worker.places for link in self.pool.links())

    def cancel(self) -> None:
        self._stop.set()

    def close(self) -> None:
        atexit.unregister(self.close)
        self.cancel()
        self._roster.close()
        self._scheduler.close()

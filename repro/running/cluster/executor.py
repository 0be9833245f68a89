"""Makes a command's runs on a Dask cluster instead of this machine."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import Machine
from repro.progress import Progress
from repro.running.cluster.connection import SchedulerConnection
from repro.running.cluster.dispatcher import Dispatcher, Install
from repro.running.cluster.messages import Order, Payload
from repro.running.cluster.parcel import pack
from repro.running.cluster.survey import WorkerNeeds
from repro.running.cluster.worker_builds import WorkerBuilds
from repro.running.cluster.worker_list import LostError, WorkerList
from repro.running.job import Job
from repro.running.run_plan import RunPlan
from repro.running.variables import tuning_in


class ClusterExecutor:
    """Installs builds and makes runs on a Dask cluster. The constructor connects and chooses the workers."""

    def __init__(
        self, address: str, options: BuildOptions, progress: Progress, envs: Sequence[str], wants: WorkerNeeds
    ) -> None:
        self._connection = SchedulerConnection(address)
        self._worker_list, self._run = WorkerList(self._connection, wants, progress), self._connection.run
        try:
            self._run(self._connection.open())
            self._run(self._worker_list.choose())
        except BaseException:
            self._connection.close()
            raise
        first = self._worker_list.first
        self.kind = first.kind
        """The workers' hardware and settings. Two clusters' results are comparable if this is equal."""
        self.sandbox_problem = first.sandbox_problem
        hidden = {} if first.gpus else {"CUDA_VISIBLE_DEVICES": ""}
        self.order = Order(options, tuple(envs), os.getcwd(), tuning_in(os.environ) | hidden)
        self.stock = WorkerBuilds(self._worker_list, self.order)
        self._dispatcher = Dispatcher(self._connection, self._worker_list, self.stock, self.order, progress)
        self._tried: set[object] = set()

    def perform(
        self, build: Build, run_plan: RunPlan, done: Sequence[Observation] = ()
    ) -> Iterator[Observation]:
        self._tried.add((build, run_plan.job.full, run_plan.job.requirements))
        runs: SimpleQueue[Observation | None] = SimpleQueue()
        played = self._dispatcher.execute(build, run_plan, done, Payload.of(pack(run_plan.job)), runs.put)
        with self._connection.running(played) as future:
            future.add_done_callback(lambda _: runs.put(None))
            yield from iter(runs.get, None)
            future.result()

    def prefetch(self, build: Build, job: Job) -> None:
        if (build, job.full, job.requirements) not in self._tried:
            with suppress(ReproError):
                list(self.perform(build, Install(job)))

    def ask_provider(self, question: Callable[[Provider], Any]) -> Any:
        """Returns `question(provider)`, called with the `Provider` of the first Dask worker that answers.

        If the user named environments with `--env`, workers that lack them are skipped.
        """
        while True:
            refusals, workers = [], self._run(self._worker_list.workers())
            for worker in workers:
                try:
                    return self._run(self._worker_list.ask(worker, self.order, question))
                except LostError:
                    continue
                except UsageError as error:
                    if not self.order.envs:
                        raise
                    refusals.append(error)
            if len(refusals) == len(workers):
                raise refusals[0]

    def install_cost(self, build: Build) -> float:
        with suppress(NoAnswerError):  # The build's first run plan will report the error.
            return min(self._run(self.stock.costs(build)).values())
        return 0

    def spent(self) -> tuple[int, int]:
        return self._dispatcher.spent

    def machine(self) -> Machine:
        return self._worker_list.first.machine

    def width(self, device: str | None) -> int:
        return sum(worker.places for worker in self._run(self._worker_list.workers()))

    def cancel(self) -> None:
        self._connection.cancel()

    def close(self) -> None:
        self._connection.close()

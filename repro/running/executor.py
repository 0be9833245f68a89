"""The interface for making a series of runs on a build, and its implementation for this machine."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from repro.builds.model import Source
from repro.errors import NoAnswerError, ReproError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import Machine
from repro.progress import Progress
from repro.running.build_session import LocalSession
from repro.running.inductor_cache import InductorCache
from repro.running.job import Job
from repro.running.machine import MOST_JOBS_BY_DEFAULT, this_machine
from repro.running.run_plan import RunPlan


class JobError(ReproError):
    """This job cannot be run, though other jobs on the same build can."""


class Executor(Protocol):
    """Installs builds and makes runs on them, on this machine or on a cluster. It is thread-safe."""

    def perform(
        self, build: Build, run_plan: RunPlan, done: Sequence[Observation] = ()
    ) -> Iterator[Observation]:
        """Makes the plan's runs on the build, except those already `done`, and yields each as it ends.

        Raises NoAnswerError if the build is unavailable, and JobError if only this plan cannot be run.
        """

    def prefetch(self, build: Build, job: Job) -> None:
        """Installs what the job will need. A failure is ignored until a run really needs the build."""

    def install_cost(self, build: Build) -> float: ...

    def spent(self) -> tuple[int, int]:
        """Returns the number of installs made and of bytes downloaded so far."""

    def machine(self) -> Machine:
        """Returns the hardware that runs happen on."""

    def width(self, device: str | None) -> int:
        """Returns how many builds can be run at once."""

    def cancel(self) -> None:
        """Stops all work under way. The executor cannot be used afterwards."""

    def close(self) -> None:
        """Cancels all work, and releases the executor's resources."""


class LocalExecutor:
    def __init__(self, source: Source, progress: Progress) -> None:
        self._source, self._progress = source, progress
        self._stop = threading.Event()
        self._refused: set[Path] = set()
        self._on_gpu: set[object] = set()
        self._kernels = InductorCache()

    def perform(
        self, build: Build, run_plan: RunPlan, done: Sequence[Observation] = ()
    ) -> Iterator[Observation]:
        with self.session(build) as session:
            yield from run_plan.execute(session, done)

    def session(self, build: Build) -> LocalSession:
        return LocalSession(
            self._source, build, self._progress, self._stop, self._refused, self._on_gpu, self._kernels
        )

    def prefetch(self, build: Build, job: Job) -> None:
        with suppress(NoAnswerError), self.session(build) as session:
            session.environment(job)

    def install_cost(self, build: Build) -> float:
        return self._source.install_cost(build)

    def spent(self) -> tuple[int, int]:
        return self._source.spent()

    def machine(self) -> Machine:
        return this_machine()

    def width(self, device: str | None) -> int:
        return 1 if device == "cuda" else min(os.cpu_count() or 1, MOST_JOBS_BY_DEFAULT)

    def cancel(self) -> None:
        self._stop.set()
        self._source.cancel()

    def close(self) -> None:
        self.cancel()
        self._kernels.close()

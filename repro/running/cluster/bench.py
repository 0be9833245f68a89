"""A bench whose runs happen on a worker, and move to another when that one is lost."""

from contextlib import ExitStack
from dataclasses import replace

from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Progress
from repro.running.cluster.agent import Agent
from repro.running.cluster.link import Link
from repro.running.cluster.pool import Pool
from repro.running.cluster.scheduler import LostError
from repro.running.executor import JobError
from repro.running.job import Job

ATTEMPTS = 3
# Whoever ends a worker's processes reaches them one at a time, and the script may go first.
OUTLAST_SECONDS = 2
_SIGNALS_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")


class RemoteBench:
    """For one thread."""

    def __init__(self, pool: Pool, build: Build, progress: Progress) -> None:
        self._pool, self._build, self._progress = pool, build, progress
        self._held = ExitStack()
        self._link: Link | None = None
        self._lane: int | None = None
        self._believed: set[tuple[str, str]] = set()
        self.can_fork = False

    def run(self, job: Job, *, fork: bool = False) -> Observation:
        for attempt in range(1, ATTEMPTS + 1):
            link = self._link = self._link or self._held.enter_context(self._pool.worker_for(self._build))
            try:
                return self._run_on(link, job, fork)
            except LostError:
                self.close()
                if attempt < ATTEMPTS:
                    self._progress.notice(
                        f"Worker {link.worker.name} was lost. Repeating its run on {self._build.label}."
                    )
        raise JobError(
            f"One run lost its worker {ATTEMPTS} times. If it used up their memory, lower --max-memory."
        )

    def close(self) -> None:
        self._link, self._lane, self.can_fork = None, None, False
        self._held.close()

    def _run_on(self, link: Link, job: Job, fork: bool) -> Observation:
        link.send_files(job)
        if self._lane is None:
            self._held.enter_context(link.place())
            self._lane = self._held.enter_context(link.lane())
        seen, self.can_fork = link.call(self._lane, Agent.run, self._build, *for_travel(job), fork)
        ending = (seen.error, "" if seen.outcome == "broken" else job.source)
        if _may_come_from_outside(seen) and ending not in self._believed:
            link.pause(OUTLAST_SECONDS)
            self._believed.add(ending)
        return seen


def for_travel(job: Job) -> tuple[Job, str | None]:
    return replace(job, path=None), str(job.path) if job.path else None


def _may_come_from_outside(seen: Observation) -> bool:
    """A data loader or a shell reports the death of its child in words of its own."""
    if seen.outcome == "broken" or seen.name in (*_SIGNALS_FROM_OUTSIDE, "KeyboardInterrupt", "137", "143"):
        return True
    return any(word in seen.message for word in (*_SIGNALS_FROM_OUTSIDE, "killed by signal", "terminated"))

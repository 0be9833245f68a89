"""One build, ready to run jobs: it opens environments and workers as they are needed."""

import re
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from packaging.specifiers import SpecifierSet

from repro.builds.gpu import has_gpu
from repro.builds.model import STAND_IN_MESSAGE, Environment, Source
from repro.builds.pythons.bytecode import write_bytecode
from repro.errors import InstallError, NoAnswerError, UnusableBuildError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Progress
from repro.running.job import Job
from repro.running.reply import runtime_of
from repro.running.session import Session
from repro.running.workspace.plan import Plan, plan_for
from repro.running.workspace.view import View

NO_GPU = "no CUDA device"
MOST_RETRIES = 10
_STAND_IN_CALL = re.compile(re.escape(STAND_IN_MESSAGE) + r"(\S+)")


class Bench(Protocol):
    @property
    def can_fork(self) -> bool:
        """Whether the last run left a process that can be forked."""

    def run(self, job: Job, *, fork: bool = False) -> Observation:
        """Run in a fresh process, or with `fork` in a copy of the last one's imports where that is safe."""


class LocalBench:
    """For one thread. Whatever it has opened stays safe from eviction until it is closed."""

    def __init__(
        self,
        source: Source,
        build: Build,
        progress: Progress,
        stop: threading.Event,
        refused: set[Path] | None = None,
    ) -> None:
        """`refused` gathers the paths that runs could not write, for later views to make room for."""
        self._refused = set() if refused is None else refused
        self._source, self._build, self._progress, self._stop = source, build, progress, stop
        self._held = ExitStack()
        self._environments: dict[tuple[bool, tuple[str, ...]], Environment] = {}
        self._needs_whole_wheel: set[str] = set()
        self._session: Session | None = None
        self._session_key: object = None
        self._view: View | None = None

    def __enter__(self) -> "LocalBench":
        return self

    def __exit__(self, *exception: object) -> None:
        self._end_view()
        self._held.close()

    @property
    def can_fork(self) -> bool:
        return self._session is not None and self._session.can_fork

    def run(self, job: Job, *, fork: bool = False) -> Observation:
        try:
            environment = self.environment(job)
        except UnusableBuildError as error:
            return Observation("broken", message=str(error), seed=job.seed)
        if reason := _wrong_python(job, environment) or _lacks_gpu(job, environment):
            return Observation("skipped", message=reason, seed=job.seed, runtime=runtime_of(environment))
        try:
            observation = self._run_in_view(job, environment, fork)
        except OSError as error:
            raise NoAnswerError(f"could not start a run on {self._build.label}: {error}") from error
        call = _STAND_IN_CALL.search(observation.stderr) if environment.facts.slim else None
        if call is None:
            return observation
        if job.source in self._needs_whole_wheel:
            raise InstallError(f"torch {self._build.label} needs its whole wheel, which could not be had")
        self._progress.notice(
            f"torch {self._build.label}: the run called {call[1]}, so using the whole wheel"
        )
        self._needs_whole_wheel.add(job.source)
        return self.run(job)

    def environment(self, job: Job) -> Environment:
        full = job.full or job.source in self._needs_whole_wheel or _would_use_gpu(job)
        key = (full, job.requirements)
        if key not in self._environments:
            opened = self._source.environment(self._build, full=full, requirements=job.requirements)
            self._environments[key] = self._held.enter_context(opened)
        return self._environments[key]

    def _run_in_view(self, job: Job, environment: Environment, fork: bool) -> Observation:
        """A run that was refused a write is repeated, in a view that has a private place for that path."""
        for _ in range(MOST_RETRIES):
            known = self._refused.copy()
            session = self._session_for(job, plan_for(job, known), environment, fork)
            run = session.run(job)
            write_bytecode(environment, session.uncompiled)
            if session.refused <= known:
                break
            self._refused |= session.refused
        return run

    def _session_for(self, job: Job, plan: Plan, environment: Environment, fork: bool) -> Session:
        if self._view is None or self._view.plan != plan:
            self._end_view()
            self._view = View(plan)
        gpu = job.check.device == "cuda" if job.check else _would_use_gpu(job)
        key = (
            environment,
            gpu,
            bool(job.fixed or job.check),
            job.path,
            job.sandbox,
            job.device,
            job.variables,
            job.threads,
            job.prelude and job.prelude.folder,
            self._view.needs_stand_in(job),
        )
        session = self._session
        if not (fork and session and session.can_fork and key == self._session_key and job.traits.may_fork):
            self._end_session()
            session = Session(environment, job, self._view, self._stop, gpu=gpu)
            self._session, self._session_key = session, key
        return session

    def _end_view(self) -> None:
        self._end_session()
        if self._view:
            self._view.close()
            self._view = None

    def _end_session(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


def _would_use_gpu(job: Job) -> bool:
    """On a slim build, a script that asks whether CUDA is available would quietly test the CPU instead."""
    return (job.device == "cuda" if job.device else job.traits.mentions_gpu) and has_gpu()


def _wrong_python(job: Job, environment: Environment) -> str | None:
    has = environment.facts.python
    if job.python and not SpecifierSet(job.python).contains(has, prereleases=True):
        return f"it asks for Python {job.python}, and this build has {has}"
    return None


def _lacks_gpu(job: Job, environment: Environment) -> str | None:
    if job.kind == "list" or (job.check.device if job.check else job.device) != "cuda":
        return None
    if not has_gpu():
        return NO_GPU
    return "a slim build has no CUDA; pass --device cuda" if environment.facts.slim else None

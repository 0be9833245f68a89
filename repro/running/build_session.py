"""Runs jobs on one build of torch, installing it and starting worker processes as they are needed."""

import re
import threading
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Protocol

from packaging.specifiers import SpecifierSet

from repro.builds.gpu import TURN, has_gpu
from repro.builds.model import STAND_IN_MESSAGE, Environment, Source
from repro.builds.pythons.bytecode import write_bytecode
from repro.criteria.obstacles import obstacle_in
from repro.errors import InstallError, NoAnswerError, UnusableBuildError
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.point import Build, Patch
from repro.progress import Progress
from repro.running.inductor_cache import InductorCache
from repro.running.job import Job
from repro.running.patched import patched
from repro.running.reply import runtime_of
from repro.running.worker_process import WorkerProcess
from repro.running.workspace.plan import Plan, plan_for
from repro.running.workspace.view import View

NO_GPU = "no CUDA device"
MOST_RETRIES = 10
_STAND_IN_CALL = re.compile(re.escape(STAND_IN_MESSAGE) + r"(\S+)")
_GPU_WORDS = re.compile(r"(?i)cuda|gpu|nvidia|accelerator")


class BuildSession(Protocol):
    """Runs one job after another on one build of torch."""

    @property
    def can_fork(self) -> bool:
        """Whether the last run left a process that can be forked."""

    def run(self, job: Job, *, fork: bool = False) -> Observation:
        """Runs the job in a fresh process. With `fork`, it may fork a process that has torch imported."""


def run_confirmed(session: BuildSession, job: Job, *, fork: bool) -> Observation:
    """Runs the job. If a forked run crashes, reruns it in a fresh process, as forking may be the cause."""
    run = session.run(job, fork=fork)
    return session.run(job) if run.forked and run.outcome == "signal" else run


class LocalSession:
    """Runs jobs on one build of torch on this machine, for one thread.

    The environments that it uses cannot be evicted from the cache until it is closed.
    """

    def __init__(
        self,
        source: Source,
        build: Build,
        progress: Progress,
        stop: threading.Event,
        refused: set[Path] | None = None,
        on_gpu: set[object] | None = None,
        kernels: InductorCache | None = None,
    ) -> None:
        """Sessions can share the sets `refused` and `on_gpu`, and add to them.

        `refused` has the paths that runs could not write, so that later runs get a writable copy of them.
        `on_gpu` has the targets that looked for a GPU, so that their later runs start on it.
        """
        self._on_gpu = set() if on_gpu is None else on_gpu
        self._refused = set() if refused is None else refused
        self._source, self._build, self._progress, self._stop = source, build, progress, stop
        self._held, self._kernels = ExitStack(), kernels
        self._environments: dict[tuple[bool, bool, tuple[str, ...], Patch | None], Environment] = {}
        self._needs_whole_wheel: set[str] = set()
        self._worker: WorkerProcess | None = None
        self._worker_key: object = None
        self._view: View | None = None

    def __enter__(self) -> "LocalSession":
        return self

    def __exit__(self, *exception: object) -> None:
        self._end_view()
        self._held.close()

    @property
    def can_fork(self) -> bool:
        return self._worker is not None and self._worker.can_fork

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
        if (
            self._worker
            and self._watches_for_gpu(job)
            and (self._worker.wants_gpu or _missed_gpu(observation))
        ):
            self._end_worker()
            self._move_to_gpu(job, environment)
            return self.run(job)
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
        full, gpu = job.full or job.source in self._needs_whole_wheel, self._needs_gpu(job)
        key = (full, gpu, job.requirements, job.patch)
        if key not in self._environments:
            opened = self._source.environment(self._build, full=full, requirements=job.requirements, gpu=gpu)
            environment = self._held.enter_context(opened)
            if job.patch:
                environment = self._held.enter_context(patched(environment, job.patch))
            self._environments[key] = environment
        return self._environments[key]

    def _needs_gpu(self, job: Job) -> bool:
        """Returns whether the job must run on the GPU.

        If so, a build without GPU support is not run at all, since the target would silently test the CPU.
        """
        if job.device:
            return job.device == "cuda" and has_gpu()
        return not self._on_gpu.isdisjoint([_target(job), (_target(job), self._build)])

    def _watches_for_gpu(self, job: Job) -> bool:
        """Returns whether to stop the run if it looks for a GPU, so that it can be restarted on one.

        A documented bug's script is exempt, since it is told which device to use.
        """
        is_open = not job.device and job.kind not in ("list", "check") and not self._needs_gpu(job)
        return is_open and has_gpu()

    def _move_to_gpu(self, job: Job, environment: Environment) -> None:
        """Records that the target needs the GPU, so that its later runs start there.

        If it looked for a GPU on a slim (CPU-only) build, this applies to every build. On a full build it
        applies to that build alone, since torch itself may have started CUDA.
        """
        if not self._on_gpu:
            self._progress.notice("The target looks for a GPU, so it runs there. --device cpu hides the GPU.")
        self._on_gpu.add(_target(job) if environment.facts.slim else (_target(job), self._build))

    def _run_in_view(self, job: Job, environment: Environment, fork: bool) -> Observation:
        """Runs the job with its writes kept private, and retries if a write was refused or a mount failed.

        A retry gets a writable copy of the refused path, and skips mounting paths that have since vanished.
        """
        for _ in range(MOST_RETRIES):
            known = self._refused.copy()
            worker = self._worker_for(job, plan_for(job, known), environment, fork)
            with TURN if self._uses_gpu(job) else nullcontext():
                run = worker.run(job)
            write_bytecode(environment, worker.uncompiled)
            if worker.refused <= known and not worker.could_not_mount:
                break
            self._refused |= worker.refused
        return run

    def _uses_gpu(self, job: Job) -> bool:
        return job.check.device == "cuda" if job.check else self._needs_gpu(job)

    def _worker_for(self, job: Job, plan: Plan, environment: Environment, fork: bool) -> WorkerProcess:
        if self._view is None or self._view.plan != plan:
            self._end_view()
            self._view = View(plan)
        watch = self._watches_for_gpu(job)
        # A target may reach the GPU without torch.
        gpu = self._uses_gpu(job) or (watch and job.traits.mentions_gpu)
        key = (
            environment,
            gpu,
            watch,
            bool(job.fixed or job.check),
            job.path,
            job.sandbox,
            job.device,
            job.variables,
            job.threads,
            job.hook and job.hook.folder,
            self._view.needs_stand_in(job),
        )
        worker = self._worker
        if not (fork and worker and worker.can_fork and key == self._worker_key and job.traits.may_fork):
            self._end_worker()
            worker = WorkerProcess(
                environment, job, self._view, self._stop, self._kernels, gpu=gpu, watch=watch
            )
            self._worker, self._worker_key = worker, key
        return worker

    def _end_view(self) -> None:
        self._end_worker()
        if self._view:
            self._view.close()
            self._view = None

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


def _target(job: Job) -> object:
    return job.path or job.source, job.test, job.arguments


def _missed_gpu(run: Observation) -> bool:
    """Returns whether the run failed for lack of a GPU.

    Some of torch's C++ checks for CUDA without calling the Python functions that the worker watches.
    """
    return any(
        (obstacle_in(one) == Obstacle.ENVIRONMENT and _GPU_WORDS.search(one.message))
        or "from the 'CUDA' backend" in one.message
        for one in (run, *run.tests)
        if one.outcome == "exception"
    )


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

"""Runs a target on a torch build, on this machine or a cluster, and stores and reuses the runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf
from pathlib import Path

from repro.credentials import Secrets
from repro.errors import ReproError
from repro.model.observation import Observation
from repro.model.point import Point
from repro.progress import Progress
from repro.running.budget import Budget
from repro.running.conditions import changes_elsewhere, conditions_of, last_change_of_repro
from repro.running.executor import Executor, LocalExecutor
from repro.running.job import Job, Limits
from repro.running.keys import key_of
from repro.running.neighbours import forget_neighbours, starts_beside_itself
from repro.running.ports import PortSharing
from repro.running.repeats import Repeats
from repro.running.run_plan import RunPlan
from repro.running.scratch import clear_leftovers
from repro.running.store import Earlier, Store
from repro.running.workspace.folders import ROOT, project_of
from repro.running.workspace.plan import forget_plans, plan_for
from repro.targets.model import Command, Reproducer, Target
from repro.targets.tests import calls_pytest
from repro.targets.traits import traits_of


@dataclass(frozen=True)
class Settings:
    """The settings that apply to every run of a command."""

    limits: Limits = field(default_factory=Limits)
    jobs: int | None = None
    device: str | None = None
    sandbox: bool = False
    resume: bool = False
    packages: tuple[str, ...] = ()
    surroundings: tuple[object, ...] = ()
    """What a run depends on besides its job and its build, such as the machine and the added packages."""
    match: str | None = None
    files: tuple[Path, ...] = ()
    own_packages: tuple[str, ...] = ()
    threads: int | None = None
    writable: tuple[Path, ...] = ()
    can_resume: bool = False
    """Whether the command has a `--resume` option."""
    fixed: bool = False
    added_fixes: tuple[tuple[str, str], ...] = ()


class Runner:
    """Makes and stores a command's runs. It is thread-safe.

    Leaving its `with` block stops whatever is still installing or running.
    """

    def __init__(
        self,
        executor: Executor,
        settings: Settings | None = None,
        progress: Progress | None = None,
        store: Store | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.executor, self.settings, self.progress = executor, settings or Settings(), progress or Progress()
        self.store, self.budget = store or Store(), budget or Budget()
        self._has_reusable_runs = False
        self._conditions: dict[Job, str] = {}
        self._changes_elsewhere = cache(partial(changes_elsewhere, requirements=self.settings.packages))
        self._repro_changed = cache(last_change_of_repro)
        self._secrets: Callable[[tuple[str, ...]], Secrets] = cache(Secrets)
        self._ports = PortSharing()
        self._ahead = ThreadPoolExecutor(2)
        self.left_work = False
        """Whether some work was left undone, so that `--resume` should continue this command."""
        self.reused = 0
        self._warned: set[str] = set()
        forget_neighbours()
        forget_plans()
        clear_leftovers()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.executor.close()
        self._ahead.shutdown(cancel_futures=True)
        self.store.close(finished=not (failure or self.left_work or self.budget.stopped))
        was_stopped = self.budget.stopped or failure is KeyboardInterrupt
        if was_stopped and self.settings.can_resume and (self._has_reusable_runs or self.reused):
            self.progress.notice("Add --resume to go on from here.")

    def job_for(self, target: Target) -> Job:
        """Returns the job that runs the target with this command's settings.

        If the user's files cannot be protected from the job, it raises now, before anything is downloaded.
        """
        needs_pytest = target.kind in ("pytest", "suite") or calls_pytest(target.source)
        job = Job(
            target.kind,
            target.source,
            target.path,
            target.test,
            device=self.settings.device,
            sandbox=self.settings.sandbox or target.untrusted,
            requirements=(*target.requirements, *(["pytest"] if needs_pytest else [])),
            limits=self.settings.limits,
            traits=traits_of(target),
            match=self.settings.match,
            python=target.python,
            own_fix=target.fix.name if isinstance(target, Reproducer) and target.fix else "",
            files=self.settings.files,
            own_packages=self.settings.own_packages,
            threads=self.settings.threads,
            writable=self._writable_for(target),
        )
        if not isinstance(target, Reproducer):
            job = replace(job, fixed=self.settings.fixed, added_fixes=self.settings.added_fixes)
        job = _in_its_folder(job, target)
        if isinstance(self.executor, LocalExecutor):
            plan_for(job)
        return job

    def key(self, point: Point, run_plan: RunPlan) -> str:
        """Returns the key under which the plan's runs on this build and set-up are stored."""
        # The inputs are hashed only once, so that the key stays the same if the script changes its own files.
        job = replace(run_plan.job, seed=None)
        if job not in self._conditions:
            self._conditions[job] = conditions_of(job)
        return key_of(self._conditions[job], run_plan.method, point, self.settings.surroundings)

    def recall(self, point: Point, run_plan: RunPlan) -> list[Observation]:
        """Returns the plan's stored runs. With `--resume`, those of an earlier command are included."""
        key = self.key(point, run_plan)
        runs = self.store.runs(key)
        if runs or not self.settings.resume or not is_reusable(run_plan.job):
            return runs
        runs = self._reusable(self.store.earlier(key), point, run_plan.job)
        if run_plan.job.match and any(run.truncated and run.matched != run_plan.job.match for run in runs):
            runs = []  # Their truncated output may never have been searched for this pattern.
        # A broken environment may have been mended since.
        runs = [] if any(run.outcome == "broken" for run in runs) else runs
        self.store.add(key, runs, self._secrets(run_plan.job.arguments))
        self.reused += len(runs)
        return runs

    def say_what_was_reused(self) -> None:
        if self.settings.resume:
            resumed = f"Resuming after {self.reused} run{'s' * (self.reused != 1)}."
            self.progress.notice(resumed if self.reused else "Nothing to resume, so starting afresh.")

    def observe(
        self, point: Point, run_plan: RunPlan, done: Sequence[Observation] = ()
    ) -> Iterator[Observation]:
        """Makes the plan's remaining runs, and stores and yields each. Raises as `Executor.perform` does."""
        key = self.key(point, run_plan)
        perform = partial(self.executor.perform, point.build, replace(run_plan, job=run_plan.job.at(point)))
        try:
            for run in self._ports.runs(perform, done):
                self.store.add(key, [run], self._secrets(run_plan.job.arguments))
                self._has_reusable_runs |= is_reusable(run_plan.job)
                self._check_threads(run_plan.job, run)
                yield run
        except ReproError:
            self.left_work = True
            raise

    @contextmanager
    def holding(self, point: Point) -> Iterator[Callable[[Job, bool], Observation]]:
        """Keeps a build ready on this machine for many small jobs, and yields a function `run(job, fork)`.

        With `fork`, the job may run in a fork of a process that has already imported torch.
        """
        assert isinstance(self.executor, LocalExecutor)
        asked: Counter[str] = Counter()

        def run(job: Job, fork: bool) -> Observation:
            run_plan = Repeats(job)
            key = self.key(point, run_plan)
            stored = [run for run in self.recall(point, run_plan) if run.seed == job.seed]
            turn = f"{key} {job.seed}"
            while asked[turn] < len(stored):
                asked[turn] += 1
                if fork or not stored[asked[turn] - 1].forked:
                    return stored[asked[turn] - 1]
            asked[turn] += 1
            observation = session.run(job.at(point), fork=fork)
            self.store.add(key, [observation], self._secrets(job.arguments))
            self._has_reusable_runs |= is_reusable(job)
            self._check_threads(job, observation)
            return observation

        with self.executor.session(point.build) as session:
            yield run

    def prefetch(self, point: Point, job: Job) -> None:
        self._ahead.submit(self.executor.prefetch, point.build, job.at(point))

    def width_for(self, jobs: Iterable[Job]) -> int:
        """Returns how many builds to run at once. A timed or measured job gets the machine to itself."""
        jobs = list(jobs)
        if any(job.traits.is_measured for job in jobs):
            return 1
        if self.settings.jobs:
            return self.settings.jobs
        return (
            1 if any(job.traits.times_itself for job in jobs) else self.executor.width(self.settings.device)
        )

    def in_parallel(self, tasks: Iterable[Callable[[], None]], width: int) -> None:
        """Runs the tasks in order on `width` threads. The first exception, or Ctrl-C, stops them all."""
        pool = ThreadPoolExecutor(width)
        try:
            for future in wait([pool.submit(task) for task in tasks], return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            self.executor.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _writable_for(self, target: Target) -> tuple[Path, ...]:
        """Returns the `--writable` paths that apply to the target.

        For untrusted code, all are dropped except `/`, which turns off write protection. A machine that
        cannot block writes runs nothing without it, and the sandbox ignores it.
        """
        writable = self.settings.writable
        if target.untrusted and set(writable) - {ROOT}:
            self._warn_once("--writable is not passed on to a stranger's code. --keep saves what it writes.")
        return tuple(path for path in writable if path == ROOT or not target.untrusted)

    def _check_threads(self, job: Job, run: Observation) -> None:
        asked, used = self.settings.threads, run.runtime.threads
        if asked and job.threads == asked and used not in (None, asked):
            self._warn_once(
                f"--threads is {asked}, but torch ended with {used}. The target may set the number itself."
            )

    def _warn_once(self, warning: str) -> None:
        if warning and warning not in self._warned:
            self._warned.add(warning)
            self.progress.notice(warning)

    def _reusable(self, earlier: list[Earlier], point: Point, job: Job) -> list[Observation]:
        """Returns the runs of an earlier command that `--resume` may reuse.

        A finished command's runs are reused only if nothing that they depend on can have changed since. An
        interrupted command's runs are reused unless an input is known to have changed.
        """
        if not earlier:
            return []
        if not earlier[-1].finished:
            # The interrupted command itself may have changed a --writable file. The kernel's are always new.
            outputs = {*job.writable, Path("/proc"), Path("/sys")} - {ROOT}
            is_stale = any(
                earlier[-1].began < time < inf and not any(map(path.is_relative_to, outputs))
                for path, time in self._changes_elsewhere(job).items()
            )
            return [] if is_stale else earlier[-1].runs()
        # The user's environments and commit builds may have been rebuilt, and timings go stale.
        if point.build.source in ("installed", "commit") or job.traits.times_itself:
            return []
        if job.keep:
            return []  # The files that --keep should save are not stored with a run.
        changed = max([self._repro_changed(), *self._changes_elsewhere(job).values()])
        current = [one for one in reversed(earlier) if one.began > changed]
        runs = max(current, key=lambda one: len(one.offsets)).runs() if current else []
        return [] if any(run.outcome in ("timeout", "memory") for run in runs) else runs


def is_reusable(job: Job) -> bool:
    """Returns whether a later command may reuse the job's runs.

    It may not if the job measures time or memory, or uses `--compare`, whose files are deleted at exit.
    """
    return not (job.traits.is_measured or job.compare)


def _in_its_folder(job: Job, target: Target) -> Job:
    if isinstance(target, Command):
        tests = target.tests_folder
        files = (*job.files, project_of(tests) or tests) if tests else job.files
        return replace(job, folder=Path.cwd(), arguments=target.arguments, files=files)
    if isinstance(target, Reproducer) or (starts_beside_itself(job) if job.path else not job.files):
        return job
    return replace(job, folder=Path.cwd())

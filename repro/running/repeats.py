"""Repeats one job on one build, since a bug may show in only some runs."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro.criteria.criterion import Criterion
from repro.criteria.obstacles import obstacle_in
from repro.model.findings import Probe
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.running.build_session import BuildSession
from repro.running.job import Job
from repro.running.run_plan import RunPlan
from repro.running.sweep import Sweep

# The approximate start-up cost of a fresh process and of a fork.
IMPORT_SECONDS = 1.0
FORK_SECONDS = 0.02
_PERMANENT_ERRORS = ("ModuleNotFoundError", "SyntaxError")


@dataclass(frozen=True)
class Repeats(RunPlan):
    """A plan to run one job up to `runs` times, stopping early once more runs would add nothing."""

    runs: int = 1
    seconds: float | None = None
    enough: int | None = None
    fresh_every: int = sys.maxsize
    timeout: float | None = None
    reuses_kernels: bool = False
    """This field and the five above mean the same as in `Probe`."""
    criterion: Criterion | None = None
    """Decides which runs count towards `enough`."""
    checks: Sweep | None = None
    """For a documented bug's script: the checks to run. All of them together count as one run."""
    stops_at_hang: bool = False

    @property
    def method(self) -> object:
        return self.checks and self.checks.method

    def for_probe(self, probe: Probe, criterion: Criterion) -> "Repeats":
        return replace(
            self,
            job=replace(self.job, seed=criterion.seed),
            runs=probe.runs,
            seconds=probe.seconds,
            enough=probe.enough,
            fresh_every=probe.fresh_every,
            timeout=probe.timeout,
            reuses_kernels=probe.reuses_kernels,
            criterion=criterion,
        )

    def execute(self, session: BuildSession, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        shown, spent = 0, 0.0
        for number in range(self.runs):
            if number < len(done):
                run = done[number]
            else:
                run = self._run(session, number, fork=number > len(done) and number % self.fresh_every > 0)
                yield run
            shown += bool(self.criterion and self.criterion.counts_as_failure(run))
            hangs = self.stops_at_hang and run.outcome == "timeout"
            # No repeat will find a module or an API that is not there.
            is_hopeless = (
                self.criterion
                and not shown
                and (run.name in _PERMANENT_ERRORS or obstacle_in(run) == Obstacle.ABSENT)
            )
            if shown == self.enough or hangs or is_hopeless or run.outcome in ("broken", "skipped"):
                return
            forks_next = (number + 1) % self.fresh_every > 0 and session.can_fork
            spent += run.seconds + (FORK_SECONDS if forks_next else IMPORT_SECONDS)
            if self.seconds is not None and spent > self.seconds:
                return

    def _run(self, session: BuildSession, number: int, *, fork: bool) -> Observation:
        job = replace(self.job, reuses_kernels=self.reuses_kernels)
        limit = self.timeout or job.limits.timeout
        if limit != job.limits.timeout:
            job = replace(job, limits=replace(job.limits, timeout=limit))
        if job.keep and self.runs > 1:
            job = replace(job, keep_as=os.path.join(job.keep_as, f"run-{number + 1}"))
        if job.kind == "suite":
            return replace(run_suite(session, job), limit=limit)
        if self.checks is None:
            return replace(session.run(job, fork=fork), limit=limit)
        sweep = replace(self.checks, job=job)
        return replace(sweep.read(list(sweep.execute(session))).summary, limit=limit)


# Each restart of a suite costs an import of torch, or a whole time limit.
MOST_RESTARTS = 50


def run_suite(session: BuildSession, job: Job) -> Observation:
    """Runs a suite. When a test crashes or hangs, a new process continues from the next test."""
    tests: dict[str, Observation] = {}
    for _ in range(MOST_RESTARTS + 1):
        run = session.run(replace(job, done_tests=tuple(tests)))
        tests |= {test.test: test for test in run.tests}
        if not run.test or run.test in tests:
            break
        tests[run.test] = replace(run, tests=(), stdout="", stderr=run.stderr[-2000:])
    else:
        run = Observation(
            "skipped", message=f"not run: over {MOST_RESTARTS} tests crashed or hung", runtime=run.runtime
        )
    seconds = sum(test.seconds for test in tests.values())
    return replace(run, test="", tests=tuple(tests.values()), seconds=round(seconds, 4))

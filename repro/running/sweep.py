"""Runs a documented bug's script: each of its checks, at each size, on each device."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import median
from urllib.parse import quote

from repro.criteria.obstacles import is_real_failure, obstacle_in
from repro.model.observation import Observation, fixes_in
from repro.model.obstacle import Obstacle
from repro.model.results import Check, Implementation
from repro.running.build_session import BuildSession, run_confirmed
from repro.running.job import CheckCall, Job
from repro.running.run_plan import RunPlan


@dataclass(frozen=True)
class Measurement:
    """The runs of one check at one size on one device, with torch's own operators or the fixed ones."""

    check: Check
    """Identifies the check. Its result fields are not filled in."""
    runs: tuple[Observation, ...]
    """One run for each random seed, up to the first that failed."""

    @property
    def failure(self) -> Observation | None:
        return None if self.runs[-1].passed else self.runs[-1]

    @property
    def counted(self) -> Check:
        trials = tuple((run.value["errors"], run.value["total"]) for run in self.runs)
        errors, total = map(sum, zip(*trials, strict=True))
        first, sizes = self.runs[0].value, [run.value.get("error") for run in self.runs]
        return replace(
            self.check,
            errors=errors,
            total=total,
            trials=trials,
            tolerance=first.get("tolerance"),
            error=None if None in sizes else median(sizes),
            error_range=None if None in sizes else (min(sizes), max(sizes)),
            dtype=first.get("dtype"),
            figures=first["figures"] or None,
        )


@dataclass(frozen=True)
class Sweep(RunPlan):
    """A plan to run every check of a documented bug's script, at each size and on each device."""

    size_name: str
    default_size: int
    sizes: tuple[int, ...]
    devices: tuple[str, ...]
    seeds: int = 1
    implementations: tuple[Implementation, ...] = ("stock", "fixed")

    @property
    def method(self) -> object:
        return (self.default_size, self.sizes, self.devices, self.seeds, self.implementations)

    def execute(self, session: BuildSession, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        steps, job, _ = self._replay(done)
        fork = False
        while job:
            run = run_confirmed(session, job, fork=fork)
            yield run
            (job, _), fork = _advance(steps, run), True

    def read(self, runs: Sequence[Observation]) -> "Measurements":
        """Groups the runs of this plan, which must be finished, by the check that each belongs to."""
        measurements = self._replay(runs)[2]
        assert measurements is not None
        return measurements

    def decides(self, check: Check) -> bool:
        """Returns whether the check counts for the verdict: it must be at the default size, without fixes."""
        return check.size == self.default_size and check.implementation == "stock"

    def _steps(self) -> "_Steps":
        listing = yield self.job
        names = listing.value if listing.passed else ()
        sizes = dict.fromkeys([*self.sizes, self.default_size])
        measured = []
        for device, name, size, implementation in product(self.devices, names, sizes, self.implementations):
            check = Check(name=name, implementation=implementation, device=device, size=size)
            if size in self.sizes or self.decides(check):
                runs: list[Observation] = []
                while len(runs) < self.seeds and (not runs or runs[-1].passed):
                    call = CheckCall(name, size, device, seed=len(runs))
                    runs.append((yield self._job_for(call, implementation)))
                measured.append(Measurement(replace(check, fixes=fixes_in(runs)), tuple(runs)))
        return Measurements(self, listing, tuple(measured))

    def _job_for(self, call: CheckCall, implementation: Implementation) -> Job:
        job = replace(self.job, kind="check", check=call, fixed=implementation == "fixed")
        if not job.keep:
            return job
        folder = f"{quote(call.name, safe='')}-{implementation}-{call.device}-{call.size}-seed{call.seed}"
        return replace(job, keep_as=os.path.join(job.keep_as, folder))

    def _replay(self, done: Sequence[Observation]) -> "tuple[_Steps, Job | None, Measurements | None]":
        steps = self._steps()
        state: tuple[Job | None, Measurements | None] = (next(steps), None)
        for run in done:
            state = _advance(steps, run)
        return steps, *state


@dataclass(frozen=True)
class Measurements:
    sweep: Sweep
    listing: Observation
    measured: tuple[Measurement, ...]

    @property
    def summary(self) -> Observation:
        """The checks that count for the verdict, merged into one run that is judged like a script's."""
        runs = [self.listing, *(run for one in self.measured for run in one.runs)]
        whole = Observation("passed", seconds=sum(run.seconds for run in runs), runtime=self.listing.runtime)
        if not self.listing.passed:
            stopped = replace(whole, outcome="skipped", message=self.listing.headline)
            return self.listing if obstacle_in(self.listing) else stopped

        deciding = [one for one in self.measured if self.sweep.decides(one.check)]
        counts = [one.counted for one in deciding if not one.failure]
        failures = [replace(one.failure, part=_name(one.check)) for one in deciding if one.failure]
        at = f"{self.sweep.size_name} {self.sweep.default_size:,}"
        if wrong := [f"{_name(check)}: {check.in_words}" for check in counts if check.errors]:
            faults = [*wrong, *(run.headline for run in failures if is_real_failure(run))]
            return replace(
                whole, outcome="exception", message=f"{'; '.join(faults)}, at {at}", deliberate=True
            )
        # A check that skipped itself is ignored. Any other unfinished check might have found the bug, so the
        # run cannot count as passed.
        stopped_short = [
            run for run in failures if run.outcome == "broken" or obstacle_in(run) != Obstacle.ENVIRONMENT
        ]
        if stopped_short:
            # This check may have been a fork, but the merged run began in a fresh process.
            return replace(max(stopped_short, key=is_real_failure), forked=False, seconds=whole.seconds)
        if counts:
            return replace(whole, message=f"no errors at {at}")
        reason = deciding[0].runs[-1].headline if deciding else "CHECKS is empty"
        return replace(whole, outcome="skipped", message=reason)

    def checks(self, is_fault: Callable[[Observation], bool]) -> Iterator[Check]:
        """Yields each check's result at the requested sizes.

        A check that failed to finish is `crashed` if `is_fault(run)` is true or only the fixed version
        raised. Otherwise it is `skipped`.
        """
        stock_ran = False
        for one in self.measured:
            if one.check.size not in self.sweep.sizes:
                continue
            if one.check.implementation == "stock":
                stock_ran = not one.failure
            if one.failure is None:
                yield one.counted
            # If the check ran on stock torch, any exception with the fix is the fix's fault.
            elif is_fault(one.failure) or (stock_ran and one.failure.outcome == "exception"):
                yield replace(one.check, crashed=one.failure.headline)
            else:
                yield replace(one.check, skipped=one.failure.headline)


# The generator yields each job and is sent its result, so the same code serves new runs and stored ones.
_Steps = Generator[Job, Observation, Measurements]


def _advance(steps: _Steps, run: Observation) -> tuple[Job | None, Measurements | None]:
    try:
        return steps.send(run), None
    except StopIteration as end:
        return None, end.value


def _name(check: Check) -> str:
    return f"{check.name} ({check.device})"

"""Times a documented bug's fix against unpatched (stock) torch, after all other runs have ended."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import psutil

from repro.model.point import Point
from repro.model.results import Check, RunResult, RunRow
from repro.running.executor import LocalExecutor
from repro.running.job import CheckCall, Job
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.targets.model import Reproducer

# The load per core above which the machine counts as busy. It allows for repro's own recent runs.
_BUSY = 1.5


def with_timings(result: RunResult, target: Reproducer, points: Sequence[Point], runner: Runner) -> RunResult:
    """Adds to the result each check's time with and without the fix, on the newest build that used it."""
    row = next((r for r in reversed(result.results) if r.target == target.name and _to_time(r)), None)
    if row is None:
        return result
    point, job = next(point for point in points if point.id == row.id), runner.job_for(target)
    if psutil.getloadavg()[0] > _BUSY * (psutil.cpu_count() or 1) and isinstance(
        runner.executor, LocalExecutor
    ):
        runner.progress.notice("This machine is busy, so the fix's timing may be far off. Repeat it later.")
    seconds: dict[object, float] = {}
    with runner.progress.task("Timing the fix", total=len(_to_time(row))) as advance:
        for check in _to_time(row):
            runner.budget.attempt(partial(seconds.update, _timed(check, job, point, runner)))
            advance(1)
    checks = tuple(
        replace(check, seconds=seconds.get((check.case, check.implementation))) for check in row.checks or ()
    )
    return replace(
        result, results=tuple(replace(r, checks=checks) if r is row else r for r in result.results)
    )


def _to_time(row: RunRow) -> list[Check]:
    """Returns the checks to time, each at the largest size that it completed with and without the fix."""
    counted = sorted((check for check in row.checks or () if check.total), key=lambda check: check.size)
    stock = {check.case for check in counted if check.implementation == "stock"}
    return list({(c.name, c.device): c for c in counted if c.fixes and c.case in stock}.values())


def _timed(check: Check, job: Job, point: Point, runner: Runner) -> Iterator[tuple[object, float]]:
    call = CheckCall(check.name, check.size, check.device, seed=0, timed=True)
    for run in runner.observe(point, Repeats(replace(job, kind="check", check=call, fixed=True))):
        if run.passed:
            yield from (((check.case, side), float(f"{spent:.4g}")) for side, spent in run.value.items())
        else:
            runner.progress.notice(f"Could not time {check.name}: {run.headline}")

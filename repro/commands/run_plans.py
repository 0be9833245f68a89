"""Builds run plans, which say which runs of a target to make on one build."""

from repro.commands.options import RunOptions
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.sweep import Sweep
from repro.targets.model import Reproducer, Target


def one_run_of(target: Target, job: Job) -> Repeats:
    """Returns the plan for running the target once during a bisection.

    For a reproducer (a file with CHECKS), that means each check at the default size, without the fix.
    """
    if not isinstance(target, Reproducer):
        return Repeats(job)
    size, devices = target.default_size, (job.device or "cpu",)
    return Repeats(
        job, checks=Sweep(job, target.size_name, size, (size,), devices, implementations=("stock",))
    )


def all_runs_of(target: Target, job: Job, options: RunOptions) -> Repeats | Sweep:
    """Returns the plan for all the runs that `repro run` makes of a target on one build."""
    if not isinstance(target, Reproducer):
        return Repeats(job, options.runs or 1, stops_at_hang=True)
    sizes = tuple(options.sizes or [target.default_size])
    devices = (job.device,) if job.device else ("cpu", "cuda")
    return Sweep(job, target.size_name, target.default_size, sizes, devices, options.trials or 1)

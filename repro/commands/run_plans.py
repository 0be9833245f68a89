"""What is done to a target at one point."""

from repro.commands.options import RunOptions
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.sweep import Sweep
from repro.targets.model import Reproducer, Target


def one_run_of(target: Target, job: Job) -> Repeats:
    """For a search. One run of a reproducer is its stock checks at the default size."""
    if not isinstance(target, Reproducer):
        return Repeats(job)
    size, devices = target.default_size, (job.device or "cpu",)
    return Repeats(
        job, checks=Sweep(job, target.size_name, size, (size,), devices, implementations=("stock",))
    )


def all_runs_of(target: Target, job: Job, options: RunOptions) -> Repeats | Sweep:
    """For `run`."""
    if not isinstance(target, Reproducer):
        return Repeats(job, options.runs or 1, stops_at_hang=True)
    sizes = tuple(options.sizes or [target.default_size])
    devices = (job.device,) if job.device else ("cpu", "cuda")
    return Sweep(job, target.size_name, target.default_size, sizes, devices, options.trials or 1)

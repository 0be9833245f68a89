"""Carrying out one of the search's probes on a bench."""

import time
from collections.abc import Iterator
from dataclasses import replace

from repro.bisection.repeats import Probe
from repro.execution.bench import Bench
from repro.execution.job import Job
from repro.observation import Observation
from repro.workflows.trials import ReproducerTrial, play, replay

# About what a fresh process takes to import torch.
IMPORT_SECONDS = 1.0


def carry_out(probe: Probe, subject: Job | ReproducerTrial, bench: Bench) -> Iterator[Observation]:
    shown = 0
    first_ended = None
    for number in range(probe.runs):
        run = _run_once(subject, probe, bench, repeat=number > 0)
        yield run
        shown += bool(probe.bug and probe.bug.shows(run))
        if shown == probe.enough or run.outcome in ("broken", "skipped"):
            return
        first_ended = first_ended or time.monotonic()
        if probe.seconds is not None:
            next_takes = run.seconds + (0 if probe.fork and bench.can_fork else IMPORT_SECONDS)
            if time.monotonic() - first_ended + next_takes > probe.seconds:
                return


def _run_once(subject: Job | ReproducerTrial, probe: Probe, bench: Bench, *, repeat: bool) -> Observation:
    if isinstance(subject, Job):
        return bench.run(replace(subject, seed=probe.seed), fork=repeat and probe.fork)
    runs = list(play(subject, bench))
    findings = replay(subject, runs)
    assert findings is not None
    summary = Observation("passed", seconds=sum(run.seconds for run in runs), runtime=runs[0].runtime)
    if findings.verdict == "good":
        return summary
    return replace(
        summary, outcome="exception" if findings.verdict == "bad" else "skipped", message=findings.detail
    )

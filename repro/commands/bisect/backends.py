"""For a bug in a target that compiles: the first backend of the ladder that shows it, at each boundary."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro.commands.bisect.probing import Probing
from repro.criteria.criterion import Criterion, Standing
from repro.errors import NoAnswerError
from repro.model.findings import Findings, Probe
from repro.running.executor import LocalExecutor
from repro.running.job import Prelude
from repro.running.scratch import scratch_folder
from repro.running.worker.settings import BACKENDS, COMPILES, UNCOMPILED


def first_backends(probing: Probing, criterion: Criterion, findings: Findings) -> dict[int, str]:
    """By the place of each bad side. A rare bug gets none, as one good run says nothing of it."""
    job, sides = probing.one_run.job, findings.judgements
    if not (job.traits.compiles and isinstance(probing.runner.executor, LocalExecutor)):
        return {}
    found: dict[int, str] = {}

    def climb(place: int) -> None:
        with probing.runner.progress.task(f"Climbing the backends on {probing.axis.points[place].label}"):
            if backend := _first_that_shows(probing, criterion, Probe(place, timeout=findings.timeout)):
                found[place] = backend

    bad = {side for edge in findings.edges for side in edge if sides[side].bad_runs == len(sides[side].runs)}
    probing.runner.in_parallel([partial(climb, place) for place in sorted(bad)], probing.width)
    return found


def _first_that_shows(probing: Probing, criterion: Criterion, probe: Probe) -> str | None:
    trial = probing.one_run.for_probe(probe, criterion)
    with scratch_folder() as folder, suppress(NoAnswerError):
        for backend in (UNCOMPILED, *BACKENDS):
            job = replace(trial.job, prelude=Prelude("settings", (str(folder), "backend", backend), folder))
            runs = probing.aside(probing.axis.points[probe.place], replace(trial, job=job))
            if not (folder / COMPILES).exists():
                return None
            judgement = criterion.judge(runs, Standing(probe.place))
            if judgement and judgement.verdict == "bad":
                return backend
    return None

"""Finds the first `torch.compile` backend that shows the bug, on the buggy build of each change."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro.commands.bisect.answer import Answer
from repro.commands.bisect.search import Search
from repro.criteria.criterion import Criterion, Position
from repro.errors import NoAnswerError
from repro.model.findings import Probe
from repro.running.executor import LocalExecutor
from repro.running.job import StartupHook
from repro.running.scratch import scratch_folder
from repro.running.worker.settings import BACKENDS, COMPILES, UNCOMPILED


def first_backends(search: Search, answer: Answer) -> dict[int, str]:
    """Returns {build index: first compile backend that shows the bug} for the bad build of each change.

    A build where the bug is flaky is left out, as one good run would prove nothing there.
    """
    criterion, findings = answer.criterion, answer.findings
    job, sides = search.one_run.job, findings.judgements
    if not (job.traits.compiles and isinstance(search.runner.executor, LocalExecutor)):
        return {}
    found: dict[int, str] = {}

    def try_backends(place: int) -> None:
        with search.runner.progress.task(f"Climbing the backends on {search.points[place].label}"):
            if backend := _first_that_shows(search, criterion, Probe(place, timeout=findings.timeout)):
                found[place] = backend

    bad = {side for edge in findings.edges for side in edge if sides[side].bad_runs == len(sides[side].runs)}
    search.runner.in_parallel([partial(try_backends, place) for place in sorted(bad)], search.width)
    return found


def _first_that_shows(search: Search, criterion: Criterion, probe: Probe) -> str | None:
    run_plan = search.run_plan_for(probe)
    with scratch_folder() as folder, suppress(NoAnswerError):
        for backend in (UNCOMPILED, *BACKENDS):
            job = replace(
                run_plan.job, hook=StartupHook("settings", (str(folder), "backend", backend), folder)
            )
            runs = search.extra_runs(
                search.points[probe.place], replace(run_plan, job=job, reuses_kernels=True)
            )
            if not (folder / COMPILES).exists():
                return None
            judgement = criterion.judge(runs, Position(probe.place))
            if judgement and judgement.verdict == "bad":
                return backend
    return None

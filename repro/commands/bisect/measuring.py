"""The loop for a metric. The search finds where it seems to step, and then each such pair has a duel."""

from collections import defaultdict
from dataclasses import replace

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.measured_answer import measured_result
from repro.commands.bisect.narrating import Narrator
from repro.commands.bisect.probing import Probing
from repro.commands.bisect.searching import question_for
from repro.commands.metrics import measured_run, time_limit
from repro.commands.options import BisectOptions
from repro.criteria.assess import assess
from repro.criteria.measure.criterion import Measured
from repro.criteria.measure.duel import MOST_ROUNDS
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.study import Pair, Study
from repro.criteria.patience import Patience
from repro.model.findings import Probe
from repro.model.observation import Observation
from repro.model.results import BisectResult
from repro.running.runner import Runner
from repro.search.steps import Step, next_step
from repro.targets.model import Target


def search_metric(
    target: Target, metric: Metric, axis: Axis, runner: Runner, options: BisectOptions
) -> BisectResult:
    one_run = measured_run(runner.job_for(target), metric)
    asked = question_for(target, one_run.job, axis, options)
    # The hints only say where to look first, since no one run can be good or bad.
    question = replace(
        asked,
        good=None,
        bad=None,
        runs=None,
        claims=None,
        reported=asked.reported if asked.bad is None else asked.bad,
        worked=asked.worked if asked.good is None else asked.good,
    )
    probing = Probing(axis, runner, one_run)
    rounds: dict[Pair, list[tuple[Observation, Observation]]] = defaultdict(list)
    narrator = Narrator(axis, runner.progress, exhaustive=options.all, is_guessing=True)
    with narrator, runner.progress.task("Measuring"):
        while True:
            history = Patience({place: runs for place, runs in probing.history.items() if runs}).evidence()
            study = Study(
                metric, history, rounds, options.runs or MOST_ROUNDS, options.all, options.rtol, options.atol
            )
            criterion, findings = assess(question, probing.history, Measured(study))
            limit = findings.timeout or time_limit(study, one_run.job)
            narrator.update([known := probing.known(findings)])
            if step := next_step(question, axis.prior, known):
                _run_once(probing, step.probes[0].place, step.probes[0].timeout or limit)
            elif ends := [end for end in study.too_few_runs if end not in probing.unavailable]:
                for end in ends:
                    _run_once(probing, end, limit)
            elif pair := _next_duel(study, probing):
                # The side that goes first changes, in case that helps or hurts.
                runs = {side: _run_once(probing, side, limit) for side in pair[:: (-1) ** len(rounds[pair])]}
                if not probing.unavailable & set(pair):
                    rounds[pair].append((runs[pair[0]][0], runs[pair[1]][0]))
            else:
                break
    answer = Answer(question, axis, criterion, findings, inferred=False)
    result = answer.result(target.name, tuple(probing.problems), probing.cost(), runner.executor.machine())
    return measured_result(result, study, axis, asked.bad)


def _run_once(probing: Probing, place: int, limit: float | None) -> list[Observation]:
    """One at a time, and with nothing fetched meanwhile."""
    probing.take(Step((Probe(place),)), lambda _: replace(probing.one_run, timeout=limit))
    return probing.history[place][-1:]


def _next_duel(study: Study, probing: Probing) -> Pair | None:
    pairs = (pair for pair in (*study.suspects, *study.drifts) if probing.unavailable.isdisjoint(pair))
    return next((pair for pair in pairs if not study.duel(pair).is_over), None)

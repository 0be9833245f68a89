"""The loop for a metric. The search finds where it seems to step, and then each such pair has a duel."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.causes import find_causes
from repro.commands.bisect.measured_answer import measured_result
from repro.commands.bisect.narrating import Narrator
from repro.commands.bisect.probing import Probing
from repro.commands.bisect.searching import question_for
from repro.commands.metrics import measured_run, time_limit
from repro.commands.options import BisectOptions
from repro.criteria.assess import assess
from repro.criteria.measure.criterion import Measured
from repro.criteria.measure.duel import MOST_ROUNDS, SHOWN
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.study import Pair, Study
from repro.criteria.patience import Patience
from repro.model.findings import Probe
from repro.model.observation import Observation
from repro.model.point import Point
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
                narrator.duel(pair, len(rounds.get(pair, ())) + 1, study.duel(pair).most_rounds)
                # The side that goes first changes, in case that helps or hurts.
                runs = {side: _run_once(probing, side, limit) for side in pair[:: (-1) ** len(rounds[pair])]}
                if not probing.unavailable & set(pair):
                    rounds[pair].append((runs[pair[0]][0], runs[pair[1]][0]))
            else:
                break
    steps = replace(findings, edges=tuple(pair for pair in study.suspects if study.duel(pair).differs))
    causes = find_causes(axis, steps, runner, partial(_crosses, study, probing, limit), 1)
    answer = Answer(question, axis, criterion, findings, inferred=False, causes=causes)
    result = answer.result(target.name, tuple(probing.problems), probing.cost(), runner.executor.machine())
    return measured_result(result, study, answer, asked.bad)


def _run_once(probing: Probing, place: int, limit: float | None) -> list[Observation]:
    """One at a time, and with nothing fetched meanwhile."""
    probing.take(Step((Probe(place),)), lambda _: replace(probing.one_run, timeout=limit))
    return probing.history[place][-1:]


def _crosses(
    study: Study, probing: Probing, limit: float | None, point: Point, host: int, donor: int
) -> bool | None:
    """The variant duels with the point that it was made from, until it has clearly moved or clearly not."""
    pair = min(host, donor), max(host, donor)
    step = study.duel(pair).estimate * (1 if host < donor else -1)
    trial = replace(probing.one_run, timeout=limit)
    rounds: list[tuple[Observation, Observation]] = []
    while len(rounds) < 2 * len(study.rounds[pair]):
        runs = [probing.aside(one, trial)[0] for one in (probing.axis.points[host], point)]
        if not all(map(study.metric.read, runs)):
            return None
        rounds.append((runs[0], runs[1]))
        duel = study.duel_of(rounds)
        if abs(duel.estimate - step / 2) > duel.margin(SHOWN):
            return duel.estimate / step > 0.5
    return None


def _next_duel(study: Study, probing: Probing) -> Pair | None:
    steps = sorted(study.suspects, key=study.guessed_size, reverse=True)
    pairs = (pair for pair in (*steps, *study.drifts) if probing.unavailable.isdisjoint(pair))
    return next((pair for pair in pairs if not study.duel(pair).is_over), None)

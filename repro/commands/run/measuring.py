"""One target's metric at every point. The points take turns, for as long as any two are close."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from repro.commands.documents import build_fields, error_text, problem
from repro.commands.metrics import measured_run, shift_of, spread_of, time_limit
from repro.commands.options import RunOptions
from repro.criteria.measure.criterion import statement_of, unmeasured
from repro.criteria.measure.duel import FEWEST_ROUNDS
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.study import Study
from repro.errors import NoAnswerError
from repro.model.observation import Observation, fixes_in
from repro.model.point import Point
from repro.model.results import Problem, RunRow, Verdict
from repro.render.quantities import shift_in_words
from repro.running.runner import Runner
from repro.running.session import CancelledError
from repro.targets.model import Target

MOST_ROUNDS_BY_DEFAULT = 12


def measure(
    target: Target, metric: Metric, points: Sequence[Point], runner: Runner, options: RunOptions
) -> tuple[list[RunRow], list[Problem]]:
    one_run = measured_run(replace(runner.job_for(target), fixed=options.fixed), metric)
    history: dict[int, list[Observation]] = {}
    problems, turns = [], list(range(len(points)))
    most = options.runs or MOST_ROUNDS_BY_DEFAULT
    with runner.progress.task("Measuring"):
        for number in range(most):
            for place in turns[:: -1 if number % 2 else 1]:
                trial = replace(one_run, timeout=time_limit(Study(metric, history), one_run.job))
                try:
                    history[place] = [*history.get(place, ()), *runner.observe(points[place], trial)]
                except CancelledError:
                    raise
                except NoAnswerError as error:
                    problems.append(problem(error, target=target.name, build=points[place].build))
                    history.pop(place, None)
            study = _paired(Study(metric, history, most_rounds=most, every_step=True))
            turns = [place for place in study.readings if not (number and study.was_stopped(place))]
            settled = all(study.duel(pair).is_over for pair in study.rounds) and number + 1 >= FEWEST_ROUNDS
            if settled and not options.runs:
                break
    return [_row(target, study, points, place, options) for place in sorted(history)], problems


def _paired(study: Study) -> Study:
    """Each point's runs with the baseline's of the same round."""
    base = _baseline(study)
    rounds = {
        (base, place): list(zip(study.history[base], study.history[place], strict=False))
        for place in study.readings
        if base is not None and place != base
    }
    return replace(study, rounds=rounds)


def _baseline(study: Study) -> int | None:
    """The cheapest build, or for a printed number the oldest."""
    return min(
        study.samples, key=lambda place: median(study.samples[place]) * study.metric.is_cost, default=None
    )


def _row(target: Target, study: Study, points: Sequence[Point], place: int, options: RunOptions) -> RunRow:
    runs, metric, base = study.history[place], study.metric, _baseline(study)
    row = RunRow(
        **build_fields(points[place], runs),
        target=target.name,
        verdict="good",
        detail="",
        criterion=statement_of(metric),
        runs=len(runs),
        bad_runs=0,
        fixed=options.fixed,
        fixes=fixes_in(runs),
        output=runs[0].stdout.rstrip("\n"),
    )
    if base is None or place not in study.readings:
        judgement = unmeasured(metric, runs)
        error = None if judgement.example.passed else error_text(judgement.example)
        return replace(row, verdict="untestable", detail=judgement.detail, error=error)
    row = replace(row, metric=spread_of(metric, study.readings[place]))
    if study.was_stopped(place):
        return replace(row, verdict="bad", bad_runs=len(runs), detail=runs[0].headline or "not finite")
    if place == base:
        alone = "measured, with nothing to compare" if len(study.readings) == 1 else None
        return replace(row, detail=alone or ("the best" if metric.is_cost else "the oldest"))
    duel, label = study.duel((base, place)), points[base].label
    if duel.differs:
        shift = shift_in_words(shift_of(study, study.rounds[base, place]), sides=False)
        verdict: Verdict = "bad" if metric.is_cost else "different"
        return replace(
            row, verdict=verdict, bad_runs=len(runs) * metric.is_cost, detail=f"against {label}, {shift}"
        )
    hidden = f"not told from {label}, but the noise could hide a change: raise --runs"
    return replace(row, detail=f"level with {label}" if duel.is_level else hidden)

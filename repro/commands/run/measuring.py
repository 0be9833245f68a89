"""`repro run --metric`: measures a target on each build in turn, until it is clear which builds differ."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from repro.commands.criterion import MeasuredClaim
from repro.commands.documents import build_fields, error_text, problem
from repro.commands.loop import RunRequest, RunRequester, run_until_done
from repro.commands.metrics import measured_run, shift_of, spread_of, time_limit
from repro.commands.options import RunOptions
from repro.commands.run.keeping import kept
from repro.criteria.measure.criterion import statement_of, unmeasured
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.paired import FEWEST_ROUNDS
from repro.criteria.measure.study import Study
from repro.errors import NoAnswerError
from repro.model.observation import fixes_in
from repro.model.point import Point
from repro.model.results import Problem, RunRow, Verdict
from repro.render.quantities import shift_in_words
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.targets.model import Target

MOST_ROUNDS_BY_DEFAULT = 12


def measure(
    target: Target,
    metric: Metric,
    claim: MeasuredClaim | None,
    points: Sequence[Point],
    runner: Runner,
    options: RunOptions,
    keep_as: str,
) -> tuple[list[RunRow], list[Problem]]:
    job = kept(runner.job_for(target), options, keep_as)
    turns = _MeasuringRounds(points, runner, measured_run(job, metric), metric, options)
    with runner.progress.task("Measuring"):
        is_whole = runner.budget.attempt(partial(run_until_done, [turns], runner, width=1))
    study = turns.study()
    # "No difference" is a verdict only once enough rounds have been run.
    undecided = [] if is_whole else [pair[1] for pair in study.rounds if not study.comparison(pair).is_over]
    for place in [] if is_whole else [*undecided, *(turns.history.keys() - study.history.keys())]:
        turns.failures.setdefault(place, NoAnswerError(f"it has too few runs, as {runner.budget.stopped}"))
    rows = [_row(target, study, points, place, options) for place in study.history if place not in undecided]
    claims = claim.outcomes(is_seen=any(row.verdict == "bad" for row in rows)) if claim else None
    failures = sorted(turns.failures.items())
    return (
        [replace(row, claims=claims) for row in rows],
        [problem(error, target=target.name, build=points[place].build) for place, error in failures],
    )


class _MeasuringRounds(RunRequester):
    def __init__(
        self, points: Sequence[Point], runner: Runner, one_run: Repeats, metric: Metric, options: RunOptions
    ) -> None:
        super().__init__(points, runner)
        self._one_run, self._metric, self._options = one_run, metric, options
        self._most_rounds, self._rounds = options.runs or MOST_ROUNDS_BY_DEFAULT, 0

    def study(self) -> Study:
        history = {place: runs for place, runs in self.history.items() if runs and place not in self.failures}
        rtol, atol = self._options.rtol, self._options.atol
        return _paired(Study(self._metric, history, {}, self._most_rounds, True, rtol, atol))

    def requests(self) -> Sequence[RunRequest]:
        study, rounds_done = self.study(), self._rounds
        is_settled = rounds_done >= FEWEST_ROUNDS and all(
            study.comparison(pair).is_over for pair in study.rounds
        )
        if rounds_done == self._most_rounds or (is_settled and not self._options.runs):
            return []
        self._rounds += 1
        # A run that hits the time limit is slow, so a build whose runs all do gets only two.
        going = [place for place in study.readings if rounds_done < 2 or not study.was_stopped(place)]
        turns = going if rounds_done else list(self.history)
        return [RunRequest(place, self._one_run) for place in turns[:: -1 if rounds_done % 2 else 1]]

    def execute(self, request: RunRequest) -> None:
        limit = time_limit(self.study(), self._one_run.job)
        super().execute(replace(request, run_plan=replace(self._one_run, timeout=limit)))


def _paired(study: Study) -> Study:
    """Returns a copy of `study` whose `rounds` pair each build's nth run with the baseline's nth run."""
    base = _baseline(study)
    rounds = {
        (base, place): list(zip(study.history[base], study.history[place], strict=False))
        for place in study.readings
        if base is not None and place != base
    }
    return replace(study, rounds=rounds)


def _baseline(study: Study) -> int | None:
    """Returns the index of the build that the others are compared with.

    For time or memory, that is the best build. For a printed number, it is the oldest with a finite value.
    """
    if study.metric.is_cost:
        return min(study.samples, key=lambda place: median(study.samples[place]), default=None)
    return min(study.samples, key=study.was_stopped, default=None)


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
    comparison, label = study.comparison((base, place)), points[base].label
    if comparison.differs:
        shift = shift_in_words(shift_of(study, study.rounds[base, place]), sides=False)
        verdict: Verdict = "bad" if metric.is_cost else "different"
        return replace(
            row, verdict=verdict, bad_runs=len(runs) * metric.is_cost, detail=f"against {label}, {shift}"
        )
    if comparison.is_level:
        return replace(row, detail=f"level with {label}")
    return replace(row, verdict="untestable", detail=f"noise could hide a change from {label}: raise --runs")

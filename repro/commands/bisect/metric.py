"""Bisects by a measured number, such as time or memory.

It finds neighbouring releases between which the number seems to change, and confirms that by running the two
in turns.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.metric_answer import MetricAnswer
from repro.commands.bisect.search import Search, question_for
from repro.commands.criterion import MeasuredClaim
from repro.commands.metrics import measured_run, time_limit
from repro.commands.options import BisectOptions
from repro.criteria.assess import assess
from repro.criteria.measure.criterion import MetricCriterion
from repro.criteria.measure.metric import Metric
from repro.criteria.measure.paired import MOST_ROUNDS, SHOWN
from repro.criteria.measure.study import Pair, Study
from repro.criteria.timeouts import Timeouts
from repro.errors import NoAnswerError
from repro.model.findings import Probe
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.question import Question
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.search.steps import Step, next_step
from repro.targets.model import Target


class MetricSearch(Search):
    is_guessing = True
    rounds_of_proof = 2  # Fewer suffice, as each round already repeats its measurement to rule out luck.
    acts_like = "measure nearer to"

    def __init__(
        self,
        target: Target,
        metric: Metric,
        claim: MeasuredClaim | None,
        axis: Axis,
        runner: Runner,
        options: BisectOptions,
    ) -> None:
        one_run = measured_run(runner.job_for(target), metric)
        named = question_for(target, one_run.job, axis, options)
        # No one run is good or bad, so --good and --bad only say where to look first.
        question = Question(
            named.labels,
            named.traits,
            named.noun,
            reported=named.reported if named.bad is None else named.bad,
            worked=named.worked if named.good is None else named.good,
            exhaustive=options.all,
        )
        super().__init__(target, question, axis, runner, one_run)
        self._claim, self._named_bad = claim, named.bad
        self._rounds: dict[Pair, list[tuple[Observation, Observation]]] = defaultdict(list)
        self._comparing: Pair | None = None
        self._limit: float | None = None
        most_rounds = options.runs or MOST_ROUNDS
        self._study = Study(metric, {}, self._rounds, most_rounds, options.all, options.rtol, options.atol)

    def next_step(self) -> Step:
        if (pair := self._comparing) and self.unavailable.isdisjoint(pair):
            self._rounds[pair].append((self.history[pair[0]][-1], self.history[pair[1]][-1]))
        self._comparing = None
        history = Timeouts({place: runs for place, runs in self.history.items() if runs}).evidence()
        study = self._study = replace(self._study, history=history)
        criterion, findings = assess(self.question, self.history, MetricCriterion(study))
        steps = replace(
            findings, edges=tuple(pair for pair in study.suspects if study.comparison(pair).differs)
        )
        self.answers = [
            MetricAnswer(
                self.question,
                self.axis,
                criterion,
                steps,
                inferred=False,
                study=study,
                named_bad=self._named_bad,
                claim=self._claim,
            )
        ]
        self._limit = findings.timeout or time_limit(study, self.one_run.job)
        self.search_progress.update([known := self.known(findings)])
        if step := next_step(self.question, self.axis.prior, known):
            return Step(step.probes[:1])
        if ends := [end for end in study.too_few_runs if end not in self.unavailable]:
            return Step(tuple(map(Probe, ends)))
        return self._next_round()

    def judge_what_ran(self) -> None:
        self._comparing = None  # Drop the unfinished round, in which only one build may have run.
        self.next_step()

    def run_plan_for(self, probe: Probe) -> Repeats:
        """Returns the plan for one measured run, however many runs the probe asks for."""
        return replace(self.one_run, timeout=probe.timeout or self._limit)

    def acts_like_other(self, answer: Answer, point: Point, base: int, other: int) -> bool | None:
        """Returns whether the metric on `point` is nearer to that of build `other` than of build `base`.

        `base` and `other` index the builds around a change, and `point` is `base` with other packages or
        another Python. Returns None if the measurements are unclear.
        """
        moved = self._share_moved(point, base, other)
        return None if moved is None else moved > 0.5

    def _share_moved(self, point: Point, base: int, other: int) -> float | None:
        """Returns the metric on the altered build `point`, scaled so that build `base` is 0 and `other` is 1.

        `point` and `base` are run alternately until that value is clearly over or under 0.5. Returns None if
        it stays unclear, or if a run gives no measurement.
        """
        study, pair = self._study, (min(base, other), max(base, other))
        step = study.comparison(pair).estimate * (1 if base < other else -1)
        rounds: list[Sequence[Observation]] = []
        while len(rounds) < 2 * len(study.rounds[pair]):
            runs = [
                self.extra_runs(one, self.run_plan_for(Probe(base)))[0] for one in (self.points[base], point)
            ]
            if not all(map(study.metric.read, runs)):
                return None
            rounds.append(runs)
            comparison = study.comparison_of([(usual, variant) for usual, variant in rounds])
            if abs(comparison.estimate - step / 2) > comparison.margin(SHOWN):
                return comparison.estimate / step
        return None

    def side_of(self, answer: Answer, point: Point, base: int, other: int) -> int | None:
        moved = self._share_moved(point, base, other)
        # An altered build that moves more than twice as far as the change did is like neither build.
        return None if moved is None or moved > 2 else other if moved > 0.5 else base

    def acts_like_base(self, answer: Answer, point: Point, base: int, other: int) -> bool:
        if (has_switched := self.acts_like_other(answer, point, base, other)) is None:
            raise NoAnswerError(f"the whole wheel of {point.label} gave no clear measurement")
        return not has_switched

    def _next_round(self) -> Step:
        study = self._study
        steps = sorted(study.suspects, key=study.guessed_size, reverse=True)
        for pair in (*steps, *study.drifts):
            if self.unavailable.isdisjoint(pair) and not study.comparison(pair).is_over:
                self._comparing, rounds_done = pair, len(self._rounds.get(pair, ()))
                self.search_progress.comparison(pair, rounds_done + 1, study.comparison(pair).most_rounds)
                # The two builds take turns to go first, in case the order affects the measurement.
                return Step(tuple(map(Probe, pair[:: (-1) ** rounds_done])))
        return Step()

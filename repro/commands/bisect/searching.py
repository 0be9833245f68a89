"""The loop: judge what has been seen, ask the search what to run, and run it."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer, with_confirmation
from repro.commands.criterion import given_criterion
from repro.commands.documents import problem
from repro.commands.options import BisectOptions
from repro.criteria.asking import UsersVerdicts
from repro.criteria.assess import assess
from repro.criteria.criterion import Criterion, Standing
from repro.criteria.patience import Patience
from repro.errors import NoAnswerError, UsageError
from repro.model.findings import Findings, Probe
from repro.model.observation import History, Observation
from repro.model.point import Point
from repro.model.question import Ask, Question
from repro.model.results import BisectResult, Cost, Problem
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.session import CancelledError
from repro.running.sweep import Sweep
from repro.search.chance import Chance
from repro.search.prior import Known
from repro.search.steps import Step, next_step
from repro.targets.model import Reproducer, Target

# After this many failed installs in a row the network is taken to be down, and only cached builds are used.
INSTALL_FAILURES_IN_A_ROW = 3


def search(
    target: Target, axis: Axis, runner: Runner, options: BisectOptions, criterion: Criterion | None = None
) -> BisectResult:
    """Without a criterion, the options and then the runs say what the bug is."""
    job = runner.job_for(target)
    question = _question(target, job, axis, options)
    ask = options.ask if callable(options.ask) else None
    searching = _Searching(question, axis, runner, _one_run(target, job), ask)
    given = criterion or (UsersVerdicts() if ask else given_criterion(target, options))
    with runner.progress.task("Searching"):
        criterion, findings = searching.until_done(given)

    answer = Answer(question, axis, criterion, findings, inferred=given is None)
    result = answer.result(
        target.name, tuple(searching.problems), searching.cost(), runner.executor.machine()
    )
    if options.confirm_full and result.changes:
        try:
            with runner.progress.task("Repeating on whole wheels"):
                result = with_confirmation(result, searching.disagreeing_whole_wheels(criterion, findings))
        except NoAnswerError as error:
            result = replace(result, notes=(*result.notes, f"Not confirmed on whole wheels: {error}"))
    return replace(result, cost=searching.cost())


def _question(target: Target, job: Job, axis: Axis, options: BisectOptions) -> Question:
    def place(flag: str, text: str | None) -> int | None:
        point = axis.find(text) if text else None
        if point and point not in axis.points:
            searched = f"{axis.points[0].label} to {axis.points[-1].label}"
            raise UsageError(
                f"{flag} {point.label} is outside the range searched, {searched}. Widen --from or --to."
            )
        return axis.points.index(point) if point else None

    good, bad = place("--good", options.good), place("--bad", options.bad)
    labels = tuple(point.label for point in axis.points)
    if good is not None and good == bad:
        raise UsageError(f"--good and --bad are both {labels[good]}. Name two different builds, or just one.")
    if options.match is not None and job.traits.counts_errors:
        raise UsageError(
            "--match is for scripts, as a reproducer's checks say what the bug is. Leave it out."
        )
    if options.ask and job.traits.counts_errors:
        raise UsageError("--ask is for scripts, as a reproducer's checks say what the bug is. Leave it out.")
    # Repeats of a script that prints something new each time would each be a question.
    runs = options.runs or (1 if options.ask else None)
    reported, worked = (
        axis.points.index(one) if one in axis.points else None for one in (axis.reported, axis.worked)
    )
    return Question(
        labels,
        job.traits,
        axis.noun,
        good,
        bad,
        reported,
        worked,
        runs,
        options.all,
        claims=target.claims,
    )


def _one_run(target: Target, job: Job) -> Repeats:
    if not isinstance(target, Reproducer):
        return Repeats(job)
    size, devices = target.default_size, (job.device or "cpu",)
    return Repeats(
        job, checks=Sweep(job, target.size_name, size, (size,), devices, implementations=("stock",))
    )


class _Searching:
    def __init__(
        self, question: Question, axis: Axis, runner: Runner, one_run: Repeats, ask: Ask | None
    ) -> None:
        self.ask = ask
        self.question, self.axis, self.runner, self.one_run = question, axis, runner, one_run
        self.width = 1 if axis.one_at_a_time else runner.width_for([one_run.job])
        self.history: dict[int, list[Observation]] = {place: [] for place in range(len(axis.points))}
        recalled = (runner.recall(point, one_run) for point in axis.points)
        # Runs that the search has not asked for yet. It would take another path if it saw them early.
        self.held = {place: runs for place, runs in enumerate(recalled) if runs}
        self.recalled = set(self.held)
        if axis.prior.follows_cache:
            self._reveal(self.recalled)
        runner.say_what_was_reused()
        self.unavailable: set[int] = set()
        self.prefetched: set[int] = set()
        self.problems: list[Problem] = []
        self.failures_in_a_row = self.whole_runs = 0
        self.started, self.spent_before = time.monotonic(), runner.executor.spent()

    def until_done(self, given: Criterion | None) -> tuple[Criterion, Findings]:
        announced = False
        while True:
            given = given and self._consulting(given, Patience(self.history).evidence())
            criterion, findings = assess(self.question, self.history, given, self._is_surveyed)
            costs = [self.runner.executor.install_cost(point.build) for point in self.axis.points]
            known = Known(findings, self.unavailable, costs.__getitem__)
            step = next_step(self.question, self.axis.prior, known, self.width)
            if step:
                announced = announced or self._announce_newest(findings)
                self._take(step, partial(self.one_run.for_probe, criterion=criterion), costs)
            elif findings.edges or not self._reveal(self.recalled):
                # "No change" is not said while an earlier command's runs may show one.
                return criterion, findings

    def disagreeing_whole_wheels(self, criterion: Criterion, findings: Findings) -> list[str]:
        """Repeat each side of each change that ran slim."""
        disagreeing, flaky = [], Chance(self.question, findings).flaky
        for place in sorted({side for edge in findings.edges for side in edge}):
            slim, point = findings.judgements[place], replace(self.axis.points[place], whole=True)
            if slim.example.runtime.slim:
                patience = 5 * len(slim.runs) if slim.verdict == "bad" else len(slim.runs)
                probe = Probe(place, patience if flaky else 1, enough=1, timeout=findings.timeout)
                trial = self.one_run.for_probe(probe, criterion)
                runs = list(self.runner.observe(point, trial))
                self.whole_runs += len(runs)
                criterion = self._consulting(criterion, {place: runs})
                whole = criterion.judge(runs, Standing(place))
                if whole is None or (whole.verdict, whole.output) != (slim.verdict, slim.output):
                    disagreeing.append(point.label)
        return disagreeing

    def cost(self) -> Cost:
        installs, downloaded = self.runner.executor.spent()
        made = sum(map(len, [*self.history.values(), *self.held.values()])) - self.runner.reused
        return Cost(
            installs=installs - self.spent_before[0],
            runs=made + self.whole_runs,
            downloaded_bytes=downloaded - self.spent_before[1],
            seconds=round(time.monotonic() - self.started, 1),
        )

    def _consulting(self, criterion: Criterion, history: History) -> Criterion:
        """Only between steps, so that every question comes from this thread. The newest comes first."""
        for place in sorted(history, reverse=True):
            if self.ask and isinstance(criterion, UsersVerdicts):
                criterion = criterion.after_asking(self.ask, self.question.labels[place], history[place])
        return criterion

    def _is_surveyed(self, findings: Findings) -> bool:
        return self.axis.prior.is_exhausted(Known(findings, self.unavailable))

    def _take(self, step: Step, trial_for: Callable[[Probe], Repeats], costs: Sequence[float]) -> None:
        revealed = self._reveal(probe.place for probe in step.probes)
        now = [probe for probe in step.probes if probe.place not in revealed]
        if not now:
            return
        self._prefetch(step, costs)
        tasks = [partial(self._probe, probe.place, trial_for(probe), costs) for probe in now]
        ahead = [probe for probe in step.ahead if probe.place not in self.held]
        tasks += [partial(self._run_ahead, probe.place, trial_for(probe)) for probe in ahead]
        self.runner.in_parallel(tasks, self.width)

    def _reveal(self, places: Iterable[int]) -> set[int]:
        revealed = self.held.keys() & places
        for place in revealed:
            self.history[place] += self.held.pop(place)
        return revealed

    def _run_ahead(self, place: int, trial: Repeats) -> None:
        """A failure is left for when the point is really needed."""
        point = self.axis.points[place]
        with suppress(NoAnswerError), self.runner.progress.task(f"Running on {point.label}"):
            self.held[place] = list(self.runner.observe(point, trial))

    def _probe(self, place: int, trial: Repeats, costs: Sequence[float]) -> None:
        point = self.axis.points[place]
        if place in self.unavailable:
            return
        try:
            with self.runner.progress.task(f"Running on {point.label}"):
                for run in self.runner.observe(point, trial):
                    self.history[place].append(run)
        except CancelledError:
            raise
        except NoAnswerError as error:
            self._do_without(place, point, error, costs)
        else:
            self.failures_in_a_row = 0 if costs[place] else self.failures_in_a_row

    def _do_without(self, place: int, point: Point, error: NoAnswerError, costs: Sequence[float]) -> None:
        self.problems.append(problem(error, build=point.build))
        self.unavailable.add(place)
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= INSTALL_FAILURES_IN_A_ROW:
            self.unavailable.update(
                other
                for other, cost in enumerate(costs)
                if cost and not self.history[other] and other not in self.held
            )

    def _prefetch(self, step: Step, costs: Sequence[float]) -> None:
        """Fetch likely next builds while these run, but never gamble on a dearer one."""
        usual = min(filter(None, costs), default=0)
        for place in set(step.likely_next) - self.prefetched:
            if self.width > 1 and place not in self.held and 0 < costs[place] <= 2 * usual:
                self.prefetched.add(place)
                self.runner.prefetch(self.axis.points[place], self.one_run.job)

    def _announce_newest(self, findings: Findings) -> bool:
        if judgement := findings.judgements.get(self.question.newest):
            self.runner.progress.notice(f"On the newest, {self.question.labels[-1]}: {judgement.detail}")
        return judgement is not None

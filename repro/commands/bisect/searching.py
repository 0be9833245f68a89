"""The loop: judge what has been seen, ask the search what to run, and run it."""

from dataclasses import replace
from functools import partial

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer, with_confirmation
from repro.commands.bisect.backends import first_backends
from repro.commands.bisect.causes import find_causes, side_taken
from repro.commands.bisect.narrating import Narrator
from repro.commands.bisect.probing import Probing
from repro.commands.comparing import comparing
from repro.commands.criterion import given_criterion
from repro.commands.options import BisectOptions
from repro.criteria.asking import UsersVerdicts
from repro.criteria.assess import assess
from repro.criteria.criterion import Criterion, Standing
from repro.criteria.patience import Patience
from repro.errors import NoAnswerError, UsageError
from repro.model.findings import Findings, Probe
from repro.model.observation import History
from repro.model.point import Point
from repro.model.question import Ask, Question
from repro.model.results import BisectResult
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.search.chance import Chance
from repro.search.prior import Known
from repro.search.steps import next_step
from repro.targets.model import Reproducer, Target


def search(
    target: Target, axis: Axis, runner: Runner, options: BisectOptions, criterion: Criterion | None = None
) -> BisectResult:
    """Without a criterion, the options and then the runs say what the bug is."""
    with comparing(runner.job_for(target), options) as (job, closeness):
        question = replace(question_for(target, job, axis, options), closeness=closeness)
        # The user has said that the files matter, whatever the target also checks or its author claims.
        if options.compare:
            question = replace(question, traits=replace(question.traits, asserts=False), claims=None)
        return _search(target, job, question, axis, runner, options, criterion)


def _search(
    target: Target,
    job: Job,
    question: Question,
    axis: Axis,
    runner: Runner,
    options: BisectOptions,
    criterion: Criterion | None,
) -> BisectResult:
    ask = options.ask if callable(options.ask) else None
    searching = _Searching(question, axis, runner, one_run_of(target, job), ask)
    given = criterion or (UsersVerdicts() if ask else given_criterion(target, options))
    with (
        Narrator(axis, runner.progress, exhaustive=options.all) as narrator,
        runner.progress.task("Searching"),
    ):
        criterion, findings = searching.until_done(given, narrator)

    # Each test of a cause would be one more question for the user.
    crosses = (lambda *_: None) if ask else partial(searching.crosses, criterion, findings)
    causes = find_causes(axis, findings, runner, crosses, searching.width)
    backends = {} if ask else first_backends(searching, criterion, findings)
    answer = Answer(question, axis, criterion, findings, given is None, causes, backends)
    result = answer.result(
        target.name, tuple(searching.problems), searching.cost(), runner.executor.machine()
    )
    if options.compare and findings.having("good") and not any(run.files for run in findings.runs()):
        why = f"No answer: no run wrote a file that matches {' or '.join(options.compare)}. Check the path."
        return replace(
            result, status="inconclusive", changes=(), summary=why, notes=(result.summary, *result.notes)
        )
    if options.confirm_full and result.changes:
        try:
            with runner.progress.task("Repeating on whole wheels"):
                result = with_confirmation(result, searching.disagreeing_whole_wheels(criterion, findings))
        except NoAnswerError as error:
            result = replace(result, notes=(*result.notes, f"Not confirmed on whole wheels: {error}"))
    return replace(result, cost=searching.cost())


def question_for(target: Target, job: Job, axis: Axis, options: BisectOptions) -> Question:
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


def one_run_of(target: Target, job: Job) -> Repeats:
    if not isinstance(target, Reproducer):
        return Repeats(job)
    size, devices = target.default_size, (job.device or "cpu",)
    return Repeats(
        job, checks=Sweep(job, target.size_name, size, (size,), devices, implementations=("stock",))
    )


class _Searching(Probing):
    def __init__(
        self, question: Question, axis: Axis, runner: Runner, one_run: Repeats, ask: Ask | None
    ) -> None:
        super().__init__(axis, runner, one_run)
        self.question, self.ask = question, ask

    def until_done(self, given: Criterion | None, narrator: Narrator) -> tuple[Criterion, Findings]:
        announced = False
        while True:
            given = given and self._consulting(given, Patience(self.history).evidence())
            criterion, findings = assess(self.question, self.history, given, self._is_surveyed)
            narrator.update([known := self.known(findings)])
            step = next_step(self.question, self.axis.prior, known, self.width)
            if step:
                announced = announced or self._announce_newest(findings)
                self.take(step, partial(self.one_run.for_probe, criterion=criterion))
            elif findings.edges or not self.reveal(self.recalled):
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
                runs = self.aside(point, trial)
                criterion = self._consulting(criterion, {place: runs})
                whole = criterion.judge(runs, Standing(place))
                if whole is None or (whole.verdict, whole.output) != (slim.verdict, slim.output):
                    disagreeing.append(point.label)
        return disagreeing

    def crosses(
        self, criterion: Criterion, findings: Findings, point: Point, host: int, donor: int
    ) -> bool | None:
        sides = findings.judgements[host], findings.judgements[donor]
        # A rare bug must be looked for as long as it was on the good side.
        count = max(len(side.runs) for side in sides) if Chance(self.question, findings).flaky else 1
        trial = self.one_run.for_probe(Probe(host, count, enough=1, timeout=findings.timeout), criterion)
        return side_taken(criterion, Standing(host), lambda: self.aside(point, trial), *sides)

    def _consulting(self, criterion: Criterion, history: History) -> Criterion:
        """Only between steps, so that every question comes from this thread. The newest comes first."""
        for place in sorted(history, reverse=True):
            if self.ask and isinstance(criterion, UsersVerdicts):
                criterion = criterion.after_asking(self.ask, self.question.labels[place], history[place])
        return criterion

    def _is_surveyed(self, findings: Findings) -> bool:
        return self.axis.prior.is_exhausted(Known(findings, self.unavailable))

    def _announce_newest(self, findings: Findings) -> bool:
        if judgement := findings.judgements.get(self.question.newest):
            self.runner.progress.notice(f"On the newest, {self.question.labels[-1]}: {judgement.detail}")
        return judgement is not None

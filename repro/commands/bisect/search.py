"""The base class of bisections, whether they judge a script, each test of a suite, or a metric."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer, WholeWheels
from repro.commands.bisect.causes import Boundary, find_causes
from repro.commands.bisect.progress import SearchProgress
from repro.commands.documents import problem
from repro.commands.loop import RunRequest, RunRequester, run_until_done
from repro.commands.options import BisectOptions
from repro.errors import NoAnswerError, UsageError
from repro.model.findings import Findings, Probe
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import BisectResult, Cost, Problem
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.search.prior import Known
from repro.search.steps import Step
from repro.targets.model import Target

# After this many failed installs in a row the network is taken to be down, and only cached builds are used.
INSTALL_FAILURES_IN_A_ROW = 3


class Search(RunRequester):
    """One bisection: it runs builds until the changes are located, and then checks what caused each."""

    is_guessing = False
    """Whether a change seen during the search is only a guess until the end, as with noisy timings."""
    rounds_of_proof = 5
    """To prove a commit, the number of rounds in which its patch must flip the verdict.

    The unpatched build must keep its verdict. Whatever a bug's rate, luck does both in at most one round of
    four.
    """
    acts_like = "act as on"
    """The words that describe what `side_of` found, as in "makes the target act as on 2.1.0"."""

    def __init__(
        self, target: Target, question: Question, axis: Axis, runner: Runner, one_run: Repeats
    ) -> None:
        super().__init__(axis.points, runner)
        self.target, self.question, self.axis, self.one_run = target, question, axis, one_run
        self.width = 1 if axis.one_at_a_time else runner.width_for([one_run.job])
        self.search_progress = SearchProgress(
            axis, runner.progress, exhaustive=question.exhaustive, is_guessing=self.is_guessing
        )
        self.answers: list[Answer] = []
        """The answers as of the last step. A suite has one for each group of tests."""
        recalled = (runner.recall(point, one_run) for point in axis.points)
        # Stored runs of earlier commands, and runs made in advance, by build index. They are withheld until
        # the search asks for that build, as seeing them early would change its path.
        self._held = {place: runs for place, runs in enumerate(recalled) if runs}
        self.recalled = set(self._held)
        if axis.prior.follows_cache:
            self.use_held_runs(self.recalled)
        runner.say_what_was_reused()
        self.unavailable: set[int] = set()
        self._ahead: set[int] = set()
        self._prefetched: set[int] = set()
        self._costs_at_step: Sequence[float] = ()
        self._failures_in_a_row = 0
        self._extra_run_counts: list[int] = []
        self._started, self._spent_before = time.monotonic(), runner.executor.spent()

    @abstractmethod
    def next_step(self) -> Step:
        """Judges the runs so far, updates `answers`, and returns what to run next."""

    @abstractmethod
    def run_plan_for(self, probe: Probe) -> Repeats: ...

    @abstractmethod
    def acts_like_other(self, answer: Answer, point: Point, base: int, other: int) -> bool | None:
        """Runs `point`, a copy of build `base` with something altered, such as its packages.

        Returns True if it acts like `other`, the build across the change, False if like `base`, or else None.
        """

    @abstractmethod
    def side_of(self, answer: Answer, point: Point, base: int, other: int) -> int | None:
        """Runs `point`, a patched copy of build `base`, to see whether it now behaves as build `other` does.

        Returns the index of the build that it behaves like, `base` or `other`, or None if neither.
        """

    def result(self, *, on_whole_wheels: bool = False) -> BisectResult:
        budget = self.runner.budget
        with self.search_progress, self.runner.progress.task("Searching"):
            is_settled = budget.attempt(partial(run_until_done, [self], self.runner, self.width))
        if not is_settled:
            self.judge_what_ran()
            if not any(one.findings.judgements for one in self.answers):
                budget.give_up()
        answers = [replace(one, problems=self._problems(), stopped=budget.stopped) for one in self.answers]

        def check() -> None:
            for place, answer in enumerate(answers):
                answer = answers[place] = self.with_causes(answer)
                if on_whole_wheels:
                    answers[place] = replace(answer, whole_wheels=self._on_whole_wheels(answer))

        if is_settled and not budget.attempt(check):
            answers = [replace(one, unchecked=budget.stopped) for one in answers]
        return self.result_from(answers, self._cost())

    def judge_what_ran(self) -> None:
        """Updates `answers` from all runs made, after a stop that may have come in the middle of a step."""
        self.use_held_runs(list(self._held))
        self.next_step()

    def result_from(self, answers: Sequence[Answer], cost: Cost) -> BisectResult:
        return answers[0].result(self.target.name, cost, self.runner.executor.machine())

    # Checking an answer

    def can_test_causes(self, answer: Answer) -> bool:
        return True

    def with_causes(self, answer: Answer) -> Answer:
        findings = answer.findings
        if self.can_test_causes(answer):
            causes = find_causes(
                self.axis, findings, self.runner, partial(self.acts_like_other, answer), self.width
            )
        else:
            causes = {edge: Boundary(self.axis, findings, edge).untried() for edge in findings.edges}
        return replace(answer, causes=causes)

    def acts_like_base(self, answer: Answer, point: Point, base: int, other: int) -> bool:
        return self.acts_like_other(answer, point, base, other) is False

    def extra_runs(self, point: Point, run_plan: Repeats) -> list[Observation]:
        """Makes runs that double-check the answer. They add to its cost, but do not steer the search."""
        runs = list(self.runner.observe(point, run_plan))
        self._extra_run_counts.append(len(runs))
        return runs

    def with_cost_so_far(self, result: BisectResult) -> BisectResult:
        return replace(result, cost=self._cost())

    def _on_whole_wheels(self, answer: Answer) -> WholeWheels | None:
        """Checks that installing only torch's CPU part (a slim build) did not affect the answer.

        Each slim build next to a change is installed from its full wheel and run again. The result names the
        builds that then behave differently.
        """
        findings = answer.findings
        if not (answer.changes and findings.edges):
            return None
        across = {base: other for edge in findings.edges for base, other in (edge, edge[::-1])}
        try:
            with self.runner.progress.task("Repeating on whole wheels"):
                unlike = [
                    self.points[base].label
                    for base, other in sorted(across.items())
                    if findings.judgements[base].example.runtime.slim
                    and not self.acts_like_base(answer, replace(self.points[base], whole=True), base, other)
                ]
        except NoAnswerError as error:
            return WholeWheels(problem=str(error))
        return WholeWheels(tuple(unlike))

    # Carrying out steps

    def known(self, findings: Findings) -> Known:
        return Known(findings, self.unavailable, self._costs().__getitem__)

    def use_held_runs(self, places: Iterable[int]) -> set[int]:
        used = self._held.keys() & places
        for place in used:
            self.history[place] += self._held.pop(place)
        return used

    def requests(self) -> Sequence[RunRequest]:
        while step := self.next_step():
            used = self.use_held_runs(probe.place for probe in step.probes)
            if now := [probe for probe in step.probes if probe.place not in used]:
                ahead = [probe for probe in step.ahead if probe.place not in self._held]
                self._ahead, self._costs_at_step = {probe.place for probe in ahead}, self._costs()
                self._prefetch(step.likely_next)
                return [RunRequest(probe.place, self.run_plan_for(probe)) for probe in (*now, *ahead)]
        return []

    def execute(self, request: RunRequest) -> None:
        place, point = request.place, self.points[request.place]
        if place in self.unavailable:
            return
        with self.runner.progress.task(f"Running on {point.label}"):
            if place in self._ahead:
                self._held[place] = list(self.runner.observe(point, request.run_plan))
                return
            super().execute(request)
        if self._costs_at_step[place]:
            self._failures_in_a_row = 0

    def give_up(self, request: RunRequest, error: Exception) -> None:
        if request.place in self._ahead and isinstance(error, NoAnswerError):
            return  # It will fail again if the search ever needs that build.
        super().give_up(request, error)
        self.unavailable.add(request.place)
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= INSTALL_FAILURES_IN_A_ROW:
            self.unavailable.update(
                other
                for other, cost in enumerate(self._costs_at_step)
                if cost and not self.history[other] and other not in self._held
            )

    def _prefetch(self, places: Iterable[int]) -> None:
        """Starts downloading the builds at `places`, which are likely to run next.

        A build is skipped if it costs more than twice as much to install as the cheapest uninstalled one.
        """
        costs = self._costs_at_step
        usual = min(filter(None, costs), default=0)
        for place in set(places) - self._prefetched:
            if self.width > 1 and place not in self._held and 0 < costs[place] <= 2 * usual:
                self._prefetched.add(place)
                self.runner.prefetch(self.points[place], self.one_run.job)

    def _costs(self) -> list[float]:
        return [self.runner.executor.install_cost(point.build) for point in self.points]

    def _problems(self) -> tuple[Problem, ...]:
        return tuple(problem(error, build=self.points[place].build) for place, error in self.failures.items())

    def _cost(self) -> Cost:
        installs, downloaded = self.runner.executor.spent()
        made = sum(map(len, [*self.history.values(), *self._held.values()])) - self.runner.reused
        return Cost(
            installs=installs - self._spent_before[0],
            runs=made + sum(self._extra_run_counts),
            downloaded_bytes=downloaded - self._spent_before[1],
            seconds=round(time.monotonic() - self._started, 1),
        )


def question_for(target: Target, job: Job, axis: Axis, options: BisectOptions) -> Question:
    """Returns the inputs of a search, taken from the options and the bug report.

    The versions that they name, such as `--good 1.6.0`, become indexes into `axis.points`.
    """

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
        compares_output=target.kind != "suite",
        compared_files=job.compare,
        claims=None if job.compare else target.claims,
        is_hurried=bool(options.budget),
    )

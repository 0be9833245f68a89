"""Bisects each test of a suite.

Tests share installs and runs, and tests with the same outcomes so far are searched as one group.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.causes import judge_twice
from repro.commands.bisect.search import Search, question_for
from repro.commands.bisect.suite_answer import suite_result
from repro.commands.criterion import given_criterion
from repro.commands.options import BisectOptions
from repro.criteria.assess import assess
from repro.criteria.criterion import Position
from repro.criteria.failed_test import lacks_api
from repro.criteria.match import Matching
from repro.criteria.sides import exact_side
from repro.model.findings import Findings, Judgement, Probe
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import BisectResult, Cost
from repro.model.suite import SuiteRun, file_of, tests_in
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.search.prior import Known
from repro.search.steps import Step, next_step
from repro.targets.model import Target

# Lower than for a script, whose repeats are nearly free. Repeating a suite is slow.
MOST_RUNS_BY_DEFAULT = 20


class SuiteSearch(Search):
    def __init__(self, suite: Target, axis: Axis, runner: Runner, options: BisectOptions) -> None:
        job = runner.job_for(suite)
        super().__init__(suite, question_for(suite, job, axis, options), axis, runner, Repeats(job))
        self._given = given_criterion(suite, options, self.question.bad)
        self._runs: dict[int, list[SuiteRun]] = defaultdict(list)
        self._partial: set[tuple[int, int]] = set()
        """The runs that covered only some test files, each as the build's index and the run's number."""
        self._variants: dict[Point, list[SuiteRun]] = defaultdict(list)
        self._wanted: dict[int, list[tuple[Probe, Answer]]] = {}
        self._order_matters = False
        """Whether leaving out other files changed a test's outcome. If so, only whole-suite runs count."""

    def next_step(self) -> Step:
        self.answers, known = list(self._groups()), self.known(Findings())
        longest = max((runs[0].run.seconds for runs in self._runs.values() if runs), default=0)
        self.search_progress.update(
            [replace(known, findings=group.findings) for group in self.answers], longest
        )
        wanted = self._wanted = defaultdict(list)
        for group, probe in self._probes(known):
            wanted[probe.place].append((probe, group))
        # Two tests may ask for neighbouring builds where one would do for both, so only `width` new builds
        # are tried at a time.
        first_looks = [place for place in wanted if not self._runs[place]]
        waiting = [] if self.question.exhaustive else first_looks[self.width :]
        return Step(tuple(asked[0][0] for place, asked in wanted.items() if place not in waiting))

    def run_plan_for(self, probe: Probe) -> Repeats:
        whole, asked = self.one_run, self._wanted[probe.place]
        limit = max((one.timeout for one, _ in asked if one.timeout), default=None)
        if not self._runs[probe.place]:
            return replace(whole, runs=self.question.runs or 1, timeout=limit)
        files = {file_of(test) for _, group in asked for test in group.tests}
        if self._order_matters or not all(file.endswith(".py") for file in files):
            return replace(whole, timeout=limit)
        self._partial.add((probe.place, len(self._runs[probe.place])))
        return replace(whole, job=replace(whole.job, only_files=tuple(sorted(files))), timeout=limit)

    def can_test_causes(self, answer: Answer) -> bool:
        """Returns False for a flaky test, as each possible cause would need many runs of the whole suite."""
        return not answer.flaky

    def acts_like_other(self, answer: Answer, point: Point, base: int, other: int) -> bool | None:
        """Returns whether the answer's tests, run on the altered build `point`, behave as on build `other`.

        False means that they behave as on `base`, and None that it is unclear or the tests disagree. The
        suite's runs on `point` are kept, so that other groups of tests can reuse them.
        """
        runs, judgements = self._variants[point], answer.findings.judgements

        def judge(test: str, turns: Iterator[int]) -> Judgement | None:
            outcomes = []
            for turn in islice(turns, answer.runs_to_decide(base, other)):
                if turn == len(runs):
                    run_plan = replace(self.one_run, timeout=answer.findings.timeout)
                    runs.extend(map(SuiteRun, self.extra_runs(point, run_plan)))
                outcomes.append(runs[turn].as_run(runs[turn].outcome(test)))
                if answer.criterion.shows(outcomes[-1]):
                    break
            return answer.criterion.judge(outcomes, Position(base))

        taken = {
            judge_twice(answer.criterion, partial(judge, test, count()), judgements[base], judgements[other])
            for test in answer.tests
        }
        return taken.pop() if len(taken) == 1 else None

    def side_of(self, answer: Answer, point: Point, base: int, other: int) -> int | None:
        """Runs the suite on the patched build `point`, and looks at the answer's first test.

        Returns `base` or `other`, whichever build that test's outcome matches exactly, or None.
        """
        runs = map(SuiteRun, self.extra_runs(point, replace(self.one_run, timeout=answer.findings.timeout)))
        outcomes = [run.as_run(run.outcome(answer.tests[0])) for run in runs]
        return exact_side(answer.criterion, answer.findings, outcomes, base, other)

    def result_from(self, answers: Sequence[Answer], cost: Cost) -> BisectResult:
        machine = self.runner.executor.machine()
        return suite_result(self.target.name, answers, cost, machine, order_matters=self._order_matters)

    def _groups(self) -> Iterator[Answer]:
        """Yields one answer for each group of tests that had the same outcome in every run."""
        for place, runs in self.history.items():
            self._runs[place] += map(SuiteRun, runs[len(self._runs[place]) :])
        self._order_matters = self._order_matters or any(
            test.passed != self._runs[place][0].outcome(test.test).passed
            for place, number in self._partial
            for run in self._runs[place][number : number + 1]
            for test in run.run.tests
        )
        alike: dict[object, list[str]] = defaultdict(list)
        for test in tests_in([run for runs in self._runs.values() for run in runs]) or [self.target.name]:
            alike[
                tuple((place, self._outcome_key(outcome)) for place, _, outcome in self._outcomes(test))
            ].append(test)
        for tests in alike.values():
            history: dict[int, list[Observation]] = defaultdict(list)
            for place, run, outcome in self._outcomes(tests[0]):
                history[place].append(run.as_run(outcome))
            criterion, findings = assess(self.question, history, self._given)
            yield Answer(self.question, self.axis, criterion, findings, inferred=False, tests=tuple(tests))

    def _outcomes(self, test: str) -> Iterator[tuple[int, SuiteRun, Observation]]:
        """Yields (build index, run of the suite, the test's outcome) for each run that counts for this test.

        A repeat may have run only some test files. It counts only if it included this test, and if leaving
        out files has not changed any test's outcome.
        """
        for place, runs in self._runs.items():
            for number, run in enumerate(runs):
                is_partial = (place, number) in self._partial
                outcome = run.entry(test) if is_partial else run.outcome(test)
                if outcome and not (is_partial and self._order_matters):
                    yield place, run, outcome

    def _outcome_key(self, run: Observation) -> object:
        return (
            run.outcome,
            run.name,
            run.message,
            run.line,
            run.place,
            isinstance(self._given, Matching) and run.stdout,
        )

    def _probes(self, known: Known) -> Iterator[tuple[Answer, Probe]]:
        """Yields (group of tests, probe) for each probe that a group's search wants next.

        Groups that have found a change come first, since the runs they ask for also serve the other groups.
        """
        for group in sorted(self.answers, key=lambda one: not one.findings.edges):
            own = replace(known, findings=group.findings)
            step = next_step(self.question, self.axis.prior, own)
            for probe in (*step.probes, *_probes_for_oldest_supported(own)):
                if len(self._runs[probe.place]) < (self.question.runs or MOST_RUNS_BY_DEFAULT):
                    yield group, probe


def _probes_for_oldest_supported(known: Known) -> Iterator[Probe]:
    """Yields the next probe in the search for the oldest release that has all the APIs that a test uses.

    Only suites get this search, since it shows which releases the project supports.
    """
    findings = known.findings
    first = min(findings.testable, default=0)
    lacking = [
        place for place, one in findings.judgements.items() if place < first and lacks_api(one.example)
    ]
    if between := list(known.untried(range(max(lacking, default=first), first))):
        yield Probe(between[len(between) // 2])

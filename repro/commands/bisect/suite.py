"""A search for each test of a suite. All share the installs and runs, and those alike share a search."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from repro.axes.axis import Axis
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.causes import Boundary, find_causes, side_taken
from repro.commands.bisect.narrating import Narrator
from repro.commands.bisect.probing import Probing
from repro.commands.bisect.searching import question_for
from repro.commands.bisect.suite_answer import Group, suite_result
from repro.commands.criterion import given_criterion
from repro.commands.options import BisectOptions
from repro.criteria.assess import assess
from repro.criteria.criterion import Criterion, Standing
from repro.criteria.match import Matching
from repro.criteria.obstacles import looks_missing
from repro.model.findings import Findings, Probe
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import BisectResult
from repro.model.suite import SuiteRun, file_of, tests_in
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.search.chance import Chance
from repro.search.prior import Known
from repro.search.steps import Step, next_step
from repro.targets.model import Target

# A script's repeats are nearly free, and a suite's are not.
MOST_RUNS_BY_DEFAULT = 20


def search_suite(suite: Target, axis: Axis, runner: Runner, options: BisectOptions) -> BisectResult:
    job = runner.job_for(suite)
    question = replace(question_for(suite, job, axis, options), compares_output=False)
    searching = _SuiteSearch(
        suite.name,
        question,
        Probing(axis, runner, Repeats(job)),
        given_criterion(suite, options, question.bad),
    )
    with (
        Narrator(axis, runner.progress, exhaustive=options.all) as narrator,
        runner.progress.task("Searching"),
    ):
        groups = searching.until_done(narrator)
    groups = [searching.with_causes(group) for group in groups]
    probing = searching.probing
    result = suite_result(
        suite.name, groups, tuple(probing.problems), probing.cost(), runner.executor.machine()
    )
    note = "Some test did otherwise when only its own file ran, so only runs of the whole suite were counted."
    return replace(result, notes=(*result.notes, *[note] * searching.order_matters))


class _SuiteSearch:
    def __init__(self, name: str, question: Question, probing: Probing, given: Criterion | None) -> None:
        self.name, self.question, self.probing, self.given = name, question, probing, given
        self._runs: dict[int, list[SuiteRun]] = defaultdict(list)
        self._partial: set[tuple[int, int]] = set()
        """The runs, by place and number, that were of only some files."""
        self._variants: dict[Point, list[SuiteRun]] = defaultdict(list)
        self.order_matters = False
        """A test did otherwise without the other files, so only whole runs are made and counted."""

    def until_done(self, narrator: Narrator) -> list[Group]:
        while True:
            groups, known = list(self._groups()), self.probing.known(Findings())
            longest = max((runs[0].run.seconds for runs in self._runs.values() if runs), default=0)
            narrator.update([replace(known, findings=group.answer.findings) for group in groups], longest)
            wanted: dict[int, list[tuple[Probe, Group]]] = defaultdict(list)
            for group, probe in self._probes(groups):
                wanted[probe.place].append((probe, group))
            if not wanted:
                return groups
            # Two tests may pick neighbours for one gap, so a look waits for the result of the one before.
            first_looks = [place for place in wanted if not self._runs[place]]
            waiting = [] if self.question.exhaustive else first_looks[self.probing.width :]
            probes = tuple(asked[0][0] for place, asked in wanted.items() if place not in waiting)
            self.probing.take(Step(probes), partial(self._trial, wanted))

    def with_causes(self, group: Group) -> Group:
        answer = group.answer
        if Chance(self.question, answer.findings).flaky:
            edges = answer.findings.edges
            causes = {edge: Boundary(answer.axis, answer.findings, edge).untried() for edge in edges}
        else:
            crosses = partial(self._crosses, group)
            causes = find_causes(
                answer.axis, answer.findings, self.probing.runner, crosses, self.probing.width
            )
        return replace(group, answer=replace(answer, causes=causes))

    def _crosses(self, group: Group, point: Point, host: int, donor: int) -> bool | None:
        """The groups share the runs at each variant. Tests that were alike so far must stay so."""
        answer, runs = group.answer, self._variants[point]
        sides = answer.findings.judgements[host], answer.findings.judgements[donor]

        def outcome(test: str, turns: Iterator[int]) -> list[Observation]:
            if (turn := next(turns)) == len(runs):
                trial = replace(self.probing.one_run, timeout=answer.findings.timeout)
                runs.extend(map(SuiteRun, self.probing.aside(point, trial)))
            return [runs[turn].as_run(runs[turn].outcome(test))]

        taken = {
            side_taken(answer.criterion, Standing(host), partial(outcome, test, count()), *sides)
            for test in group.tests
        }
        return taken.pop() if len(taken) == 1 else None

    def _groups(self) -> Iterator[Group]:
        for place, runs in self.probing.history.items():
            self._runs[place] += map(SuiteRun, runs[len(self._runs[place]) :])
        self.order_matters = self.order_matters or any(
            test.passed != self._runs[place][0].outcome(test.test).passed
            for place, number in self._partial
            for run in self._runs[place][number : number + 1]
            for test in run.run.tests
        )
        alike: dict[object, list[str]] = defaultdict(list)
        for test in tests_in(run for runs in self.probing.history.values() for run in runs) or [self.name]:
            alike[
                tuple((place, self._essence(outcome)) for place, _, outcome in self._outcomes(test))
            ].append(test)
        for tests in alike.values():
            history: dict[int, list[Observation]] = defaultdict(list)
            for place, run, outcome in self._outcomes(tests[0]):
                history[place].append(run.as_run(outcome))
            criterion, findings = assess(self.question, history, self.given)
            answer = Answer(self.question, self.probing.axis, criterion, findings, inferred=False)
            yield Group(tuple(tests), answer)

    def _outcomes(self, test: str) -> Iterator[tuple[int, SuiteRun, Observation]]:
        """The first run at a point is of the whole suite, and repeats are of the files that asked."""
        for place, runs in self._runs.items():
            for number, run in enumerate(runs):
                is_partial = (place, number) in self._partial
                outcome = run.entry(test) if is_partial else run.outcome(test)
                if outcome and not (is_partial and self.order_matters):
                    yield place, run, outcome

    def _essence(self, run: Observation) -> object:
        return (
            run.outcome,
            run.name,
            run.message,
            run.line,
            run.place,
            isinstance(self.given, Matching) and run.stdout,
        )

    def _probes(self, groups: Sequence[Group]) -> Iterator[tuple[Group, Probe]]:
        """Narrowing comes first, since its looks serve the others' survey as well."""
        axis, known = self.probing.axis, self.probing.known(Findings())
        for group in sorted(groups, key=lambda one: not one.answer.findings.edges):
            own = replace(known, findings=group.answer.findings)
            step = next_step(self.question, axis.prior, own)
            for probe in (*step.probes, *_to_find_what_it_needs(own)):
                if self._runs_left(probe.place) > 0:
                    yield group, probe

    def _runs_left(self, place: int) -> int:
        return (self.question.runs or MOST_RUNS_BY_DEFAULT) - len(self._runs[place])

    def _trial(self, wanted: Mapping[int, Sequence[tuple[Probe, Group]]], probe: Probe) -> Repeats:
        whole, asked = self.probing.one_run, wanted[probe.place]
        limit = max((one.timeout for one, _ in asked if one.timeout), default=None)
        if not self._runs[probe.place]:
            return replace(whole, runs=self.question.runs or 1, timeout=limit)
        files = {file_of(test) for _, group in asked for test in group.tests}
        if self.order_matters or not all(file.endswith(".py") for file in files):
            return replace(whole, timeout=limit)
        self._partial.add((probe.place, len(self._runs[probe.place])))
        return replace(whole, job=replace(whole.job, only_files=tuple(sorted(files))), timeout=limit)


def _to_find_what_it_needs(known: Known) -> Iterator[Probe]:
    """For a script that is beside the point. For a test, it tells which releases the project supports."""
    findings = known.findings
    first = min(findings.testable, default=0)
    lacking = [
        place for place, one in findings.judgements.items() if place < first and looks_missing(one.example)
    ]
    if between := list(known.untried(range(max(lacking, default=first), first))):
        yield Probe(between[len(between) // 2])

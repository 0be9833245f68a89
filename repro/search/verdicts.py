"""From observations to a verdict for each build."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from repro.criteria.failures import is_crash, is_raised_by_library
from repro.criteria.obstacles import is_refusal, obstacle_in
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Verdict
from repro.search.bugs import Bug, SameFailure, SameOutput
from repro.search.choosing import choose_bug
from repro.search.confidence import Rate
from repro.search.forks import forks_mislead
from repro.search.outputs import Outputs, study_outputs
from repro.search.question import Evidence, History, Question
from repro.search.survey import Survey


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    example: Observation
    """A run that earned the verdict."""
    runs: Sequence[Observation]
    bad_runs: int
    output: tuple[str, ...] | None = None
    """What it printed, where outputs are being compared."""

    @property
    def fresh_runs(self) -> list[Observation]:
        return [run for run in self.runs if not run.forked]


@dataclass(frozen=True)
class Assessment:
    """Everything that follows from the evidence. It is computed afresh at each step."""

    question: Question
    bug: Bug | None
    outputs: Outputs | None
    """Set when builds are told apart by what they print."""
    judgements: dict[int, Judgement]
    """Oldest first. A build that must be run again with a seed has none."""
    survey: Survey
    forks_mislead: bool

    def having(self, *verdicts: Verdict) -> list[int]:
        return [build for build, judgement in self.judgements.items() if judgement.verdict in verdicts]

    @cached_property
    def testable(self) -> list[int]:
        return self.having("good", "bad", "different")

    def behaviour(self, build: int) -> Hashable:
        """Equal for builds that behave alike. Once one output is the bug, the others are just good."""
        judgement = self.judgements[build]
        tell_outputs = self.bug is None or self.question.exhaustive
        return (judgement.verdict, judgement.output if tell_outputs else None)

    def edges(self) -> Iterator[tuple[int, int]]:
        """Testable builds that behave differently, with none judged between them."""
        return ((a, b) for a, b in pairwise(self.testable) if self.behaviour(a) != self.behaviour(b))

    @cached_property
    def flaky(self) -> bool:
        return any(0 < one.bad_runs < len(one.runs) for one in self.judgements.values())

    @cached_property
    def rate(self) -> Rate:
        """Over all builds that have the bug."""
        bad = self.having("bad")
        hidden = sum(len(self.judgements[build].runs) - self.judgements[build].bad_runs for build in bad)
        return Rate(sum(map(self.trials, bad)) - hidden, hidden, may_be_certain=not self.question.runs)

    def rate_at(self, build: int) -> Rate:
        """A bug that shows only sometimes may do so more rarely on one release than on the next."""
        judgement = self.judgements[build]
        own = Rate(judgement.bad_runs, len(judgement.runs) - judgement.bad_runs, may_be_certain=False)
        return own if self.flaky else self.rate

    def trials(self, build: int) -> int:
        """Its independent runs. Forks count only once the bug has been seen to vary among them."""
        judgement = self.judgements[build]
        return len(judgement.runs if self.flaky else judgement.fresh_runs)


def assess(question: Question, evidence: Evidence) -> Assessment:
    history: History = {build: runs for build, runs in sorted(evidence.history.items()) if runs}
    distrust_forks = forks_mislead(history)
    if distrust_forks:
        history = {build: [run for run in runs if not run.forked] for build, runs in history.items()}
    survey, studied = Survey(question, history, evidence.unavailable), study_outputs(history)
    surveyed = survey.is_complete()
    bug = choose_bug(question, history, studied, surveyed=surveyed)
    compare = isinstance(bug, SameOutput) or (
        bug is None and (surveyed or not (question.asserts or question.runs))
    )
    outputs = studied if compare else None

    judgements: dict[int, Judgement] = {}
    for build, runs in history.items():
        if outputs:
            runs = [run for run in runs if run.seed == outputs.seed or not run.passed]
        if runs:
            nothing_older_ran = all(older.verdict == "untestable" for older in judgements.values())
            judgements[build] = judge(runs, bug, outputs, build=build, nothing_older_ran=nothing_older_ran)
    return Assessment(question, bug, outputs, judgements, survey, distrust_forks)


def judge(
    runs: Sequence[Observation],
    bug: Bug | None,
    outputs: Outputs | None = None,
    *,
    build: int = 0,
    nothing_older_ran: bool = False,
) -> Judgement:
    """One run with the bug makes a build bad. Otherwise it is what most of its runs were."""
    groups: dict[Verdict, list[Observation]] = {"different": [], "good": [], "untestable": [], "bad": []}
    for run in runs:
        if bug and bug.shows(run):
            groups["bad"].append(run)
        elif run.passed:
            groups["good"].append(run)
        else:
            groups[_other_failure(run, bug, build, nothing_older_ran)].append(run)
    verdict: Verdict = "bad" if groups["bad"] else max(groups, key=lambda name: len(groups[name]))
    example = groups[verdict][0]
    output = outputs.of(example) if outputs and example.passed else None
    return Judgement(verdict, example, runs, len(groups["bad"]), output)


def _other_failure(run: Observation, bug: Bug | None, build: int, nothing_older_ran: bool) -> Verdict:
    obstacle = obstacle_in(run)
    if nothing_older_ran and is_refusal(run):
        return "untestable"
    if isinstance(bug, SameFailure):
        anchor = bug.anchor
        fixed_into_error = is_crash(anchor) and build > bug.build and run.top_line == anchor.top_line
        if obstacle == Obstacle.UNSUPPORTED and fixed_into_error:
            return "different"
        stopped_short = (run.top_line or 0) < (anchor.top_line or 0) and is_raised_by_library(run)
        if nothing_older_ran and stopped_short:
            return "untestable"
    return "untestable" if obstacle else "different"

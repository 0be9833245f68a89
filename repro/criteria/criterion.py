"""The base class of all criteria, with their default behaviour."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from repro.criteria.likeness import same_failure
from repro.criteria.obstacles import is_refusal, obstacle_in
from repro.model.findings import BugEvidence, Findings, Judgement, Probe
from repro.model.observation import History, Observation
from repro.model.question import Question
from repro.model.results import Statement, Status, Verdict

Judgements = Mapping[int, Judgement]


@dataclass(frozen=True)
class Position:
    """Where a build stands in the search. `place` is its index, and the oldest build is 0.

    `nothing_older_ran` is true if no older build has proved testable. An error such as "must be 3D" is then
    taken for a feature that has not been added yet, rather than for a bug.
    """

    place: int = 0
    nothing_older_ran: bool = False


@dataclass(frozen=True)
class Conclusion:
    """A search's answer, in parts that a criterion may amend before the user sees it."""

    status: Status
    body: str
    opening: str = ""
    """The words before `body`, such as "Not reproduced". They usually say if the newest build has the bug."""
    tried: str = ""
    """How many builds were run, such as "13 of 53 releases"."""
    doubts: tuple[str, ...] = ()
    """Sentences on what could overturn the answer, each with the option that would settle the doubt."""

    @property
    def sentence(self) -> str:
        first = f"{self.opening}: {self.body}." if self.opening else f"{self.body[0].upper()}{self.body[1:]}."
        return " ".join([first, *self.doubts])


class Criterion(ABC):
    """Defines what the bug is. A subclass needs only `kind`, `describe` and `shows`, and is frozen data."""

    kind: ClassVar[str]
    may_be_flaky: ClassVar[bool] = True
    """Whether the bug may show in one run and not in the next."""
    is_stated: ClassVar[bool] = False
    """Whether a report says what the bug is, so that no other failure needs to be offered in its place."""

    @abstractmethod
    def describe(self) -> str:
        """Returns the end of the sentence "a run is bad if it ..."."""

    @abstractmethod
    def shows(self, run: Observation) -> bool:
        """Whether this one run has the bug."""

    @property
    def statement(self) -> Statement:
        return Statement(kind=self.kind, text=self.describe())

    # Judging one build

    def judge(self, runs: Sequence[Observation], position: Position) -> Judgement | None:
        """Judges a build: bad if any run has the bug, and otherwise the commonest verdict of its runs.

        None means that the build must be run again, since none of these runs can be used.
        """
        groups: dict[Verdict, list[Observation]] = {"different": [], "good": [], "untestable": [], "bad": []}
        for run in runs:
            groups[self.verdict_on(run, position)].append(run)
        bad = groups["bad"]
        verdict: Verdict = "bad" if bad else max(groups, key=lambda name: len(groups[name]))
        example = groups[verdict][0]
        detail = self.detail(example, verdict)
        return Judgement(
            verdict,
            f"in {len(bad)} of {len(runs)} runs: {detail}" if 0 < len(bad) < len(runs) else detail,
            example,
            runs,
            bad_runs=len(bad),
            bad_when_fresh=any(not run.forked for run in bad),
            obstacle=obstacle_in(example) if all(map(obstacle_in, runs)) else None,
        )

    def judge_all(self, history: History) -> dict[int, Judgement]:
        """Judges every build that has usable runs. `history` must be ordered oldest first."""
        judgements: dict[int, Judgement] = {}
        for place, runs in history.items():
            nothing_older_ran = all(older.verdict == "untestable" for older in judgements.values())
            if judgement := self.judge(runs, Position(place, nothing_older_ran)):
                judgements[place] = judgement
        return judgements

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        if self.shows(run):
            return "bad"
        if run.passed:
            return "good"
        not_yet = position.nothing_older_ran and is_refusal(run)
        return "untestable" if not_yet or obstacle_in(run) else "different"

    def detail(self, run: Observation, verdict: Verdict) -> str:
        """Returns one line that explains the run's verdict."""
        if not run.passed:
            return run.headline
        return self.describe() if verdict == "bad" else "passes"

    # Comparing two builds

    def alike(self, one: Judgement, other: Judgement) -> bool:
        """Whether two builds count as equal in the search, which bisects between neighbours that do not."""
        return one.verdict == other.verdict

    def same(self, one: Judgement, other: Judgement) -> bool:
        """Whether two builds can share a row of the answer's timeline.

        This is stricter than `alike`: builds that are neither good nor bad must also fail in the same way.
        """
        if one.verdict != other.verdict or one.verdict in ("good", "bad"):
            return one.verdict == other.verdict
        return same_failure(one.example, other.example)

    def only_rounding(self, before: Judgement, after: Judgement) -> bool:
        """Whether the two builds' results differ only by rounding."""
        return False

    def difference(self, before: Judgement, after: Judgement) -> tuple[str, ...] | None:
        """Returns the lines of a diff between the two builds' results, or None if that would not help."""
        return None

    # Asking for runs

    @property
    def seed(self) -> int | None:
        """The random seed that further runs must use, or None to leave them unseeded."""
        return None

    def counts_as_failure(self, run: Observation) -> bool:
        """Whether the run counts towards `Probe.enough`, the number of failures that stops the repeats."""
        return self.shows(run)

    def requests(self, judgements: Judgements) -> tuple[Probe, ...]:
        """Returns any extra runs that are needed before the search can rely on these verdicts."""
        return ()

    def evidence_of_bug(self, judgements: Judgements) -> BugEvidence:
        return (
            BugEvidence.FOUND
            if any(one.verdict == "bad" for one in judgements.values())
            else BugEvidence.NONE
        )

    # Reporting the answer

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        """Returns the search's answer, reworded or with added doubts where this kind of bug needs that."""
        return conclusion

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        """Yields warnings about how this criterion could make a search's answer wrong."""
        return iter(())

    def standalone_detail(self, judgement: Judgement, findings: Findings) -> str:
        """Returns the reason for a build's verdict, with any caveat added, as `repro run` shows no notes."""
        return judgement.detail

    def for_shrinking(self, bad: Observation, good: Observation | None) -> "Criterion":
        """Returns the criterion that a shrunk script must still meet, given runs of the whole script."""
        return self

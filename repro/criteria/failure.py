"""Criteria for a bug that is a failure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from repro.criteria.criterion import Conclusion, Criterion, Judgements, Position
from repro.criteria.likeness import is_crash, is_raised_by_library, same_failure
from repro.criteria.obstacles import is_real_failure, is_refusal, obstacle_in
from repro.criteria.phrases import Meaning, says
from repro.model.findings import BugEvidence, Findings, Judgement
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.model.results import Verdict

_CHOOSE_ANOTHER = "To choose another, pass --bad VERSION or --match TEXT."
_BUG_OR_MISSING = "cannot tell a bug from a missing feature without a build that passes: try repro bisect"


@dataclass(frozen=True)
class NoFailureYet(Criterion):
    """The criterion until some run fails. The first failure that is seen becomes the bug."""

    kind = "failure"

    def describe(self) -> str:
        return "fails an assertion, raises an error, crashes or hangs"

    def shows(self, run: Observation) -> bool:
        return False

    def counts_as_failure(self, run: Observation) -> bool:
        return is_real_failure(run)


@dataclass(frozen=True)
class SameFailure(Criterion):
    """A run is bad if it fails like the run `anchor`, which was made on the build named `label`."""

    anchor: Observation
    place: int
    label: str
    may_be_missing_feature: bool = False
    """The error is older than any build that passes, so it may be a missing feature in unfamiliar words."""
    any_wording: bool = False
    """If true, any library error at the same line is the bug.

    It is set when no run passes, so that a reworded message is not reported as a change.
    """
    is_provisional: bool = False
    """The script seems written to show another bug, so the search tries some more builds to look for that."""

    kind = "failure"

    def describe(self) -> str:
        return f"fails as on {self.label}, with {self.anchor.headline}"

    def shows(self, run: Observation) -> bool:
        if self.any_wording and is_raised_by_library(run) and is_real_failure(run):
            return run.line == self.anchor.line
        return same_failure(self.anchor, run)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict, anchor = super().verdict_on(run, position), self.anchor
        if verdict in ("bad", "good") or (position.nothing_older_ran and is_refusal(run)):
            return verdict
        fixed_into_error = (
            is_crash(anchor) and position.place > self.place and run.top_line == anchor.top_line
        )
        if fixed_into_error and obstacle_in(run) == Obstacle.UNSUPPORTED:
            return "different"
        stopped_short = (run.top_line or 0) < (anchor.top_line or 0) and is_raised_by_library(run)
        return "untestable" if position.nothing_older_ran and stopped_short else verdict

    def counts_as_failure(self, run: Observation) -> bool:
        return is_real_failure(run) if self.may_be_missing_feature else self.shows(run)

    def evidence_of_bug(self, judgements: Judgements) -> BugEvidence:
        return (
            BugEvidence.NONE
            if self.may_be_missing_feature
            else BugEvidence.PARTIAL
            if self.is_provisional
            else super().evidence_of_bug(judgements)
        )

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if conclusion.status == "always" and is_raised_by_library(self.anchor):
            return Conclusion(
                "always",
                f"the script may itself be broken, as it fails wherever it can be tested ({conclusion.tried} "
                f"were tried). On {self.label} it fails with {self.anchor.headline}",
            )
        if self.anchor.outcome == "timeout" and not findings.having("good"):
            return replace(conclusion, doubts=("No run passed, so it may only be slow: raise --timeout.",))
        doubt = (
            ", unless that error only means that a feature had not arrived"
            if self.may_be_missing_feature
            else ""
        )
        return replace(conclusion, body=conclusion.body + doubt)

    def standalone_detail(self, judgement: Judgement, findings: Findings) -> str:
        run = judgement.example
        if judgement.verdict != "bad" or any(one.passed for one in findings.runs()):
            return judgement.detail
        if run.outcome == "timeout":
            return f"{judgement.detail}; no run passed, so it may only be slow: raise --timeout"
        if is_raised_by_library(run) and not says(run.message, Meaning.INTERNAL):
            return f"{judgement.detail}; {_BUG_OR_MISSING}"
        return judgement.detail

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if self.place != question.bad and (doubt := self._doubt(question, findings)):
            yield f"Taken as the bug: the failure on {self.label}. {doubt} {_CHOOSE_ANOTHER}"
        if self.anchor.outcome in ("timeout", "memory"):
            limit = "--timeout" if self.anchor.outcome == "timeout" else "--max-memory"
            yield f"The bug is a run that hit a limit. If the script just needs more, raise {limit}."

    def for_shrinking(self, bad: Observation, good: Observation | None) -> Criterion:
        return FailureAnywhere(bad)

    def _doubt(self, question: Question, findings: Findings) -> str | None:
        if obstacle_in(self.anchor):
            return f"It looks like a missing API, but an older {question.noun} passes."
        if self.may_be_missing_feature:
            return "Nothing older passes, so it may be just a missing feature."
        if findings.having("different"):
            return f"Some {question.noun}s fail differently."
        if question.checks_itself and findings.having("good") and is_raised_by_library(self.anchor):
            return "That is not one of the script's own checks."
        return None


@dataclass(frozen=True)
class FailureAnywhere(Criterion):
    """A run is bad if it has the same failure as the run `anchor`, on any line.

    Shrinking uses this, as its edits move lines. It stays on one build, so the error's class must match.
    """

    anchor: Observation

    kind = "failure"

    def describe(self) -> str:
        return f"fails with {replace(self.anchor, line=None).headline}"

    def shows(self, run: Observation) -> bool:
        return run.name == self.anchor.name and same_failure(replace(self.anchor, line=None), run)


@dataclass(frozen=True)
class AnyFailure(Criterion):
    """A run is bad if it has any failure, other than one that makes it untestable.

    `followed` is the criterion for the one failure that a bisection would look for, and calls other failures
    "different". This class calls them "bad", so that none looks like a pass in `repro run`'s table.
    """

    followed: Criterion

    kind = "failure"

    def describe(self) -> str:
        return NoFailureYet().describe()

    def shows(self, run: Observation) -> bool:
        return self.verdict_on(run, Position()) == "bad"

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict = self.followed.verdict_on(run, position)
        if verdict == "different":
            return "untestable" if obstacle_in(run) else "bad"
        return verdict

"""The criterion for a reported error, which releases may word in different ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from repro.criteria.criterion import Conclusion, Criterion, Position
from repro.criteria.failure import FailureAnywhere
from repro.criteria.likeness import is_raised_by_library, same_failure
from repro.criteria.obstacles import obstacle_in
from repro.criteria.phrases import Meaning, says
from repro.criteria.reported.base import AS_REPORTED, Reported
from repro.criteria.reported.caught import stopped_otherwise
from repro.criteria.reported.signs import short
from repro.criteria.reported.wording import is_in, is_rewording
from repro.model.claims import Complaint
from repro.model.findings import Findings
from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Verdict


@dataclass(frozen=True)
class ReportedError(Reported):
    errors: tuple[Complaint, ...]
    """The pasted errors. Empty where the report speaks of an error without pasting it."""
    anchor: Observation | None = None
    """A run that raised the reported error. Any run that fails like it is bad, even if unlike the paste."""
    wants_clean_error: bool = False
    """The report objects to the kind of error, so another error at that line is the fix."""
    rewordings: tuple[Observation, ...] = ()

    kind = "error"

    def describe(self) -> str:
        if self.anchor and not self.errors:
            return f"fails with {self.anchor.headline}, taken for the error that the report speaks of"
        return "raises " + " or ".join(short(str(error), 150) for error in self.errors[:3]) + AS_REPORTED

    def shows(self, run: Observation) -> bool:
        return self._as_pasted(run) or any(same_failure(one, run) for one in self.rewordings)

    def raises(self, run: Observation) -> bool:
        # An error that wraps another has the reported words further down, or in its cause.
        unindented = (line for line in run.traceback.split("\n") if line[:1].strip())
        text = "\n".join([run.error, *unindented])
        return run.outcome == "exception" and any(is_in(error, text) for error in self.errors)

    def prints(self, run: Observation) -> bool:
        """Whether the run printed the error, as a script that catches it may do."""
        text = f"{run.stdout}\n{run.logged}"
        return any(is_in(error, text, needs_class=False) for error in self.errors if error.message)

    def fitted_to(self, history: History) -> Reported:
        fitted = self
        while rewording := next(fitted._rewordings_beside_the_bug(history), None):
            fitted = replace(fitted, rewordings=(*fitted.rewordings, rewording))
        bad = [place for place, runs in history.items() if any(map(fitted.shows, runs))]
        placed = Reported.fitted_to(fitted, history)
        return replace(placed, undecided=placed.undecided.union(stopped_otherwise(history, bad)))

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict = super().verdict_on(run, position)
        if verdict == "bad" or self.anchor is None or run.outcome != "exception":
            return verdict
        got_past_it = (run.top_line or 0) > (self.anchor.top_line or float("inf"))
        is_later = position.place > self.first_bad and not self.errors[1:]
        return "good" if is_later and (got_past_it or self._is_clean_refusal(run)) else verdict

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if run.passed and verdict == "bad":
            return "catches the error and prints it"
        if not run.passed and verdict == "good":
            return f"not that error, but {run.headline}"
        return super().detail(run, verdict)

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        counted = "Counted as the same error in other words:"
        doubts = [f"{counted} {run.headline}." for run in self.rewordings]
        return super().amend(replace(conclusion, doubts=(*conclusion.doubts, *doubts)), findings)

    def for_shrinking(self, bad: Observation, good: Observation | None) -> Criterion:
        return self if bad.passed else FailureAnywhere(bad)

    def _as_pasted(self, run: Observation) -> bool:
        if self._is_clean_refusal(run) and not self.raises(run):
            return False
        return self.raises(run) or self.prints(run) or bool(self.anchor and same_failure(self.anchor, run))

    def _is_clean_refusal(self, run: Observation) -> bool:
        """Whether the run raises a proper error in place of the reported one, and so counts as fixed.

        It must be raised at the same line. This applies only if the reported error is a failed internal
        assertion, or if the report asks for a better error.
        """
        anchor = self.anchor
        if anchor is None or not is_raised_by_library(run) or run.top_line != anchor.top_line:
            return False
        if says(run.message, Meaning.INTERNAL) or obstacle_in(run) not in (None, Obstacle.UNSUPPORTED):
            return False
        return says(anchor.message, Meaning.INTERNAL) or (
            self.wants_clean_error and not same_failure(anchor, run)
        )

    def _rewordings_beside_the_bug(self, history: History) -> Iterator[Observation]:
        """Yields the runs of builds next to a bad one that fail with the same error in other words."""
        passing = [place for place, runs in history.items() if any(run.passed for run in runs)]
        for place, runs in history.items():
            # If no older build passes, the previous build's error may just be a missing feature.
            has_worked = any(older < place for older in passing)
            beside = [*history.get(place + 1, ())[:1], *history.get(place - 1, ())[:has_worked]]
            for run in beside if self.shows(runs[0]) else ():
                is_new = not self.shows(run) and not self._is_clean_refusal(run)
                if is_new and is_rewording(runs[0], run):
                    yield run

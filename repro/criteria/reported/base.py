"""The base class of the criteria for bug reports. A failure other than the reported one is not "bad"."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from repro.criteria.criterion import Conclusion, Criterion, Position
from repro.criteria.likeness import is_raised_by_library
from repro.criteria.reported.caught import stopped_early
from repro.model.findings import Findings, Judgement
from repro.model.observation import History, Observation
from repro.model.results import Verdict

AS_REPORTED = ", as the report says"


@dataclass(frozen=True)
class Reported(Criterion):
    first_judged: int = field(default=0, kw_only=True)
    """The index of the oldest build that has the bug or passes. Errors before it mean a missing feature."""
    first_bad: int = field(default=0, kw_only=True)
    undecided: frozenset[int] = field(default=frozenset(), kw_only=True)
    """The indices of the builds where something else went wrong, and so hid where the bug begins or ends."""

    is_stated = True

    def fitted_to(self, history: History) -> "Reported":
        """Returns a copy with `first_judged`, `first_bad` and `undecided` worked out from all runs so far."""
        bad = [place for place, runs in history.items() if any(map(self.shows, runs))]
        passing = [place for place, runs in history.items() if any(run.passed for run in runs)]
        fitted = replace(
            self,
            first_judged=min(bad + passing, default=0),
            first_bad=min(bad, default=max(history, default=0)),
        )
        judgements = {place: fitted.judge(runs, Position(place)) for place, runs in history.items()}
        verdicts = {place: one.verdict for place, one in judgements.items() if one}
        decided = [place for place, verdict in verdicts.items() if verdict in ("good", "bad")]
        gaps = [range(*ends) for ends in pairwise(decided) if set(ends) & set(bad)]
        undecided = (place for gap in gaps for place in gap if verdicts.get(place) == "different")
        return replace(fitted, undecided=frozenset((*undecided, *stopped_early(history, bad))))

    def judge(self, runs: Sequence[Observation], position: Position) -> Judgement | None:
        judgement = super().judge(runs, position)
        if judgement is None or position.place not in self.undecided:
            return judgement
        detail = judgement.example.headline or "catches another error"
        return replace(judgement, verdict="untestable", detail=detail)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict = super().verdict_on(run, position)
        too_early = position.place < self.first_judged and is_raised_by_library(run)
        return "untestable" if verdict == "different" and too_early else verdict

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return (one.verdict == "bad") == (other.verdict == "bad")

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if conclusion.status != "never":
            return replace(conclusion, doubts=(*conclusion.doubts, *_fixed_into_errors(findings)))
        instead = Counter(findings.judgements[place].detail for place in reversed(findings.testable))
        seen = "; ".join(f"the result on {count} is: {detail}" for detail, count in instead.most_common(3))
        if len(instead) == 1:
            seen = f"the result on each is: {next(iter(instead))}"
        elif len(instead) == instead.total() > 3:
            seen = f"each differs from the next, and the newest {next(iter(instead))}"
        body = f"what the report describes was not seen in {conclusion.tried}. Instead, {seen}"
        return replace(conclusion, opening="Not reproduced", body=body)


def _fixed_into_errors(findings: Findings) -> Iterator[str]:
    for _, place in findings.edges:
        after = findings.judgements[place]
        if after.verdict == "good" and not after.example.passed:
            yield f"After the fix, the script stops with {after.example.headline}."

"""What the criteria of reports share: the reported bug is the bug, and nothing else is."""

from collections import Counter
from dataclasses import dataclass, field, replace

from repro.criteria.criterion import Conclusion, Criterion, Standing
from repro.criteria.likeness import is_raised_by_library
from repro.model.findings import Findings, Judgement
from repro.model.observation import Observation
from repro.model.results import Verdict

AS_REPORTED = ", as the report says"


@dataclass(frozen=True)
class Reported(Criterion):
    first_judged: int = field(default=0, kw_only=True)
    """The oldest place that shows the bug or passes. Before it, an error means "not yet"."""

    def verdict_on(self, run: Observation, standing: Standing) -> Verdict:
        verdict = super().verdict_on(run, standing)
        too_early = standing.place < self.first_judged and is_raised_by_library(run)
        return "untestable" if verdict == "different" and too_early else verdict

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return (one.verdict == "bad") == (other.verdict == "bad")

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if conclusion.status != "never":
            return conclusion
        instead = Counter(findings.judgements[place].detail for place in reversed(findings.testable))
        seen = "; ".join(f"{count} of them: {detail}" for detail, count in instead.most_common(3))
        story = f"what the report describes was not seen in {conclusion.tried}. Instead, {seen}"
        return replace(conclusion, lead="Not reproduced", story=story)

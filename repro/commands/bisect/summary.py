"""Sums up a bisection in one sentence, such as "introduced between 1.7.1 and 1.8.0"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.axes.axis import Axis
from repro.criteria.criterion import Conclusion
from repro.model.findings import Findings, Judgement
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.model.results import ChangeKind, Status

_KINDS: dict[tuple[str, str], ChangeKind] = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}
_OTHER_CHANGES = {
    ("good", "good"): "the output changed",
    ("bad", "different"): "became another failure",
    ("different", "bad"): "replaced another failure",
    ("good", "different"): "another failure began",
    ("different", "good"): "another failure ended",
}
_AT_NEWEST = {
    "bad": "Present in",
    "good": "Not in",
    "different": "Fails differently in",
    "untestable": "Untestable in",
}


def kind_of(before: Judgement, after: Judgement) -> ChangeKind:
    return _KINDS.get((before.verdict, after.verdict), "changed")


@dataclass(frozen=True)
class Summary:
    question: Question
    axis: Axis
    findings: Findings
    rounding: Sequence[tuple[int, int]] = ()
    """The pairs of build indexes between which the output changed only by rounding."""

    def conclusion(self) -> Conclusion:
        findings = self.findings
        tried = f"{len(findings.judgements)} of {len(self.axis.points)} {self.axis.noun}s"
        if not findings.testable:
            return Conclusion("inconclusive", self._why_no_answer(tried), "No answer", tried)
        status: Status = "changed" if findings.edges else "always" if findings.having("bad") else "never"
        sentence = (
            self._not_seen(tried)
            if status == "never"
            else ", ".join([*self._present_since(), *self._changes()])
        )
        if status == "always":
            return self._always(sentence, tried)
        return Conclusion(status, sentence, self._newest(), tried)

    def _always(self, origin: str, tried: str) -> Conclusion:
        bad, noun = self.findings.having("bad"), self.axis.noun
        is_in_newest = bad[-1] == self.question.newest
        if len(bad) == 1:
            sentence = f"present in {self.question.labels[bad[0]]}, the only {noun} that could be tested"
        else:
            end = (
                f"still in {self._newest_in_words()}"
                if is_in_newest
                else f"up to {self.question.labels[bad[-1]]}"
            )
            sentence = f"{origin}, and {end}. It is in each of the {len(bad)} {noun}s tested"
        opening = "" if is_in_newest else self._newest()
        return Conclusion("always", f"{sentence}, so no {noun} is to blame", opening, tried)

    def _newest_in_words(self) -> str:
        return (
            f"the newest {self.axis.noun}{' in the range' * self.axis.limited} ({self.question.labels[-1]})"
        )

    def _newest(self) -> str:
        judgement, newest = self.findings.judgements.get(self.question.newest), self._newest_in_words()
        if judgement and judgement.verdict == "different" and judgement.example.passed:
            return f"Neither the bad output nor the good one in {newest}"
        if judgement and judgement.verdict == "different" and self._bug_is_an_output():
            return f"Fails instead in {newest}"
        return f"{_AT_NEWEST[judgement.verdict]} {newest}" if judgement else ""

    def _bug_is_an_output(self) -> bool:
        bad = [self.findings.judgements[place] for place in self.findings.having("bad")]
        return any(judgement.example.passed for judgement in bad)

    def _not_seen(self, tried: str) -> str:
        sentence = f"the bug was not seen in {tried}"
        if count := len(self.findings.having("untestable")):
            sentence += f" ({count} of them could not be tested)"
        if count := len(self.findings.having("different")):
            sentence += f" ({count} of them fail in another way)"
        return sentence

    def _why_no_answer(self, tried: str) -> str:
        judgements = list(self.findings.judgements.values())
        if not judgements:
            return f"no {self.axis.noun} could be installed"
        furthest = max(reversed(judgements), key=lambda one: one.example.top_line or 0)
        if furthest.obstacle == Obstacle.ENVIRONMENT:
            return f"nothing could be tested in {tried}: {furthest.detail}"
        return f"the script is broken everywhere it was tried ({tried}): {furthest.detail}"

    def _present_since(self) -> Iterator[str]:
        first = self.findings.testable[0]
        if self.findings.judgements[first].verdict == "bad" and self.axis.prior.open_ended:
            since = "it could first be tested" if first else f"the oldest {self.axis.noun} searched"
            yield f"present since {since} ({self.question.labels[first]})"
        elif not self.findings.edges:
            yield f"present in {self.question.labels[first]}"

    def _changes(self) -> Iterator[str]:
        labels, previous = self.question.labels, None
        for left, right in sorted(self.findings.edges, key=self.rounding.__contains__):
            before, after = self.findings.judgements[left], self.findings.judgements[right]
            what = _OTHER_CHANGES.get((before.verdict, after.verdict), kind_of(before, after))
            if self._bug_is_an_output() and before.example.passed != after.example.passed:
                what = what.replace("another failure", "a failure")
            if before.output is not None and after.output is not None and kind_of(before, after) == "changed":
                what = "the output changed"
            if (left, right) in self.rounding:
                what = "only rounding changed"
            untested = f" ({right - left - 1} between could not be judged)" if right - left > 1 else ""
            between = f"between {labels[left]} and {labels[right]}{untested}"
            yield f"{'and' if what == previous else what} {between}"
            previous = what

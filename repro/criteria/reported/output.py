"""A reported output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from repro.criteria.criterion import Criterion, Standing
from repro.criteria.reported.base import AS_REPORTED, Reported
from repro.criteria.reported.failure import is_the_wanted_error
from repro.criteria.reported.matching import Signs
from repro.criteria.reported.signs import Differ, Misses, Prints, Slot, short
from repro.criteria.reported.values import Item, Likeness
from repro.model.findings import Findings, Judgement
from repro.model.observation import Observation
from repro.model.question import Question
from repro.model.results import Verdict

SIGNS_TOLD = 3


@dataclass(frozen=True)
class ReportedOutput(Reported):
    wrong: Signs
    should_raise: bool = False

    kind = "output"

    def describe(self) -> str:
        signs = self.wrong.signs
        told = list(dict.fromkeys(sign.describe() for sign in signs[-SIGNS_TOLD:]))
        more = [f"{len(signs) - SIGNS_TOLD} more such lines"] * (len(signs) > SIGNS_TOLD)
        return (" or " if self.wrong.each_is_wrong else " and ").join([*told, *more]) + AS_REPORTED

    def shows(self, run: Observation) -> bool:
        return self._outcome(run) is True

    def verdict_on(self, run: Observation, standing: Standing) -> Verdict:
        """What was printed counts, even if the script fails further on."""
        outcome = self._outcome(run)
        if outcome is not None:
            return "bad" if outcome else "good"
        if self.should_raise and is_the_wanted_error(run, standing):
            return "good"
        return "untestable" if run.passed else super().verdict_on(run, standing)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if self._outcome(run) is None:
            return run.headline or "prints nothing like what the report shows"
        printed = self._evidence(run)
        return (
            f"prints {short('; '.join(item.text for item in printed[-SIGNS_TOLD:]), 150)}"
            if printed
            else "passes"
        )

    def same(self, one: Judgement, other: Judgement) -> bool:
        """Two wrong values are one verdict, but two rows."""
        if not super().same(one, other) or one.example.random or one.verdict != "bad":
            return super().same(one, other)
        ours, theirs = self._evidence(one.example), self._evidence(other.example)
        return len(ours) == len(theirs) and all(
            a.likeness(b) >= Likeness.VALUES for a, b in zip(ours, theirs, strict=True)
        )

    def difference(self, before: Judgement, after: Judgement) -> tuple[str, ...] | None:
        sides = (("-", before), ("+", after))
        return tuple(f"{mark} {side.detail.removeprefix('prints ')}" for mark, side in sides)

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        knows_right = any(isinstance(sign, Misses | Differ) for sign in self.wrong.signs)
        is_a_number = any(isinstance(sign, Prints) and sign.slot.item.numbers for sign in self.wrong.signs)
        if findings.edges and is_a_number and not knows_right:
            yield (
                "The report does not say what is right, so any other output counts as good. "
                "If one of those is wrong too, name the wrong ones with --match TEXT."
            )

    def essence(self, bad: Observation, good: Observation | None) -> Criterion:
        """Lines move, so the value may then be printed anywhere."""
        right = self._evidence(good) if good else []
        printed = self._evidence(bad)
        wrong = [
            item for item in printed if all(item.likeness(other) < Likeness.TYPES for other in right)
        ] or printed
        signs = tuple(Prints(Slot(item), Likeness.TYPES) for item in wrong[-1:])
        return replace(self, wrong=Signs(signs, each_is_wrong=False)) if signs else self

    def _outcome(self, run: Observation) -> bool | None:
        outcomes = {sign.in_run(run) for sign in self.wrong.signs}
        deciding = self.wrong.each_is_wrong
        return deciding if deciding in outcomes else None if None in outcomes else not deciding

    def _evidence(self, run: Observation) -> list[Item]:
        return list(dict.fromkeys(item for sign in self.wrong.signs for item in sign.evidence(run)))

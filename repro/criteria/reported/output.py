"""The criterion for an output that a report calls wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from math import inf
from weakref import WeakKeyDictionary

from repro.criteria.criterion import Criterion, Position
from repro.criteria.reported.base import AS_REPORTED, Reported
from repro.criteria.reported.caught import prints_a_refusal
from repro.criteria.reported.failure import is_clean_error, is_the_wanted_error
from repro.criteria.reported.matching import Signs
from repro.criteria.reported.signs import (
    MATERIAL,
    Differ,
    DifferInForm,
    Misses,
    PrintsSign,
    Sign,
    Slot,
    short,
)
from repro.criteria.reported.values import ROUNDING, Item, Likeness, items_in
from repro.model.findings import Findings, Judgement
from repro.model.observation import History, Observation
from repro.model.question import Question
from repro.model.results import Verdict

MOST_SIGNS_NAMED = 3

# A cache, as every step of a search judges all runs again, and a random script has hundreds that differ.
_OUTCOMES: WeakKeyDictionary[Observation, dict[Signs, bool | None]] = WeakKeyDictionary()


@dataclass(frozen=True)
class ReportedOutput(Reported):
    wrong: Signs
    should_raise: bool = False
    source: str = AS_REPORTED
    """How the output is known to be wrong, as the end of a sentence, such as ", as the report says"."""
    right: Observation | None = None
    """A run with the right result: of a release said to work, or else of the newest build, if it is fixed."""
    example: Observation | None = None
    """The newest run that has the bug."""
    last_wrong: int | None = None
    """The index of the newest build that prints the result, if that build still has the bug."""
    first_as_pasted: int = 0
    """The index of the oldest build that prints the exact value that the report calls wrong."""

    kind = "output"

    def describe(self) -> str:
        signs = self.wrong.signs
        signs = signs[-1:] if all(isinstance(sign, Differ) for sign in signs) else signs
        words = list(dict.fromkeys(sign.describe() for sign in signs[-MOST_SIGNS_NAMED:]))
        more = [f"{len(signs) - MOST_SIGNS_NAMED} more such lines"] if len(signs) > MOST_SIGNS_NAMED else []
        return (" or " if self.wrong.each_is_wrong else " and ").join([*words, *more]) + self.source

    def shows(self, run: Observation) -> bool:
        return self._outcome(run) is True

    def varies_in(self, runs: Sequence[Observation]) -> bool:
        printing = [run for run in runs if self._outcome(run) is not None and not run.random]
        return not all(self._print_the_same(*pair, MATERIAL) for pair in pairwise(printing))

    def fitted_to(self, history: History) -> Reported:
        printing = {place: runs[0] for place, runs in history.items() if self._outcome(runs[0]) is not None}
        if not any(map(self.shows, printing.values())):
            return Reported.fitted_to(replace(self, right=None), history)
        last = max(printing)
        fitted = replace(self, wrong=replace(self.wrong, signs=self._informative_signs(printing[last])))
        is_fixed = not fitted.shows(printing[last])
        # A release that is said to work may have the symptoms all the same.
        stated = self.right if self.right and fitted._outcome(self.right) is False else None
        as_pasted = (place for place, run in printing.items() if self._prints_pasted_value(run))
        fitted = replace(
            fitted,
            example=[run for run in printing.values() if self.shows(run)][-1],
            right=stated or (printing[last] if is_fixed else None),
            last_wrong=None if is_fixed else last,
            first_as_pasted=min(as_pasted, default=0),
        )
        return Reported.fitted_to(fitted, history)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        """Judges a run by what it printed, even if the script fails further on."""
        outcome = self._outcome(run)
        if outcome and position.nothing_older_ran and position.place < self.first_as_pasted:
            # The script may have meant something else in such old releases.
            return "untestable"
        if outcome is not None:
            return "bad" if outcome else "untestable" if self._is_a_third_value(run) else "good"
        if self.should_raise and is_the_wanted_error(run, position):
            return "good"
        # A wrong result is often fixed by refusing the input.
        is_refused = is_clean_error(run) or (run.passed and prints_a_refusal(run))
        if is_refused and self.last_wrong is not None and position.place > self.last_wrong:
            return "good"
        return "untestable" if run.passed else super().verdict_on(run, position)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if self._outcome(run) is None:
            return run.headline or "prints nothing like what the report shows"
        printed = self._evidence(run)
        words = f"prints {short('; '.join(item.text for item in printed[-MOST_SIGNS_NAMED:]), 150)}"
        third = (
            ", which is neither the reported output nor known to be right" if verdict == "untestable" else ""
        )
        return words + third if printed else "passes"

    def same(self, one: Judgement, other: Judgement) -> bool:
        """Whether two builds can share a row of the timeline. Different wrong values get separate rows."""
        if not super().same(one, other) or one.example.random or one.verdict != "bad":
            return super().same(one, other)
        return self._print_the_same(one.example, other.example)

    def difference(self, before: Judgement, after: Judgement) -> tuple[str, ...] | None:
        sides = (("-", before), ("+", after))
        return tuple(f"{mark} {side.detail.removeprefix('prints ')}" for mark, side in sides)

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if findings.edges and not self._knows_right() and not self.right:
            yield (
                "The report does not say what is right, so any other output counts as good. "
                "If one of those is wrong too, name the wrong ones with --match TEXT."
            )

    def for_shrinking(self, bad: Observation, good: Observation | None) -> Criterion:
        """Returns a criterion that accepts the wrong value from any line, since shrinking moves lines."""
        right = self._evidence(good) if good else []
        printed = self._evidence(bad)
        wrong = [
            item for item in printed if all(item.likeness(other) < Likeness.TYPES for other in right)
        ] or printed
        signs = tuple(PrintsSign(Slot(item), Likeness.TYPES) for item in wrong[-1:])
        return replace(self, wrong=Signs(signs, each_is_wrong=False)) if signs else self

    def _informative_signs(self, newest: Observation) -> tuple[Sign, ...]:
        """Returns only the symptoms that the newest run no longer has, since any others are not the bug.

        All are kept if the newest run has them all, or if each is wrong by itself. Tests that two results
        differ are always narrowed, as results that agree only in old releases agree by chance.
        """
        gone = tuple(sign for sign in self.wrong.signs if sign.in_run(newest) is False)
        may_narrow = not self.wrong.each_is_wrong or all(isinstance(one, Differ) for one in self.wrong.signs)
        return gone if gone and may_narrow else self.wrong.signs

    def _knows_right(self) -> bool:
        """Whether a run without the symptoms is known to be right.

        It is if the symptom is "prints nan". It is not for "prints 0.5", since 0.7 may be wrong too.
        """
        signs = self.wrong.signs
        is_a_number = any(isinstance(sign, PrintsSign) and sign.is_exact for sign in signs)
        return not is_a_number or any(isinstance(sign, Misses | Differ | DifferInForm) for sign in signs)

    def _is_a_third_value(self, run: Observation) -> bool:
        """Whether the run prints a value that is neither the reported one nor known to be right."""
        if self.example is None or self._knows_right():
            return self._agrees_on_another_value(run)
        if self._is_nearly_as_pasted(run):
            return True
        if self.wrong.draws and self._has_other_inputs(run, self.example):
            return True
        if self.right is not None:
            return not self._print_the_same(run, self.right, MATERIAL)
        return bool(self.wrong.contrast and self.wrong.contrast.in_run(run))

    def _agrees_on_another_value(self, run: Observation) -> bool:
        """Whether the run's two compared results, though equal, differ from those of the fixed build.

        Both may then be wrong, so their agreement is not a fix.
        """
        is_of_pairs = all(isinstance(sign, Differ) for sign in self.wrong.signs)
        if not is_of_pairs or self.right is None or self.wrong.draws or run.random:
            return False
        sides = self._evidence(run)[-1:] + self._evidence(self.right)[-1:]
        return MATERIAL < sides[0].distance(sides[-1]) < inf

    def _has_other_inputs(self, run: Observation, bad: Observation) -> bool:
        """Whether the values printed before the result, taken to be its inputs, differ between the two runs.

        Releases can draw different random numbers from the same seed.
        """
        results = self._evidence(bad)
        inputs = takewhile(lambda item: item not in results, items_in(bad.stdout))
        pairs = zip(inputs, items_in(run.stdout), strict=False)
        return any(MATERIAL < one.distance(other) < inf for one, other in pairs)

    def _is_nearly_as_pasted(self, run: Observation) -> bool:
        """Whether the run's results are so near the report's wrong ones that they cannot count as fixed."""
        signs = [sign for sign in self.wrong.signs if isinstance(sign, PrintsSign) and not sign.in_run(run)]
        return all(
            any(sign.slot.item.distance(item) < self.wrong.drift for item in sign.evidence(run))
            for sign in signs
        )

    def _prints_pasted_value(self, run: Observation) -> bool:
        seen = [
            sign for sign in self.wrong.signs if isinstance(sign, Misses) and sign.slot.item != sign.expected
        ]
        return self.shows(run) and any(
            PrintsSign(one.slot, one.likeness, one.tolerance).in_run(run) for one in seen
        )

    def _print_the_same(self, one: Observation, other: Observation, tolerance: float = ROUNDING) -> bool:
        ours, theirs = self._evidence(one), self._evidence(other)
        return len(ours) == len(theirs) and all(
            a.likeness(b, tolerance) >= Likeness.VALUES or a.distance(b) < tolerance
            for a, b in zip(ours, theirs, strict=True)
            if a.values or b.values
        )

    def _outcome(self, run: Observation) -> bool | None:
        known = _OUTCOMES.setdefault(run, {})
        if self.wrong not in known:
            outcomes = {sign.in_run(run) for sign in self.wrong.signs}
            deciding = self.wrong.each_is_wrong
            known[self.wrong] = (
                deciding if deciding in outcomes else None if None in outcomes else not deciding
            )
        return known[self.wrong]

    def _evidence(self, run: Observation) -> list[Item]:
        return list(dict.fromkeys(item for sign in self.wrong.signs for item in sign.evidence(run)))

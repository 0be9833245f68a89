"""Which of the things that a report shows is the bug.

Most of a pasted output is background: inputs, reference results, random numbers. The runs tell which part
can be reproduced, and which of that changes between releases.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from repro.criteria.reported.signs import Differ, Mentions, Misses, Prints, PrintsAbout, Sign, Slot
from repro.criteria.reported.values import ROUNDING, Item, Likeness, items_in
from repro.model.claims import Claims, Shown
from repro.model.observation import Observation

MOST_ITEMS_TO_PAIR = 12

_DIFFERENCE = re.compile(r"diff|err|delta|deviat|gap|mismatch")
_OPPOSITES = {"True": "False", "False": "True"}


@dataclass(frozen=True)
class Signs:
    signs: tuple[Sign, ...]
    each_is_wrong: bool
    """Then any of them makes a run bad. Otherwise it takes them all, since some are only background."""


@dataclass(frozen=True)
class _Claimed:
    slot: Slot
    shown: Shown


def choose_signs(claims: Claims, runs: Sequence[Observation]) -> Signs | None:
    """`runs` are those so far, with the likeliest to be like the reporter's last. None leaves it open."""
    matching = _Matching(claims, runs)
    for known_wrong in (matching.missed_expectations, matching.blamed, matching.pairs_that_come_to_agree):
        if signs := tuple(dict.fromkeys(known_wrong())):
            return Signs(signs, each_is_wrong=True)
    return matching.whole_output() or matching.words()


class _Matching:
    def __init__(self, claims: Claims, runs: Sequence[Observation]) -> None:
        self.claims, self.runs = claims, [run for run in runs if run.stdout]
        self.is_random = any(run.random for run in runs)
        claimed = [one for shown in claims.shown for one in _slots(shown)]
        # With no run to go by yet, everything is taken at its word.
        printed = [one for one in claimed if not self.runs or any(map(one.slot.counterparts, self.runs))]
        self.seen = [one for one in printed if not (one.shown.expected or one.shown.in_passing)]
        self.said = [one for one in printed if one.shown.in_passing and not one.shown.expected]
        self.expected = [one for one in claimed if one.shown.expected and one.slot.item.values]
        items = [one.slot.item for one in claimed if one.slot.item.values][:MOST_ITEMS_TO_PAIR]
        # A report about the last digits is held to them.
        self.tolerance = min(
            ROUNDING, *(gap / 4 for a, b in combinations(items, 2) if (gap := a.distance(b))), ROUNDING
        )
        self.reproduced = {
            one: sign for one in (*self.seen, *self.said) if (sign := self._reproducing(one.slot))
        }
        self.anchor = max(
            reversed(self.runs),
            key=lambda run: sum(bool(sign.in_run(run)) for sign in self.reproduced.values()),
            default=None,
        )

    def missed_expectations(self) -> Iterator[Sign]:
        for wish in self.expected:
            right, wrong = wish.slot.item, self._wrong_twin(wish)
            if wrong is None and any(
                right.likeness(one.slot.item) == Likeness.TYPES
                for one in self.seen
                if one.slot.position == wish.slot.position
            ):
                continue  # It is the same in what was seen and what was expected.
            only_types = wrong and right.has_values_of(wrong.slot.item, self.tolerance)
            sign = Misses(
                (wrong or wish).slot, right, Likeness.TYPES if only_types else Likeness.VALUES, self.tolerance
            )
            outcomes = self._outcomes(sign)
            was_seen = wrong is not None and wrong in self.reproduced
            if wrong is None:
                has_a_place = any(
                    len(found := sign.evidence(run)) == 1 and len(found[0].values) == len(right.values)
                    for run in self.runs
                )
                is_definite = not self.is_random or right.is_truth
                trusted = outcomes == {True, False} or (
                    (has_a_place or not self.runs) and is_definite and not (self.seen or self.said)
                )
                trusted = trusted and (
                    False in outcomes or not wish.shown.in_passing or right.is_truth or len(right.values) > 1
                )
            else:
                # A sentence may be about something else, so it counts only once some release bears it out.
                trusted = False in outcomes or (was_seen and not wish.shown.in_passing)
            if trusted:
                yield sign

    def blamed(self) -> Iterator[Sign]:
        """What the author calls wrong, and NaN, which nobody shows as background."""
        for one in self.seen:
            is_wrong = one.shown.blamed or (
                one.shown.blamed is None and "nan" in one.slot.item.non_finite and self._names_nan()
            )
            if is_wrong and one in self.reproduced:
                yield self.reproduced[one]

    def pairs_that_come_to_agree(self) -> Iterator[Sign]:
        for sign in self._pairs():
            if False in self._outcomes(sign) and self.anchor and sign.in_run(self.anchor):
                yield sign

    def whole_output(self) -> Signs | None:
        claimed = [
            one
            for one in self.seen
            if one.shown.blamed is not False and (one.slot.item.values or one in self.reproduced)
        ]
        claimed = claimed or [one for one in self.said if one in self.reproduced and not self._is_a_word(one)]
        at_anchor = [
            self.reproduced[one]
            for one in claimed
            if one in self.reproduced and (self.anchor is None or self.reproduced[one].in_run(self.anchor))
        ]
        missing = [one for one in claimed if one not in self.reproduced]
        if changing := [sign for sign in at_anchor if False in self._outcomes(sign)]:
            return Signs(tuple(changing), each_is_wrong=False)
        if not missing:
            return Signs(tuple(at_anchor), each_is_wrong=False) if at_anchor else None
        if not self.is_random:
            never = (Prints(one.slot, Likeness.VALUES, self.tolerance) for one in missing)
            return Signs(tuple(never), each_is_wrong=False)
        # Random numbers cannot be reproduced, but what the script concludes from them can.
        conclusions = [one for one in claimed if one.slot.item.is_truth or one.slot.item.non_finite]
        if conclusions:
            return Signs(
                tuple(
                    self.reproduced.get(one) or Prints(one.slot, Likeness.NON_FINITE) for one in conclusions
                ),
                each_is_wrong=False,
            )
        sizes = [sign for sign in at_anchor if isinstance(sign, PrintsAbout)]
        pairs = [sign for sign in self._pairs() if self._outcomes(sign)] if self.claims.differs else []
        return Signs(tuple(sizes or pairs[-1:]), each_is_wrong=False) if sizes or len(pairs) == 1 else None

    def words(self) -> Signs | None:
        """NaN, or the wrong one of True and False, where only a sentence speaks of it."""
        words = [_word(one.slot.item) for one in self.said if self._is_a_word(one)]
        words += [_OPPOSITES[_word(one.slot.item)] for one in self.expected if one.slot.item.is_truth]
        for word in words:
            counts = [len(Mentions(word).evidence(run)) for run in self.runs if run.passed]
            if any(counts) or not self.runs:
                fewest = min(counts, default=0)
                return Signs(
                    (Mentions(word, fewest + 1 if fewest < max(counts, default=0) else 1),),
                    each_is_wrong=True,
                )
        return None

    def _reproducing(self, slot: Slot) -> Sign | None:
        """The strictest sense in which some run has printed it."""
        signs: list[Sign] = [
            Prints(slot, likeness, self.tolerance)
            for likeness in (Likeness.TYPES, Likeness.VALUES, Likeness.NON_FINITE)
        ]
        is_a_difference = (
            len(slot.item.values) <= 2
            and any(slot.item.numbers[-1:])
            and _DIFFERENCE.search(" ".join(slot.item.label))
        )
        # Its exact size depends on the machine as well as on the inputs.
        signs[:0] = [PrintsAbout(slot)] if is_a_difference else []
        return next((sign for sign in signs if not self.runs or True in self._outcomes(sign)), None)

    def _wrong_twin(self, wish: _Claimed) -> _Claimed | None:
        """The item that was seen in the place of an expected one."""
        right = wish.slot.item

        def fit(one: _Claimed) -> tuple[bool, ...]:
            slot = one.slot
            return (
                slot.lines == wish.slot.lines is not None,
                bool(one.shown.blamed),
                not one.shown.in_passing,
                (slot.position, slot.among) == (wish.slot.position, wish.slot.among),
            )

        def is_twin(one: _Claimed) -> bool:
            item = one.slot.item
            in_its_place = wish.slot.lines in (None, one.slot.lines) and (
                item.label == right.label or not right.label
            )
            lines_up = (
                wish.slot.among == 1
                or wish.slot.among != one.slot.among
                or wish.slot.position == one.slot.position
            )
            same_form = item.is_truth == right.is_truth and (
                len(right.values) in (1, len(item.values))
                or wish.slot.lines is not None
                or not wish.shown.in_passing
            )
            return (
                in_its_place
                and lines_up
                and same_form
                and bool(item.values)
                and one.shown.blamed is not False
                and right.likeness(item, self.tolerance) < Likeness.TYPES
            )

        return max(filter(is_twin, reversed([*self.seen, *self.said])), key=fit, default=None)

    def _pairs(self) -> Iterator[Differ]:
        slots = [one.slot for one in self.seen if one.slot.item.values and not one.slot.item.is_truth][
            -MOST_ITEMS_TO_PAIR:
        ]
        for one, other in combinations(slots, 2):
            if len(one.item.values) == len(other.item.values) and one.item.distance(other.item):
                yield Differ(one, other)

    def _outcomes(self, sign: Sign) -> set[bool]:
        return {outcome for run in self.runs if (outcome := sign.in_run(run)) is not None}

    def _names_nan(self) -> bool:
        return any(shown.in_passing and shown.blamed and shown.text == "nan" for shown in self.claims.shown)

    @staticmethod
    def _is_a_word(one: _Claimed) -> bool:
        item = one.slot.item
        return len(item.values) == 1 and bool(item.is_truth or item.non_finite)


def _slots(shown: Shown) -> Iterator[_Claimed]:
    items = items_in(re.sub(r"(?i)\b(nan|inf)s\b", r"\1", shown.text))
    totals, counted = Counter(item.label for item in items if item.values), Counter[tuple[str, ...]]()
    for item in items:
        slot = Slot(item, shown.lines)
        yield _Claimed(
            replace(slot, position=counted[item.label], among=totals[item.label]) if item.values else slot,
            shown,
        )
        counted[item.label] += bool(item.values)


def _word(item: Item) -> str:
    return str(item.values[0].meaning).lstrip("-")

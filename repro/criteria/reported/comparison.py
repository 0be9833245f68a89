"""Compares the output that a report shows with the runs so far."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from repro.criteria.reported.signs import PrintsAbout, PrintsSign, Sign, Slot
from repro.criteria.reported.values import ROUNDING, Item, Likeness, items_in
from repro.model.claims import Claim, CodeFacts, Shown
from repro.model.observation import Observation

MOST_ITEMS_TO_PAIR = 12
# Among more single numbers than this, two that vary will agree somewhere by accident.
FEW_RESULTS = 4
# An author writes 0.02 for 0.020000000000000004.
DOUBLE_ROUNDING = 1e-14

_GPU = re.compile(r"(?i)cuda|gpu|\b(?:mps|xpu)\b")
_DIFFERENCE = re.compile(r"diff|err|delta|deviat|gap|mismatch")


@dataclass(frozen=True)
class Claimed:
    """One line or tensor of a report's output, with the passage (`shown`) that it comes from."""

    slot: Slot
    shown: Shown

    @property
    def item(self) -> Item:
        return self.slot.item

    @property
    def is_of_a_gpu(self) -> bool:
        return self.shown.on_gpu or bool(_GPU.search(self.item.text))


class OutputComparison:
    """Matches the lines and tensors that a report shows with what the runs printed.

    Of runs that match equally well the last is used, so put the reporter's release last in `runs`. If `runs`
    is empty, everything that the report shows counts as reproduced.
    """

    def __init__(self, claim: Claim, code: CodeFacts, runs: Sequence[Observation]) -> None:
        self.claim, self.code, self.runs = claim, code, [run for run in runs if run.stdout]
        self.is_random = any(run.random for run in runs)

        claimed = [one for shown in claim.shown for one in items_of(shown)]
        claimed = [
            replace(one, shown=replace(one.shown, on_gpu=True))
            if {*claim.gpu_names} & {*one.item.label}
            else one
            for one in claimed
        ]
        claimed = _lined_up(list(_detach_misplaced(claimed, self.runs)), self.runs)
        self.expected = [one for one in claimed if one.shown.expected and one.item.values]
        printed = [one for one in claimed if not one.shown.expected and self._has_counterpart(one)]
        self.pasted = [one for one in printed if not one.shown.in_passing]
        self.contrasts_devices = any(_is_contrasted(one, self.pasted) for one in self.pasted)
        """The report shows differing GPU and CPU results. The GPU's may be right, and are ignored."""
        if self.contrasts_devices:
            self.pasted = [one for one in self.pasted if not one.is_of_a_gpu]
            printed = [one for one in printed if not one.is_of_a_gpu]
        self.mentioned = [one for one in printed if one.shown.in_passing]

        # For a report about the last digits, the tolerance must be finer than the gaps that it shows.
        items = [one.item for one in claimed if one.item.values][:MOST_ITEMS_TO_PAIR]
        gaps = (one.distance(other) for one, other in combinations(items, 2))
        least = 0 if len(items) == 2 else DOUBLE_ROUNDING
        self.tolerance = min([ROUNDING, *(gap / 4 for gap in gaps if gap > least)])

        self.reproduced = {one: sign for one in printed if (sign := self._reproducing(one.slot))}
        """For each of the report's results that some run printed, the strictest test that finds it."""
        self._closest_run = max(reversed(self.runs), key=self._count_reproduced, default=None)

    def outcomes(self, sign: Sign) -> set[bool]:
        return {outcome for run in self.runs if (outcome := sign.in_run(run)) is not None}

    def is_as_reported(self, sign: Sign) -> bool:
        """Whether `sign` holds in the run whose output best matches the report. True if there is no run."""
        return self._closest_run is None or bool(sign.in_run(self._closest_run))

    def may_be_as_reported(self, sign: Sign) -> bool:
        """Whether any of the runs most like the report has this symptom. Random runs often tie for that."""
        most = self._count_reproduced(self._closest_run) if self._closest_run else 0
        return any(sign.in_run(run) and self._count_reproduced(run) == most for run in self.runs)

    def _has_counterpart(self, one: Claimed) -> bool:
        return not self.runs or any(map(one.slot.counterparts, self.runs))

    def _count_reproduced(self, run: Observation) -> int:
        return sum(bool(sign.in_run(run)) for sign in self.reproduced.values())

    def _reproducing(self, slot: Slot) -> Sign | None:
        item = slot.item
        has_dtype = self.claim.is_about_types or "dtype" in item.text or not item.values
        levels = ([Likeness.TYPES] if has_dtype else []) + [Likeness.VALUES, Likeness.NON_FINITE]
        signs: list[Sign] = [PrintsSign(slot, likeness, self.tolerance) for likeness in levels]
        if is_a_difference(slot, self.code) and item.numbers[-1]:
            # Its exact size depends on the machine as well as on the inputs.
            signs.insert(0, PrintsAbout(slot))
        return next((sign for sign in signs if not self.runs or True in self.outcomes(sign)), None)


def _detach_misplaced(claimed: list[Claimed], runs: Sequence[Observation]) -> Iterator[Claimed]:
    """Yields each of `claimed`, and lets one that was tied to the wrong `print` match any line of output.

    A comment below several prints is tied to the last, but its first value may be from an earlier one. That
    is assumed if the runs print the value elsewhere, and never at that `print`.
    """

    def is_printed(slot: Slot) -> bool:
        found = (item for run in runs for item in slot.candidates(run))
        return any(slot.item.likeness(item) >= Likeness.VALUES for item in found)

    for one in claimed:
        there = [
            other for other in claimed if other.slot.lines == one.slot.lines and not other.shown.expected
        ]
        is_first_of_several = one.slot.lines and there[1:] and there[0] is one and one.item.values
        anywhere = replace(one.slot, lines=None)
        is_misplaced = is_first_of_several and not is_printed(one.slot) and is_printed(anywhere)
        yield replace(one, slot=anywhere) if is_misplaced else one


def _lined_up(claimed: list[Claimed], runs: Sequence[Observation]) -> list[Claimed]:
    """Corrects each pasted value's position, using the passing run that best matches the report.

    A report may paste only part of the output: its one "loss" line may be the tenth that a run prints.
    """
    seen = [one for one in claimed if one.item.values and not one.shown.expected]

    def places(one: Claimed, run: Observation) -> list[int]:
        candidates = enumerate(one.slot.candidates(run))
        return [place for place, item in candidates if one.item.likeness(item) >= Likeness.VALUES]

    def likeness(run: Observation) -> tuple[int, int]:
        found = [(one.slot.position, places(one, run)) for one in seen]
        return sum(bool(at) for _, at in found), sum(position in at for position, at in found)

    distinct = {run.stdout: run for run in reversed(runs) if run.passed}.values()
    likest = max(distinct, key=likeness, default=None)
    if likest is None:
        return claimed
    moved = {}
    for one in seen:
        found, among = places(one, likest), len(one.slot.candidates(likest))
        if found and among != one.slot.among and not (one.shown.in_passing and found[1:]):
            position = min(found, key=lambda place: abs(place - one.slot.position))
            moved[one] = replace(one, slot=replace(one.slot, position=position, among=among))
    return [moved.get(one, one) for one in claimed]


def _is_contrasted(one: Claimed, pasted: Sequence[Claimed]) -> bool:
    """Whether `one` is a GPU result that differs from a pasted CPU result of the same length."""
    on_cpu = (other.item for other in pasted if not other.is_of_a_gpu)
    is_its_twin = (
        len(item.values) == len(one.item.values)
        and item.is_truth == one.item.is_truth
        and item.distance(one.item)
        for item in on_cpu
    )
    return one.is_of_a_gpu and any(is_its_twin)


def is_a_difference(slot: Slot, code: CodeFacts) -> bool:
    """Whether a printed number is the difference between two results, as in "max diff: 0.3".

    A number without a label counts only if the script's last print computes a difference and prints it.
    """
    item = slot.item
    if item.label:
        is_named = _DIFFERENCE.search(" ".join(item.label))
        return len(item.values) <= 2 and bool(item.numbers and is_named)
    is_last = slot.position == slot.among - 1 and slot.lines in (None, code.last_difference)
    return code.last_difference is not None and is_last and len(item.values) == len(item.numbers) == 1


def items_of(shown: Shown) -> Iterator[Claimed]:
    items = items_in(re.sub(r"(?i)\b(nan|inf)s\b", r"\1", shown.text))
    totals = Counter(item.label for item in items if item.values)
    counted: Counter[tuple[str, ...]] = Counter()
    for item in items:
        if item.values:
            yield Claimed(Slot(item, shown.lines, counted[item.label], totals[item.label]), shown)
            counted[item.label] += 1
        else:
            yield Claimed(Slot(item, shown.lines), shown)

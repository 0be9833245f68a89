"""Matches the values that a report says it expected with the printed values that it got instead."""

from collections.abc import Iterator
from itertools import pairwise

from repro.criteria.reported.comparison import Claimed, OutputComparison, items_of
from repro.criteria.reported.signs import MATERIAL, Misses
from repro.criteria.reported.values import Likeness
from repro.model.claims import Shown


def missed_expectations(compared: OutputComparison) -> Iterator[Misses]:
    """Yields a test for each printed value that the report says should be something else.

    If the report gives several expected values for one printed value, one that some release prints is
    preferred, since the others may be for other inputs.
    """
    signs = sorted(_all_missed(compared), key=lambda sign: False not in compared.outcomes(sign))
    if not (compared.pasted or compared.mentioned) and _is_misread(signs, compared):
        return
    for number, sign in enumerate(signs):
        if all(sign.slot != earlier.slot for earlier in signs[:number]):
            yield sign


def _all_missed(compared: OutputComparison) -> Iterator[Misses]:
    places: dict[object, list[Claimed]] = {}
    for wanted in compared.expected:
        # Cached, as a report may have a thousand expected values, and those that differ only in their numbers
        # have the same candidates.
        form = (wanted.item.label, wanted.item.is_truth, len(wanted.item.values), wanted.shown.in_passing)
        key = (*form, wanted.slot.lines, wanted.slot.position, wanted.slot.among, wanted.shown.instead_of)
        if key not in places:
            places[key] = _seen_instead_of(wanted, compared)
        unlike = (
            one for one in places[key] if wanted.item.likeness(one.item, compared.tolerance) < Likeness.TYPES
        )
        if wrong := next(unlike, None):
            only_types = wanted.item.has_values_of(wrong.item, compared.tolerance)
            likeness = Likeness.TYPES if only_types else Likeness.VALUES
            sign = Misses(wrong.slot, wanted.item, likeness, compared.tolerance)
            # A sentence may be about something else, so it counts only once some release confirms it.
            is_borne_out = False in compared.outcomes(sign)
            if wrong in compared.reproduced and compared.runs and not compared.may_be_as_reported(sign):
                continue  # The reporter's output would pass, so the value belongs elsewhere.
            if is_borne_out or (wrong in compared.reproduced and not wanted.shown.in_passing):
                yield sign
        elif not _was_seen_too(wanted, compared):
            sign = Misses(wanted.slot, wanted.item, Likeness.VALUES, compared.tolerance)
            if compared.outcomes(sign) == {True, False} or _is_trusted_alone(sign, wanted, compared):
                yield sign


def _seen_instead_of(wanted: Claimed, compared: OutputComparison) -> list[Claimed]:
    """Returns the printed results that the reporter may have got instead of `wanted`, the likeliest first."""
    corrected = [one.slot for one in items_of(Shown(wanted.shown.instead_of))][-1:]

    def fit(one: Claimed) -> tuple[bool, ...]:
        same_line = one.slot.lines is not None and one.slot.lines == wanted.slot.lines
        same_turn = (one.slot.position, one.slot.among) == (wanted.slot.position, wanted.slot.among)
        is_named = any(slot.item == one.item for slot in corrected)
        is_that_line = is_named and corrected[0].position == one.slot.position
        return (
            is_named,
            is_that_line,
            same_line,
            bool(one.shown.blamed),
            not one.shown.in_passing,
            same_turn,
        )

    candidates = (
        one
        for one in reversed([*compared.pasted, *compared.mentioned])
        if _is_same_print(one, wanted) and _is_comparable(one, wanted) and one.shown.blamed is not False
    )
    return sorted(candidates, key=fit, reverse=True)


def _is_same_print(one: Claimed, wanted: Claimed) -> bool:
    here, there = one.slot, wanted.slot
    lines_up = there.among == 1 or there.among != here.among or there.position == here.position
    return lines_up and there.lines in (None, here.lines) and wanted.item.label in ((), one.item.label)


def _is_comparable(one: Claimed, wanted: Claimed) -> bool:
    if not one.item.values or one.item.is_truth != wanted.item.is_truth:
        return False
    is_explicit = wanted.slot.lines is not None or not wanted.shown.in_passing
    return is_explicit or len(wanted.item.values) in (1, len(one.item.values))


def _was_seen_too(wanted: Claimed, compared: OutputComparison) -> bool:
    """Whether the expected line `wanted` is also in the pasted actual output, and so is not what is wrong."""
    alike = (one for one in compared.pasted if one.slot.position == wanted.slot.position)
    return any(wanted.item.likeness(one.item) == Likeness.TYPES for one in alike)


def _is_trusted_alone(sign: Misses, wanted: Claimed, compared: OutputComparison) -> bool:
    """Whether to judge by an expected value that separates no releases: all print it, or none does.

    That requires a report with no actual output to compare with, and a value that is not a random number.
    """
    right = wanted.item
    if compared.pasted or compared.mentioned or (compared.is_random and not right.is_truth):
        return False
    sizes = ([len(item.values) for item in sign.evidence(run)] for run in compared.runs)
    has_a_place = not compared.runs or [len(right.values)] in sizes
    is_a_stray_number = wanted.shown.in_passing and len(right.values) == 1 and not right.is_truth
    return has_a_place and (False in compared.outcomes(sign) or not is_a_stray_number)


def _is_misread(signs: list[Misses], compared: OutputComparison) -> bool:
    """Whether an expected value was probably misread: no release prints it, yet their values differ.

    Trusting it would give the answer "always bad", and hide that change.
    """
    steady = [run for run in compared.runs if not run.random]
    for sign in (sign for sign in signs if False not in compared.outcomes(sign)):
        printed = [found[0] for run in steady if len(found := sign.evidence(run)) == 1]
        if any(one.distance(other) > MATERIAL for one, other in pairwise(printed)):
            return True
    return False

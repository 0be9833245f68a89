"""Chooses which part of the output that a report shows is the bug.

Most of a pasted output is only context: inputs, reference results, random numbers. The runs tell which part
can be reproduced, and which of that changes between releases.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from repro.criteria.reported.comparison import FEW_RESULTS, MOST_ITEMS_TO_PAIR, Claimed, OutputComparison
from repro.criteria.reported.expectations import missed_expectations
from repro.criteria.reported.signs import Differ, DifferInForm, Mentions, PrintsAbout, PrintsSign, Sign, Slot
from repro.criteria.reported.values import Likeness
from repro.criteria.reported.wording import QUOTED_WORDS
from repro.model.claims import Claim, CodeFacts
from repro.model.observation import Observation

MOST_DRIFT = 0.02

_OPPOSITES = {"True": "False", "False": "True"}


@dataclass(frozen=True)
class Signs:
    """The symptoms by which a run's output is recognised as the reported bug."""

    signs: tuple[Sign, ...]
    each_is_wrong: bool
    """If true, any one symptom makes a run bad. Otherwise it takes all, since some may be harmless."""
    contrast: Differ | None = None
    """The only two results that the report shows, where it compares them."""
    drift: float = 0.0
    """A result within this relative distance of the pasted wrong one does not count as fixed.

    It is 0 unless the report compares two results.
    """
    draws: bool = False
    """Whether the script uses random numbers."""


def choose_signs(claim: Claim, code: CodeFacts, runs: Sequence[Observation]) -> Signs | None:
    """Returns the symptoms to look for in a run's output, or None if nothing in the report can be used.

    Several ways to read the report are tried, the most reliable first.
    """
    compared = OutputComparison(claim, code, runs)
    for reading in (missed_expectations, _blamed, _pairs_that_come_to_agree, _whole_output, _words):
        if signs := tuple(dict.fromkeys(reading(compared))):
            pairs = list(_pairs(compared)) if claim.compares_results else []
            contrast = pairs[0] if len(pairs) == 1 else None
            gaps = (min(pair.one.item.distance(pair.other.item) / 4, MOST_DRIFT) for pair in pairs)
            return Signs(signs, reading is not _whole_output, contrast, min(gaps, default=0), code.draws)
    return None


def _blamed(compared: OutputComparison) -> Iterator[Sign]:
    """Yields tests for the values that the author calls wrong, and for any NaN if they complain of one."""
    names_nan = _is_blamed_outright("nan", compared.claim)
    for one in compared.pasted:
        is_the_nan = names_nan and one.shown.blamed is None and "nan" in one.item.non_finite
        if (one.shown.blamed or is_the_nan) and one in compared.reproduced:
            yield compared.reproduced[one]


def _pairs_that_come_to_agree(compared: OutputComparison) -> Iterator[Sign]:
    for sign in _pairs(compared):
        if False in compared.outcomes(sign) and compared.may_be_as_reported(sign):
            yield sign
    named = [one.item for one in compared.pasted if ": " in one.item.text][-MOST_ITEMS_TO_PAIR:]
    for one, other in combinations(named, 2):
        in_form = DifferInForm((one.text.partition(": ")[0], other.text.partition(": ")[0]))
        is_only_form = one.values == other.values and one.label[1:] != other.label[1:]
        if (
            is_only_form
            and compared.outcomes(in_form) == {True, False}
            and compared.may_be_as_reported(in_form)
        ):
            yield in_form


def _whole_output(compared: OutputComparison) -> list[Sign]:
    reproduced = compared.reproduced
    claimed = [
        one
        for one in compared.pasted
        if one.shown.blamed is not False and (one.item.values or one in reproduced)
    ] or [one for one in compared.mentioned if one in reproduced and not _word(one)]
    as_reported = list(
        filter(compared.is_as_reported, (reproduced[one] for one in claimed if one in reproduced))
    )
    if changing := [sign for sign in as_reported if False in compared.outcomes(sign)]:
        return changing
    if compared.contrasts_devices:
        return []
    if messages := [sign for sign in _messages(claimed) if compared.outcomes(sign) == {True, False}]:
        return messages
    missing = [one for one in claimed if one not in reproduced]
    if not missing:
        headings = [reproduced[one] for one in claimed if one.item.text.strip() in compared.code.strings]
        return as_reported if set(as_reported) - set(headings) else []
    if compared.is_random or compared.code.draws:
        return _conclusions(compared, claimed, as_reported)
    informative = [one for one in claimed if compared.code.compares or not one.item.is_truth]
    conclusions = _conclusions(compared, informative, as_reported)
    if conclusions and all(True in compared.outcomes(sign) for sign in conclusions):
        return conclusions
    # Look for the pasted lines that no run has printed yet, since the bug must be in those.
    return [PrintsSign(one.slot, Likeness.VALUES, compared.tolerance) for one in missing]


def _messages(claimed: list[Claimed]) -> Iterator[Sign]:
    """Yields a test for each printed sentence, such as a caught error's message. Its numbers are ignored."""
    for one in claimed:
        if len(one.item.label) >= QUOTED_WORDS:
            yield PrintsSign(Slot(replace(one.item, values=())), Likeness.TYPES)


def _conclusions(compared: OutputComparison, claimed: list[Claimed], as_reported: list[Sign]) -> list[Sign]:
    """Returns tests for what the script concludes: booleans, NaNs, differences or two unequal results.

    Those can be reproduced even when the random numbers behind them cannot.
    """
    if informative := [one for one in claimed if one.item.is_truth or one.item.non_finite]:
        return [
            compared.reproduced.get(one) or PrintsSign(one.slot, Likeness.NON_FINITE) for one in informative
        ]
    if sizes := [sign for sign in as_reported if isinstance(sign, PrintsAbout)]:
        return [*sizes]
    pairs: list[Sign] = [
        sign for sign in _pairs(compared) if compared.outcomes(sign) and sign.is_of_one_shape
    ]
    return pairs if compared.claim.compares_results and len(pairs) == 1 else []


def _words(compared: OutputComparison) -> list[Sign]:
    """Returns a test for a printed NaN, inf, True or False, for a report that names it only in prose."""
    opposites = (_OPPOSITES.get(_word(one)) for one in compared.expected)
    for word in filter(None, [*map(_word, compared.mentioned), *opposites]):
        if sign := Mentions.among(word, compared.runs):
            # If the word is not an input, printing it less often may be a fix or only half of one.
            return [] if sign.items > 1 and _is_blamed_outright(word, compared.claim) else [sign]
    return []


def _is_blamed_outright(word: str, claim: Claim) -> bool:
    return any(one.in_passing and one.blamed and one.text == word for one in claim.shown)


def _pairs(compared: OutputComparison) -> Iterator[Differ]:
    results = [one for one in compared.pasted if one.item.values and not one.item.is_truth]
    if len(results) > FEW_RESULTS:
        results = [
            one for one in results if one.item.values[1:] or one.item.label or one in compared.reproduced
        ]
    for one, other in combinations(results[-MOST_ITEMS_TO_PAIR:], 2):
        if one.item.distance(other.item):
            yield Differ(one.slot, other.slot)


def _word(one: Claimed) -> str:
    """Returns "nan", "inf", "True" or "False" if that is the line's only value, and otherwise ""."""
    is_a_word = len(one.item.values) == 1 and (one.item.is_truth or one.item.non_finite)
    return str(one.item.values[0].meaning).lstrip("-") if is_a_word else ""

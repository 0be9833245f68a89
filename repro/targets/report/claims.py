"""Gathering what a report says goes wrong, from its blocks, its comments and its sentences."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.model.claims import OWN_VERDICT, Claim, Complaint, Shown
from repro.targets.report.complaints import crash_in, errors_in, is_complaint, warning_in
from repro.targets.report.fragments import FINDER
from repro.targets.report.names import defined_names
from repro.targets.report.remarks import judgement_in, read_remark, split_remark
from repro.targets.report.sentences import (
    DISAGREE,
    FAILS,
    HANG,
    NOT_PROSE,
    QUOTE_REACH,
    TYPES,
    WANTS_CLEAN_ERROR,
    WRONG_RESULT,
    compares_results,
    prose_of,
    sentence_with,
    speaks_of_an_error,
    wants_an_error,
    wish_for_an_error,
)
from repro.targets.report.shown import is_expectation, shown_after, shown_in_block, shown_in_comments
from repro.targets.report.sides import Sides
from repro.targets.report.statements import Reading, Statement
from repro.targets.report.version import is_of_a_nightly, version_hint
from repro.targets.syntax import parse
from repro.targets.tests import is_check

Placed = tuple[Statement, tuple[int, int]]
"""A statement of the script, with its first and last line there."""

MOST_CHARACTERS = 2000

_WARNS = re.compile(r"(?i)warn|deprecat")
_PART_OF_A_TRACEBACK = re.compile(r'Traceback \(most recent|File ".*", line \d|Failed: .* raised')
_OUTERMOST_FRAME = re.compile(r'", line \d+, in <module> *\n(.*\S)')
_AS_RUN = ("{}", "print({})")
_ANNOUNCES_ERROR = re.compile(r"(?i)\b(?:error|exception|fails with)\b[^.]{0,30}$")


def read_claims(readings: Sequence[Reading], placed: Sequence[Placed], source: str) -> list[Claim]:
    """All that one post may be saying goes wrong. A wrong offer costs little, since runs must bear it out."""
    prose = prose_of(readings)
    blocks = [one for one in readings if not NOT_PROSE.search(one.block.heading)]
    pasted = "\n".join(one.block.text for one in blocks if one.block.language is not None)
    everything = "\n".join(one.block.text for one in blocks)
    words = " ".join(re.findall(r"[a-z_]+", f"{prose}\n{_pasted_output(blocks)}".lower()))[:MOST_CHARACTERS]
    sides, wish = Sides.of(prose), wish_for_an_error(readings)
    excused = {error for statement, _ in placed for error in statement.goes_past}
    errors = tuple(dict.fromkeys(error for error in _errors(readings, sides) if error not in excused))
    catches = any(re.search(r"(?m)^\s*except\b", one.text) and not one.goes_past for one, _ in placed)
    is_cut_short = not (errors or excused or wish) and _PART_OF_A_TRACEBACK.search(everything)
    # What a post pastes is what it is about, and then its looser words are no claims.
    pastes_a_failure = crash_in(pasted) or any(map(is_complaint, _pasted_output(blocks).split("\n")))
    pastes_a_failure = bool(pastes_a_failure and (errors or crash_in(pasted)) and not wish)
    loose_words = "" if pastes_a_failure or is_cut_short else prose
    wrong_result, disagreement = (sentence_with(one, loose_words) for one in (WRONG_RESULT, DISAGREE))
    claims = []

    if crash := crash_in(f"{prose}\n{everything}"):
        claims.append(Claim("crash", crash, in_passing=bool(wrong_result or disagreement)))
    elif loosely := re.search(r"(?i)\b(?:crash|abort)\w*", prose):
        claims.append(Claim("crash", loosely[0], in_passing=True))

    wants_clean_error = bool(WANTS_CLEAN_ERROR.search(prose))
    if errors:
        claims.append(Claim("error", str(errors[0]), complaints=errors, wants_clean_error=wants_clean_error))
    elif (
        said := sentence_with(_PART_OF_A_TRACEBACK, everything)
        if is_cut_short
        else sentence_with(FAILS, prose)
    ):
        line = _line_in_traceback(everything, source) if is_cut_short else None
        claims.append(
            Claim("error", said, in_passing=True, words=words, line=line, wants_clean_error=wants_clean_error)
        )

    if said := sentence_with(_WARNS, _without_pastes(prose)):
        if warning := warning_in(everything):
            claims.append(Claim("warning", said, complaints=(warning[0],), repeats=warning[1] > 1))
        else:
            claims.append(Claim("warning", said, in_passing=True, words=words))
    if hang := HANG.search(prose):
        claims.append(Claim("hang", hang[0], in_passing=True))
    if check := _own_check(source):
        claims.append(check)

    shown = [] if is_cut_short else _shown(readings, placed, source, sides)
    if pastes_a_failure and not catches:
        # The rest is only what was printed before the failure.
        shown = shown if any(one.blamed or one.expected for one in shown if not one.in_passing) else []
    if any(one.blamed is not False or one.expected for one in shown):
        on_gpu = defined_names(one for one, _ in placed if one.was_on_gpu)
        claims.append(
            Claim(
                "output",
                shown[-1].text.partition("\n")[0][:QUOTE_REACH],
                shown=tuple(shown),
                is_about_types=bool(TYPES.search(prose)),
                compares_results=compares_results(readings),
                gpu_names=tuple(sorted(map(str.lower, on_gpu))),
            )
        )
    if wish and not catches:
        claims.append(Claim("no-error", wish))
    if disagreement:
        claims.append(Claim("disagreement", disagreement, in_passing=True))
    version = version_hint(text := "\n".join(one.block.text for one in readings))
    is_dated = version and "print" in source and not (pastes_a_failure or wish or is_of_a_nightly(text))
    if wrong_result or is_dated:
        claims.append(
            Claim("output", wrong_result or str(version), in_passing=True, called_wrong=bool(wrong_result))
        )
    return claims


def _pasted_output(blocks: Sequence[Reading]) -> str:
    fenced = (one for one in blocks if one.block.language is not None)
    return "\n".join("\n".join(one.output) if one.is_used else one.block.text for one in fenced)


def _own_check(source: str) -> Claim | None:
    tree = parse(source)
    numbers = sorted(getattr(node, "lineno", 1) for node in ast.walk(tree) if is_check(node)) if tree else []
    lines = (source.split("\n")[number - 1].strip() for number in reversed(numbers))
    if check := next((line for line in lines if line not in FINDER), None):
        return Claim("assertion", check)
    word = OWN_VERDICT.search(re.sub("#.*", "", source))
    return word and Claim("assertion", word[0], in_passing=True)


def _shown(readings: Sequence[Reading], placed: Sequence[Placed], source: str, sides: Sides) -> list[Shown]:
    shown = [
        *(
            replace(one, lines=lines)
            for statement, lines in placed
            for one in _shown_under(statement, source, sides)
        ),
        *shown_in_comments(source),
        *(
            one
            for reading in readings
            if not reading.is_used
            for one in shown_in_block(reading, source, sides)
        ),
        *_shown_in_passing(prose_of(readings), source),
        *_wishes_under_headings(readings),
    ]
    return list(dict.fromkeys(shown))


def _line_in_traceback(text: str, source: str) -> int | None:
    """By its text, since the reporter's line numbers are not the script's."""
    quoted = {form.format(line.strip()) for line in _OUTERMOST_FRAME.findall(text) for form in _AS_RUN}
    found = [number for number, line in enumerate(source.split("\n"), 1) if line.strip() in quoted]
    return found[0] if len(found) == 1 else None


def _without_pastes(prose: str) -> str:
    return re.sub(r"\S+:\d+: \w*Warning:.*", "", prose)


def _errors(readings: Sequence[Reading], sides: Sides) -> list[Complaint]:
    """One that is pasted whole is preferred to one in a sentence, which may run on into other words."""
    pasted, quoted = [], []
    for reading in readings:
        block = reading.block
        if block.language is None:
            lines = [line for line in block.text.split("\n") if not _is_welcome(line)]
            quoted += errors_in("\n".join(lines), is_prose=True)
        elif sides.is_a_fix and (sides.is_right(block.introduction) or sides.is_right(block.heading)):
            continue
        elif reading.is_used or not _is_welcome(block.introduction, sides):
            found = errors_in(
                "\n".join(line for line in block.text.split("\n") if not _is_welcome(line.partition("#")[2]))
            )
            pasted += found or _unnamed_error(reading)
    return pasted or quoted


def _is_welcome(words: str, sides: Sides | None = None) -> bool:
    """Whether an error is shown as what ought to happen. The error's own text is no evidence of that."""
    said = re.split(r"\w+(?:Error|Exception):", words)[0]
    if re.search(r"(?i)\b(?:not|no|without|instead|but)\b|n't", said) or judgement_in(said):
        return False
    is_wanted = wants_an_error(said) or re.search(r"(?i)\b(?:correctly|properly|as expected)\b", said)
    return bool(is_wanted) or (
        sides is not None and not speaks_of_an_error(said) and is_expectation("", said, sides)
    )


def _unnamed_error(reading: Reading) -> list[Complaint]:
    """A message that was pasted without its class."""
    first = reading.block.text.strip().partition("\n")[0]
    announced = _ANNOUNCES_ERROR.search(reading.block.introduction) and not reading.is_code
    is_message = len(re.findall(r"[A-Za-z]{2,} ", first)) >= 4 and not re.match(r"Traceback|File |\$", first)
    return [Complaint("", first[:300])] if announced and is_message and not warning_in(first) else []


def _shown_under(statement: Statement, source: str, sides: Sides) -> Iterator[Shown]:
    """A session that is pasted twice, before and after an upgrade, shows both the right and the wrong."""
    sessions = [statement, *statement.repeats]
    for session in sessions:
        wanted = len(sessions) > 1 and is_expectation(session.heading, session.introduction, sides)
        for one in shown_after(session, source):
            yield replace(one, expected=one.expected or wanted, on_gpu=statement.was_on_gpu)


def _wishes_under_headings(readings: Sequence[Reading]) -> Iterator[Shown]:
    """Under "Expected behavior", a sentence may open with the value."""
    for reading in readings:
        if reading.block.language is None and is_expectation(reading.block.heading, "", Sides()):
            opening = reading.block.text.strip().partition("\n")[0]
            for one in read_remark(opening)[:1]:
                if opening.lstrip("`").startswith(one.text) and not opening.strip("`. ").endswith(one.text):
                    yield Shown(one.text, expected=True, in_passing=True)


def _shown_in_passing(prose: str, source: str) -> Iterator[Shown]:
    for sentence in re.split(r"(?<=[.!?;])\s+|\n", prose):
        if not split_remark(sentence)[1]:
            yield from (replace(one, in_passing=True) for one in read_remark(f"so {sentence}"))
    # "NaN gradients in ..." has no verb to go by, but code that never spells it can only have produced it.
    for word in ("nan", "inf"):
        if re.search(rf"(?i)\b{word}s?\b", prose) and not re.search(
            rf"(?i)(?<![a-z]){word}\b", re.sub("#.*", "", source)
        ):
            yield Shown(word, blamed=True, in_passing=True)

"""Gathering what a report says goes wrong, from its blocks, its comments and its sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.model.claims import Claims, Complaint, Shown
from repro.targets.report.complaints import crash_in, errors_in, warning_in
from repro.targets.report.names import defined_names
from repro.targets.report.remarks import judgement_in, read_remark, split_remark
from repro.targets.report.sentences import (
    NOT_PROSE,
    kinds_of_trouble,
    prose_of,
    speaks_of_an_error,
    wants_an_error,
)
from repro.targets.report.shown import (
    is_expectation,
    last_difference,
    shown_after,
    shown_in_block,
    shown_in_comments,
)
from repro.targets.report.sides import Sides
from repro.targets.report.statements import Reading, Statement
from repro.targets.report.version import is_of_a_nightly

Placed = tuple[Statement, tuple[int, int]]
"""A statement of the script, with its first and last line there."""

_COMPARES = re.compile(r"\b(?:allclose|isclose|equal|array_equal|eq)\(|print\(.*==")
_DRAWS = re.compile(
    r"\b(?:rand\w*|normal_?|uniform_?|r?sample|nn\.(?:Linear|Conv\w+|Embedding\w*|LSTM|GRU))\("
)
_PART_OF_A_TRACEBACK = re.compile(r'Traceback \(most recent|File ".*", line \d|Failed: .* raised')
_OUTERMOST_FRAME = re.compile(r'", line \d+, in <module> *\n(.*\S)')
_AS_RUN = ("{}", "print({})")
_ANNOUNCES_ERROR = re.compile(r"(?i)\b(?:error|exception|fails with)\b[^.]{0,30}$")


def read_claims(readings: Sequence[Reading], placed: Sequence[Placed], source: str) -> Claims:
    prose = prose_of(readings)
    sides = Sides.of(prose)
    everything = "\n".join(
        reading.block.text for reading in readings if not NOT_PROSE.search(reading.block.heading)
    )
    excused = {error for statement, _ in placed for error in statement.goes_past}
    errors = [error for error in _errors(readings, sides) if error not in excused]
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
        *_shown_in_passing(prose, source),
        *_wishes_under_headings(readings),
    ]
    warns = bool(re.search(r"(?i)warn|deprecat", _without_pastes(prose)))
    kinds = kinds_of_trouble(readings)
    if not errors and not excused and not kinds.should_raise and _PART_OF_A_TRACEBACK.search(everything):
        # It was cut short, and what was printed before it is only background.
        stops_at = _line_in_traceback(everything, source)
        kinds, shown = replace(kinds, raises=True, is_about_an_error=True, stops_at=stops_at), []
    return replace(
        kinds,
        words=" ".join(re.findall(r"[a-z_]+", everything.lower())),
        crash=crash_in(f"{prose}\n{everything}"),
        errors=tuple(dict.fromkeys(errors)),
        warning=warning_in(everything) if warns else None,
        speaks_of_a_warning=warns,
        shown=tuple(dict.fromkeys(shown)),
        compares=bool(_COMPARES.search(source)),
        catches=any(re.search(r"(?m)^\s*except\b", one.text) and not one.goes_past for one, _ in placed),
        draws=bool(_DRAWS.search(source)),
        gpu_names=frozenset(map(str.lower, defined_names(one for one, _ in placed if one.was_on_gpu))),
        last_difference=last_difference(source),
        is_of_a_release=not is_of_a_nightly("\n".join(reading.block.text for reading in readings)),
        worked_on=sides.worked_on,
    )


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

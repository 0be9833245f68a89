"""Gathering what a report says goes wrong, from its blocks, its comments and its sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.model.claims import Claims, Complaint, Shown
from repro.targets.report.complaints import crash_in, errors_in, warning_in
from repro.targets.report.remarks import judgement_in, read_remark
from repro.targets.report.shown import is_expectation, shown_after, shown_in_block, shown_in_comments
from repro.targets.report.statements import Reading, Statement
from repro.targets.report.version import version_that_worked

Placed = tuple[Statement, tuple[int, int]]
"""A statement of the script, with its first and last line there."""

_AN_ERROR = r"(?:an? |the |any )?(?:\w+ ){0,3}`?\w*(?:error|exception)"
_SHOULD_RAISE = re.compile(
    rf"(?i)\b(?:should|ought to|expect\w*(?: \w+){{0,3}} to)(?: also| probably| instead| either)? "
    rf"(?:raise|throw|error\b|fail\b|reject|be rejected|(?:give|produce|report|result in) {_AN_ERROR})"
    rf"|\b(?:not|n't|fails to|without) (?:rais|throw|report)\w* {_AN_ERROR}"
    r"|\bno (?:error|exception) is (?:raised|thrown)"
    rf"|\bexpect(?:ed)?:? {_AN_ERROR}|\b(?:error|exception) should be (?:raised|thrown)|\bsilently accept"
)
_RAISES = re.compile(
    r"(?i)\b(?:\w*error\w*|exceptions?|rais\w+|throw\w*|fail\w*|crash\w*|hang\w*|freez\w+|breaks?)\b"
)
_DIFFERS = re.compile(
    r"(?i)\b(?:inconsisten\w+|mismatch\w*|differ\w*|discrepan\w+|diverg\w+|same|equal|identical|match\w*)\b"
)
_ANNOUNCES_ERROR = re.compile(r"(?i)\b(?:error|exception|fails with)\b[^.]{0,30}$")
_NOT_PROSE = re.compile(r"(?i)environment|versions|system info")


def read_claims(readings: Sequence[Reading], placed: Sequence[Placed], source: str) -> Claims:
    prose = "\n".join(_prose(readings))
    worked_on = version_that_worked(prose)
    everything = "\n".join(
        reading.block.text for reading in readings if not _NOT_PROSE.search(reading.block.heading)
    )
    excused = {
        error
        for statement, _ in placed
        if statement.goes_on
        for error in errors_in("\n".join(statement.output))
    }
    errors = [error for error in _errors(readings, worked_on) if error not in excused]
    shown = [
        *(
            replace(one, lines=lines)
            for statement, lines in placed
            for one in _shown_under(statement, source, worked_on)
        ),
        *shown_in_comments(source),
        *(
            one
            for reading in readings
            if not reading.is_used
            for one in shown_in_block(reading, source, worked_on)
        ),
        *_shown_in_passing(prose, source),
    ]
    return Claims(
        crash=crash_in(f"{prose}\n{everything}"),
        errors=tuple(dict.fromkeys(errors)),
        warning=warning_in(everything) if re.search(r"(?i)warn|deprecat", _without_pastes(prose)) else None,
        shown=tuple(dict.fromkeys(shown)),
        raises=bool(_RAISES.search(prose)),
        should_raise=bool(_SHOULD_RAISE.search(prose)),
        differs=bool(_DIFFERS.search(prose)),
        worked_on=worked_on,
    )


def _prose(readings: Sequence[Reading]) -> Iterator[str]:
    """The title and the sentences, without the code that stands among them."""
    for reading in readings:
        if reading.block.language is None and not _NOT_PROSE.search(reading.block.heading):
            code = {
                line.strip() for one in reading.statements if reading.is_code for line in one.text.split("\n")
            }
            yield from (line for line in reading.block.text.split("\n") if line.strip() not in code)


def _without_pastes(prose: str) -> str:
    return re.sub(r"\S+:\d+: \w*Warning:.*", "", prose)


def _errors(readings: Sequence[Reading], worked_on: str | None) -> list[Complaint]:
    """One that is pasted whole is preferred to one in a sentence, which may run on into other words."""
    pasted, quoted = [], []
    for reading in readings:
        block = reading.block
        if block.language is None:
            lines = [line for line in block.text.split("\n") if not _is_welcome(line)]
            quoted += errors_in("\n".join(lines), is_prose=True)
        elif reading.is_used or not _is_welcome(block.introduction, block.heading, worked_on):
            found = errors_in(
                "\n".join(line for line in block.text.split("\n") if not _is_welcome(line.partition("#")[2]))
            )
            pasted += found or _unnamed_error(reading)
    return pasted or quoted


def _is_welcome(words: str, heading: str = "", worked_on: str | None = None) -> bool:
    """Whether an error is shown as what ought to happen. The error's own text is no evidence of that."""
    said = re.split(r"\w+(?:Error|Exception):", words)[0]
    if re.search(r"(?i)\b(?:not|no|without|instead|but)\b|n't", said) or judgement_in(said):
        return False
    is_wanted = _SHOULD_RAISE.search(said) or re.search(r"(?i)\b(?:correctly|properly|as expected)\b", said)
    return bool(is_wanted) or (
        bool(heading) and not _RAISES.search(said) and is_expectation("", said, worked_on)
    )


def _unnamed_error(reading: Reading) -> list[Complaint]:
    """A message that was pasted without its class."""
    first = reading.block.text.strip().partition("\n")[0]
    announced = _ANNOUNCES_ERROR.search(reading.block.introduction) and not reading.is_code
    is_message = len(re.findall(r"[A-Za-z]{2,} ", first)) >= 4 and not re.match(r"Traceback|File |\$", first)
    return [Complaint("", first[:300])] if announced and is_message and not warning_in(first) else []


def _shown_under(statement: Statement, source: str, worked_on: str | None) -> Iterator[Shown]:
    """A session that is pasted twice, before and after an upgrade, shows both the right and the wrong."""
    sessions = [statement, *statement.repeats]
    for session in sessions:
        wanted = len(sessions) > 1 and is_expectation(session.heading, session.introduction, worked_on)
        yield from (replace(one, expected=one.expected or wanted) for one in shown_after(session, source))


def _shown_in_passing(prose: str, source: str) -> Iterator[Shown]:
    for sentence in re.split(r"(?<=[.!?;])\s+|\n", prose):
        yield from (replace(one, in_passing=True) for one in read_remark(f"so {sentence}"))
    # "NaN gradients in ..." has no verb to go by, but code that never spells it can only have produced it.
    for word in ("nan", "inf"):
        if re.search(rf"(?i)\b{word}s?\b", prose) and not re.search(
            rf"(?i)(?<![a-z]){word}\b", re.sub("#.*", "", source)
        ):
            yield Shown(word, blamed=True, in_passing=True)

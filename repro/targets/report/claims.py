"""Reads a report's claims: the things that it says go wrong, such as an error, a crash or a wrong output."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
    sentence_expecting_error,
    sentence_with,
    speaks_of_an_error,
    wants_an_error,
)
from repro.targets.report.shown import is_expectation, shown_after, shown_in_block, shown_in_comments
from repro.targets.report.sides import BeforeAndAfter
from repro.targets.report.statements import BlockContents, CodeStatement
from repro.targets.report.version import is_of_a_nightly
from repro.targets.syntax import parse
from repro.targets.tests import is_check

Placed = tuple[CodeStatement, tuple[int, int]]
"""A statement from the report, with its first and last line in the assembled script."""

MOST_CHARACTERS = 2000

_WARNS = re.compile(r"(?i)warn|deprecat")
_PART_OF_A_TRACEBACK = re.compile(r'Traceback \(most recent|File ".*", line \d|Failed: .* raised')
_OUTERMOST_FRAME = re.compile(r'", line \d+, in <module> *\n(.*\S)')
_PLAIN_OR_PRINTED = ("{}", "print({})")
_ANNOUNCES_ERROR = re.compile(r"(?i)\b(?:error|exception|fails with)\b[^.]{0,30}$")


@dataclass(frozen=True)
class _Text:
    """One post of a report: its prose, its pasted output, and all its text but the environment sections."""

    readings: Sequence[BlockContents]
    placed: Sequence[Placed]
    source: str
    sides: BeforeAndAfter

    @cached_property
    def prose(self) -> str:
        return prose_of(self.readings)

    @cached_property
    def blocks(self) -> list[BlockContents]:
        return [one for one in self.readings if not NOT_PROSE.search(one.block.heading)]

    @cached_property
    def everything(self) -> str:
        return "\n".join(one.block.text for one in self.blocks)

    @cached_property
    def pasted(self) -> str:
        """The text of the post's fenced blocks, without the script's own code."""
        fenced = (one for one in self.blocks if one.block.language is not None)
        return "\n".join("\n".join(one.output) if one.is_used else one.block.text for one in fenced)

    @cached_property
    def words(self) -> str:
        return " ".join(re.findall(r"[a-z_]+", f"{self.prose}\n{self.pasted}".lower()))[:MOST_CHARACTERS]

    @cached_property
    def whole(self) -> str:
        return "\n".join(one.block.text for one in self.readings)

    @cached_property
    def asks_for_error(self) -> str:
        return sentence_expecting_error(self.readings)

    @cached_property
    def errors(self) -> tuple[Complaint, ...]:
        """The errors that the post shows, except those that the script was edited to catch."""
        excused = {error for statement, _ in self.placed for error in statement.caught_errors}
        found = _errors(self.readings, self.sides)
        return tuple(dict.fromkeys(error for error in found if error not in excused))

    @cached_property
    def catches(self) -> bool:
        return any(
            re.search(r"(?m)^\s*except\b", one.text) and not one.caught_errors for one, _ in self.placed
        )

    @cached_property
    def cut_traceback(self) -> str:
        """A line of a pasted traceback that ends before its error, or "" if there is none."""
        is_explained = self.errors or self.asks_for_error or any(one.caught_errors for one, _ in self.placed)
        return "" if is_explained else sentence_with(_PART_OF_A_TRACEBACK, self.everything)

    @cached_property
    def pastes_a_failure(self) -> bool:
        has_an_error = self.errors and any(map(is_complaint, self.pasted.split("\n")))
        return bool(
            self.cut_traceback or ((has_an_error or crash_in(self.pasted)) and not self.asks_for_error)
        )

    def hint(self, pattern: re.Pattern[str]) -> str:
        """Returns the first sentence that matches `pattern`, or "" if there is none.

        Also returns "" if the post pastes an error or a crash, which outweighs vague words like "wrong".
        """
        return "" if self.pastes_a_failure else sentence_with(pattern, self.prose)


def read_claims(
    readings: Sequence[BlockContents], placed: Sequence[Placed], source: str, sides: BeforeAndAfter
) -> list[Claim]:
    """Returns everything that one post may be calling the bug.

    A misreading costs little, since a claim counts only once a run shows it.
    """
    text = _Text(readings, placed, source, sides)
    readers = (_crashes, _raised, _warnings, _hangs, _own_checks, _outputs, _missing_errors, _wrong_results)
    return [claim for reader in readers for claim in reader(text)]


def _crashes(text: _Text) -> Iterator[Claim]:
    if crash := crash_in(f"{text.prose}\n{text.everything}"):
        # If the post asks for an error, "wrong" describes the input, and not a result.
        is_of_a_result = not text.asks_for_error and (text.hint(WRONG_RESULT) or text.hint(DISAGREE))
        yield Claim("crash", crash, in_passing=bool(is_of_a_result))
    elif loosely := re.search(r"(?i)\b(?:crash|abort)\w*", text.prose):
        yield Claim("crash", loosely[0], in_passing=True)


def _raised(text: _Text) -> Iterator[Claim]:
    error = Claim("error", wants_clean_error=bool(WANTS_CLEAN_ERROR.search(text.prose)))
    if text.errors:
        yield replace(error, quote=str(text.errors[0]), complaints=text.errors)
    if text.cut_traceback:
        line = _line_in_traceback(text.everything, text.source)
        yield replace(error, quote=text.cut_traceback, in_passing=True, words=text.words, line=line)
    elif not (text.pastes_a_failure or errors_in(text.pasted)):
        # An error quoted in a sentence may be a side remark, so look for a failure in the other sentences
        # too.
        others = "\n".join(line for line in text.prose.split("\n") if not errors_in(line, is_prose=True))
        if said := sentence_with(FAILS, others):
            yield replace(error, quote=said, in_passing=True, words=text.words)


def _warnings(text: _Text) -> Iterator[Claim]:
    said = sentence_with(_WARNS, _without_pastes(text.prose))
    if said and (warning := warning_in(text.everything)):
        yield Claim("warning", said, complaints=(warning[0],), repeats=warning[1] > 1)
    elif said:
        yield Claim("warning", said, in_passing=True, words=text.words)


def _hangs(text: _Text) -> Iterator[Claim]:
    if hang := HANG.search(text.prose):
        yield Claim("hang", hang[0], in_passing=True)


def _own_checks(text: _Text) -> Iterator[Claim]:
    tree, lines = parse(text.source), text.source.split("\n")
    numbers = [getattr(node, "lineno", 1) for node in ast.walk(tree) if is_check(node)] if tree else []
    checks = [line for number in sorted(numbers) if (line := lines[number - 1].strip()) not in FINDER]
    if checks:
        yield Claim("assertion", checks[-1])
    elif word := OWN_VERDICT.search(re.sub("#.*", "", text.source)):
        yield Claim("assertion", word[0], in_passing=True)


def _outputs(text: _Text) -> Iterator[Claim]:
    shown = _shown(text.readings, text.placed, text.source, text.sides)
    is_judged = any(one.blamed or one.expected for one in shown if not one.in_passing)
    # If the post pastes a failure, its output may be just what was printed before that, and not the bug.
    is_background = text.cut_traceback or (text.pastes_a_failure and not (text.catches or is_judged))
    if is_background or not any(one.blamed is not False or one.expected for one in shown):
        return
    # If the post shows two releases' outputs and does not say which is wrong, each is a claim.
    guesses = [] if is_judged else text.sides.guesses(text.whole)
    offered = [_shown(text.readings, text.placed, text.source, guess) for guess in guesses]
    right = {tuple(one.text for one in outputs if one.expected and not one.in_passing) for outputs in offered}
    if len(right - {()}) < max(len(offered), 1):
        offered = [shown]
    on_gpu = defined_names(one for one, _ in text.placed if one.was_on_gpu)
    for outputs in offered:
        yield Claim(
            "output",
            outputs[-1].text.partition("\n")[0][:QUOTE_REACH],
            shown=tuple(outputs),
            is_about_types=bool(TYPES.search(text.prose)),
            compares_results=compares_results(text.readings),
            gpu_names=tuple(sorted(map(str.lower, on_gpu))),
        )


def _missing_errors(text: _Text) -> Iterator[Claim]:
    if text.asks_for_error and not text.catches:
        yield Claim("no-error", text.asks_for_error)


def _wrong_results(text: _Text) -> Iterator[Claim]:
    """Yields claims of a wrong result that are based on the prose, not on pasted output.

    A sentence may say that results differ or are wrong. Otherwise, if the post names a release and its code
    prints something, the output on that release is presumed wrong, unless the post is about an error.
    """
    if said := text.hint(DISAGREE):
        yield Claim("disagreement", said, in_passing=True)
    said = text.hint(WRONG_RESULT)
    version = None if is_of_a_nightly(text.whole) else text.sides.reporters_release(text.whole)
    if said or (version and "print" in text.source and not (text.pastes_a_failure or text.asks_for_error)):
        yield Claim("output", said or str(version), in_passing=True, called_wrong=bool(said))


def _shown(
    readings: Sequence[BlockContents], placed: Sequence[Placed], source: str, sides: BeforeAndAfter
) -> list[Shown]:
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
        *_values_in_sentences(prose_of(readings), source),
        *_expected_under_headings(readings),
    ]
    return list(dict.fromkeys(shown))


def _line_in_traceback(text: str, source: str) -> int | None:
    """Returns the script's line that a pasted traceback points at, if exactly one matches.

    Lines are matched by text, since the reporter's line numbers are not the script's.
    """
    quoted = {
        form.format(line.strip()) for line in _OUTERMOST_FRAME.findall(text) for form in _PLAIN_OR_PRINTED
    }
    found = [number for number, line in enumerate(source.split("\n"), 1) if line.strip() in quoted]
    return found[0] if len(found) == 1 else None


def _without_pastes(prose: str) -> str:
    return re.sub(r"\S+:\d+: \w*Warning:.*", "", prose)


def _errors(readings: Sequence[BlockContents], sides: BeforeAndAfter) -> list[Complaint]:
    """Returns the errors pasted in fenced blocks, or if there are none, those quoted in sentences.

    Blocks are preferred because in a sentence it is unclear where the message ends.
    """
    pasted, quoted = [], []
    for reading in readings:
        block = reading.block
        if block.language is None:
            lines = [line for line in block.text.split("\n") if not _is_expected_error(line)]
            quoted += errors_in("\n".join(lines), is_prose=True)
        elif sides.is_a_fix and (sides.is_right(block.introduction) or sides.is_right(block.heading)):
            continue
        elif reading.is_used or not _is_expected_error(block.introduction, sides):
            found = errors_in(
                "\n".join(
                    line for line in block.text.split("\n") if not _is_expected_error(line.partition("#")[2])
                )
            )
            pasted += found or _unnamed_error(reading)
    return pasted or quoted


def _is_expected_error(words: str, sides: BeforeAndAfter | None = None) -> bool:
    """Whether the words present an error as the right behaviour, as in "this correctly raises".

    The error's own message is ignored, since it may contain words such as "expected".
    """
    said = re.split(r"\w+(?:Error|Exception):", words)[0]
    if re.search(r"(?i)\b(?:not|no|without|instead|but)\b|n't", said) or judgement_in(said):
        return False
    is_wanted = wants_an_error(said) or re.search(r"(?i)\b(?:correctly|properly|as expected)\b", said)
    return bool(is_wanted) or (
        sides is not None and not speaks_of_an_error(said) and is_expectation("", said, sides)
    )


def _unnamed_error(reading: BlockContents) -> list[Complaint]:
    """Returns the block's first line as an error, if it is a message that was pasted without its class."""
    first = reading.block.text.strip().partition("\n")[0]
    announced = _ANNOUNCES_ERROR.search(reading.block.introduction) and not reading.is_code
    is_message = len(re.findall(r"[A-Za-z]{2,} ", first)) >= 4 and not re.match(r"Traceback|File |\$", first)
    return [Complaint("", first[:300])] if announced and is_message and not warning_in(first) else []


def _shown_under(statement: CodeStatement, source: str, sides: BeforeAndAfter) -> Iterator[Shown]:
    """Yields the output pasted under a statement, and under each repeat of it in the report.

    A report may paste the same code twice, from before and after an upgrade. The copy that it presents as
    right gives the expected output.
    """
    sessions = [statement, *statement.repeats]
    for session in sessions:
        wanted = len(sessions) > 1 and is_expectation(session.heading, session.introduction, sides)
        for one in shown_after(session, source):
            yield replace(one, expected=one.expected or wanted, on_gpu=statement.was_on_gpu)


def _expected_under_headings(readings: Sequence[BlockContents]) -> Iterator[Shown]:
    """Yields the value that opens a sentence under a heading such as "Expected behavior"."""
    for reading in readings:
        if reading.block.language is None and is_expectation(reading.block.heading, "", BeforeAndAfter()):
            opening = reading.block.text.strip().partition("\n")[0]
            for one in read_remark(opening)[:1]:
                if opening.lstrip("`").startswith(one.text) and not opening.strip("`. ").endswith(one.text):
                    yield Shown(one.text, expected=True, in_passing=True)


def _values_in_sentences(prose: str, source: str) -> Iterator[Shown]:
    for sentence in re.split(r"(?<=[.!?;])\s+|\n", prose):
        if not split_remark(sentence)[1]:
            yield from (replace(one, in_passing=True) for one in read_remark(f"so {sentence}"))
    # "NaN gradients in ..." has no verb such as "returns" to mark NaN as an output. But if the code never
    # writes NaN, it cannot be an input.
    for word in ("nan", "inf"):
        if re.search(rf"(?i)\b{word}s?\b", prose) and not re.search(
            rf"(?i)(?<![a-z]){word}\b", re.sub("#.*", "", source)
        ):
            yield Shown(word, blamed=True, in_passing=True)

"""Reads the output that a report shows, and where possible finds the statement that prints each piece."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from repro.model.claims import CodeFacts, Shown
from repro.targets.report.complaints import is_complaint
from repro.targets.report.remarks import announces_expectation, read_remark, split_remark, values_in
from repro.targets.report.sides import BeforeAndAfter
from repro.targets.report.statements import BlockContents, CodeStatement
from repro.targets.syntax import dotted_name, parse

_PROMPT = re.compile(r"^\s*(?:Out ?\[\d*\]:|>>>|> )\s*")
_LABEL = re.compile(
    r"(?i)[#* ]*((?:expected|should be|actual|got|observed|current)[\w ]{0,20})[:* ]*(?::|$)(.*)"
)
_EXPECTED_HEADING = re.compile(
    r"(?i)^(?!.*(?:actual|observed|current)).*(?:expect|should|desired|what I want)"
)
_ENVIRONMENT = re.compile(r"(?im)^\W*(?:Collecting environment|PyTorch version|OS:|pip3?\]|conda\])")
_COMMAND = re.compile(r"\s*(?:#|.{0,60}\$(?: |$)|(?:pip3?|conda|python[\d.]*|cd|git|export|wget|curl) )")
_DISTANCE = re.compile(
    r"\b(?:abs|norm|max)\([^#\n]*[\w)\]] ?- ?[A-Za-z]|[\w)\]] ?- ?[A-Za-z][^#\n]*\)\.(?:abs|norm|max)\("
    r"|\bdist\(|print\(\w*diff"
)
_COMPARES = re.compile(r"\b(?:allclose|isclose|equal|array_equal|eq)\(|print\(.*==")
_DRAWS = re.compile(
    r"\b(?:rand\w*|normal_?|uniform_?|r?sample|nn\.(?:Linear|Conv\w+|Embedding\w*|LSTM|GRU))\("
)
_TRACEBACK = re.compile(r"^Traceback|Traceback \(most recent")
_OUTSIDE_PYTHON = ("c", "cpp", "c++", "cuda", "diff", "patch", "yaml", "cmake", "dockerfile")

Span = tuple[int, int]


@dataclass(frozen=True)
class _Comment:
    """One `#` comment, or several on consecutive lines."""

    first: int
    last: int
    text: str
    is_trailing: bool

    def goes_on_in(self, other: "_Comment") -> bool:
        is_open = not self.is_trailing or self.text.count("(") > self.text.count(")")
        return is_open and other.first == self.last + 1 and not other.is_trailing


def shown_after(statement: CodeStatement, source: str) -> list[Shown]:
    """Returns the output shown under a statement: at a prompt, or under a line such as "Should be:"."""
    return _pieces(statement.output, source, expected=False, values_only=statement.in_prose)


def shown_in_comments(source: str) -> Iterator[Shown]:
    """Yields the output that the code's comments give, as in `print(x)  # tensor([1.])`."""
    prints = _print_spans(source)
    for comment in _comments(source):
        span = _print_meant_by(comment, prints, source)
        remarks = read_remark(comment.text)
        stands_below = not comment.is_trailing and bool(prints) and comment.first > (span or prints[-1])[1]
        has_several = "\n" in comment.text and len(list(values_in(comment.text))) > 1 and len(remarks) == 1
        if stands_below and (has_several if span else _starts_with_value(comment.text)):
            # Comment lines below several prints hold the output of them all.
            yield from _pieces(comment.text.split("\n"), source, expected=False)
        elif span:
            pasted = _pieces(comment.text.split("\n"), source, expected=False) if stands_below else []
            yield from (replace(one, lines=span) for one in remarks or pasted)


def _print_meant_by(comment: _Comment, prints: list[Span], source: str) -> Span | None:
    """Returns the lines of the print that a comment is about: on its line, just above, or just below."""
    if comment.is_trailing:
        return next((span for span in reversed(prints) if span[0] <= comment.first <= span[1]), None)
    above = [
        span for span in prints if span[1] < comment.first and _only_comments(source, span[1], comment.first)
    ]
    below = [span for span in prints if span[0] == comment.last + 1]
    introduces = comment.text.endswith(":") or not (above or _starts_with_value(comment.text))
    return next(reversed(below if introduces else above), None)


def shown_in_block(reading: BlockContents, source: str, sides: BeforeAndAfter) -> list[Shown]:
    """Returns the output shown in a block that is not part of the script.

    If the block is code, only its last result counts, and only if the report presents it as expected.
    """
    block = reading.block
    if block.language in _OUTSIDE_PYTHON or (block.language is not None and _ENVIRONMENT.search(block.text)):
        return []
    expected = is_expectation(block.heading, block.introduction, sides)
    if not reading.is_code:
        return _pieces(block.text.split("\n"), source, expected=expected, values_only=block.language is None)
    answers = [one for statement in reading.statements for one in shown_after(statement, source)]
    answers += [one for comment in _comments(block.text) for one in read_remark(comment.text)]
    # The script does not print this other code's result, but under "Expected" that is the right value.
    return [replace(one, expected=True, blamed=None) for one in answers[-1:]] if expected else []


def is_expectation(heading: str, introduction: str, sides: BeforeAndAfter) -> bool:
    """Whether a block's heading, or the line that introduces it, presents it as the right output."""
    for said in (sides.is_right(introduction), announces_expectation(introduction), sides.is_right(heading)):
        if said is not None:
            return said
    return bool(_EXPECTED_HEADING.search(heading))


def has_reported_value(statement: CodeStatement) -> bool:
    """Whether the report gives the statement's result, below it or beside it: `y = f(x)  # tensor(nan)`."""
    remarks = [one for comment in _comments(statement.text) for one in read_remark(comment.text)]
    informative = [
        one
        for one in remarks
        if one.expected or one.blamed or re.match(r"(?i)tensor\(|-?nan|-?inf", one.text)
    ]
    return bool(informative or shown_after(statement, ""))


def _pieces(lines: Sequence[str], source: str, *, expected: bool, values_only: bool = False) -> list[Shown]:
    """Splits pasted lines into pieces of actual and expected output.

    A label such as "Expected:" starts a new piece, unless the script prints that label itself.
    """
    pieces, depth = [Shown("", expected)], 0
    expected_in_remarks: list[Shown] = []
    for line in (_PROMPT.sub("", line).replace("`", "") for line in lines):
        label = _LABEL.fullmatch(line.strip())
        if label and label[1].strip().lower() not in source.lower():
            pieces.append(Shown("", label[1].lower().startswith(("expected", "should"))))
            line = label[2]
        if _TRACEBACK.search(line) or (is_complaint(line) and "except" not in source):
            break
        line, remark = split_remark(line)
        if depth or (_is_a_value(line) if values_only else not _COMMAND.match(line)):
            depth = max(0, depth + sum(map(line.count, "([")) - sum(map(line.count, ")]")))
            pieces[-1] = replace(pieces[-1], text=f"{pieces[-1].text}{line}\n")
            expected_in_remarks += [
                replace(one, instead_of=pieces[-1].text) for one in read_remark(remark) if one.expected
            ]
    if depth:
        # The paste was cut short, perhaps within a number.
        pieces[-1] = replace(pieces[-1], text=re.sub(r",[^,]*\Z", ", ...", pieces[-1].text))
    return [
        replace(piece, text=piece.text.strip())
        for piece in (*pieces, *expected_in_remarks)
        if piece.text.strip()
    ]


def _starts_with_value(text: str) -> bool:
    first = next(values_in(text), None)
    return first is not None and not re.search(
        r"\w", re.sub(r"(?i)^\W*(?:outputs?|out|results?|prints)\W*", "", text[: first[0]])
    )


def _is_a_value(line: str) -> bool:
    """Whether a line of running text holds only values, and so is output and not a sentence."""
    rest, position = "", 0
    for start, end in values_in(line):
        rest, position = rest + line[position:start], end
    return (
        position > 0
        and not re.search(r"[A-Za-z]", rest + line[position:])
        and not re.fullmatch(r"\s*\d\.\s*", line)
    )


def code_facts(source: str) -> CodeFacts:
    """Returns what the source says about its output, such as whether it comes from random numbers."""
    nodes = ast.walk(parse(source) or ast.Module([], []))
    strings = (one.value for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str))
    return CodeFacts(
        bool(_COMPARES.search(source)),
        bool(_DRAWS.search(source)),
        _last_difference(source),
        frozenset(line.strip() for text in strings for line in text.splitlines()),
    )


def _last_difference(source: str) -> Span | None:
    spans = _print_spans(source)
    code = "\n".join(source.split("\n")[spans[-1][0] - 1 : spans[-1][1]]) if spans else ""
    return spans[-1] if _DISTANCE.search(code) else None


def _print_spans(source: str) -> list[Span]:
    with suppress(SyntaxError, ValueError, RecursionError):
        calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
        return sorted(
            (call.lineno, call.end_lineno or call.lineno)
            for call in calls
            if dotted_name(call.func).endswith("print")
        )
    return []


def _comments(source: str) -> list[_Comment]:
    runs: list[_Comment] = []
    with suppress(tokenize.TokenError, SyntaxError):
        tokens = tokenize.generate_tokens(io.StringIO(source).readline)
        for token in (token for token in tokens if token.type == tokenize.COMMENT):
            (line, column), text = token.start, token.string.lstrip("#").strip()
            comment = _Comment(line, line, text, is_trailing=bool(token.line[:column].strip()))
            if runs and runs[-1].goes_on_in(comment):
                runs[-1] = replace(runs[-1], last=line, text=f"{runs[-1].text}\n{text}")
            else:
                runs.append(comment)
    return runs


def _only_comments(source: str, after: int, before: int) -> bool:
    return all(line.lstrip().startswith("#") for line in source.split("\n")[after : before - 1])

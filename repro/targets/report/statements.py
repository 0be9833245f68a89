"""Separates the statements in a block from the output, prose and shell commands around them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from repro.model.claims import Complaint
from repro.targets.repair import STRING_OR_COMMENT, repair
from repro.targets.report.blocks import Block
from repro.targets.report.transcript import TranscriptLine, excerpt, indentation, read_lines
from repro.targets.syntax import dotted_name, parse

_TOKEN = re.compile(rf"{STRING_OR_COMMENT.pattern}|[()\[\]{{}}]|\\?\n", re.DOTALL)
_HEADER = re.compile(r"\s*(?:@|(?:def|class|for|while|if|with|try|async|match)\b)")
_CLAUSE = re.compile(r"\s*(?:else|elif|except|finally)\b")
_DEFINITION = r"def \w+\(|class \w+[(:]"
_MEANT_AS_CODE = re.compile(
    rf"{_DEFINITION}|(?:for|while|if|with) .*:\s*(?:\n|$)|try:|print\(|assert |[\w, ]+ = (?:torch|nn|F|np)\."
    # In pasted output, a call may be only the label of its result.
    r"|torch\.(?!Size|return_types)[\w.]+\((?!.*(?:<|\) ?[:=] +\S))"
)
_TIMING_MAGIC = re.compile(r"(?m)^([ \t]*)%(?:timeit|time|prun|memit) +(?:-[nrp] ?\d+ +|-[qo] +)*(?=\S)")
_ENVIRONMENT_MAGIC = re.compile(r"%env +(\w+)[= ](\S+)")
_MAGIC = re.compile(r"\s*(?:%%?[a-z]|![\w./]|(?:exit|quit)(?:\(\))?\s*$)")
_REMARK = re.compile(r"(?m)[ \t](?:<[-=]{1,9}|[-=]{1,9}>|//|←|→)[ \t].*$")
_TYPOGRAPHY = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x2212: "-"}
# The names that torch and NumPy print values with.
_REPR_NAME = re.compile(
    r"tensor|array|device|dtype|nanj?|infj?|(?:np\.)?(?:u?int|float)\d+"
    r"|torch\.(?:Size|return_types\.\w+|q?u?int\d*|b?float\w*|complex\d+|bool|strided|sparse_c\w\w)"
)


@dataclass(eq=False)
class CodeStatement:
    """One top-level Python statement from a report, with the comments and output around it.

    `typed` says that it stood after a prompt such as `>>>`.
    """

    text: str
    preamble: str = ""
    """The comments and blank lines above the statement."""
    typed: bool = False
    output: list[str] = field(default_factory=list)
    """The lines that the report shows right after the statement."""
    in_prose: bool = False
    heading: str = ""
    introduction: str = ""
    repeats: list["CodeStatement"] = field(default_factory=list)
    """The same statement in later blocks, which may show other output."""
    caught_errors: tuple[Complaint, ...] = ()
    """Errors that the statement raised for the reporter. They are not the bug, so the script catches them."""
    was_on_gpu: bool = False
    postscript: str = ""
    """The comments below the statement, if it ends a block."""
    tree: ast.Module = field(init=False)
    """The syntax tree. It is empty if this Python cannot parse the text, whose syntax may be newer."""

    def __post_init__(self) -> None:
        self.tree = parse(self.text) or ast.Module([], [])


@dataclass
class BlockContents:
    """One block of a report, sorted into Python statements and lines of output or prose."""

    block: Block
    statements: list[CodeStatement] = field(default_factory=list)
    output: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    is_code: bool = False
    is_used: bool = False
    """Whether the block's statements are part of the script."""


def read_block(block: Block) -> BlockContents:
    reading = BlockContents(block)
    is_prose = block.language is None
    if not is_prose and re.search("'''|\"\"\"", block.text) and parse(block.text) is not None:
        # What looks like a prompt or a traceback is inside a string.
        lines = [TranscriptLine(text) for text in block.text.split("\n")]
    else:
        lines = read_lines(uncomment_trigger(block.text, reading.edits), is_prose, reading.edits)
    reach = _reach(lines)
    preamble, start = "", 0
    while start < len(lines):
        line, end = lines[start], start + 1
        stripped = line.text.strip()
        if not stripped:
            preamble += "" if preamble == "\n\n" or preamble.endswith("\n\n\n") else "\n"
        elif stripped.startswith("#"):
            preamble += "" if is_prose else f"{stripped}\n"
            if reading.statements and (is_prose or reading.statements[-1].typed):
                reading.statements[-1].output += [stripped] if stripped.endswith(":") else []
        elif line.is_output:
            _add_output(reading, line.text, is_answer=True)
        elif _MAGIC.match(line.text) and not _TIMING_MAGIC.match(line.text):
            _add_magic(reading, stripped)
        else:
            end = _statement_end(lines, reach, start)
            text = "\n".join(line.text for line in lines[start:end]).rstrip()
            statement = _statement(text, is_prose and not line.typed, reading.edits)
            if statement is None:
                end = start + 1
                _add_output(reading, line.text)
            elif _is_output(statement, is_prose and not line.typed):
                _add_output(reading, text)
            else:
                statement.preamble, preamble = preamble[:1] if is_prose else preamble, ""
                statement.typed, statement.in_prose = line.typed, is_prose and not line.typed
                statement.heading, statement.introduction = block.heading, block.introduction
                reading.statements.append(statement)
        start = end
    if reading.statements and preamble.strip():
        reading.statements[-1].postscript = preamble.rstrip() + "\n"
    return reading


def _add_output(reading: BlockContents, text: str, *, is_answer: bool = False) -> None:
    reading.output.append(text)
    # Outside a fence, the text after a `>>>` statement's result is prose again, and not more of its output.
    if reading.statements and (
        is_answer or reading.block.language is not None or not reading.statements[-1].typed
    ):
        reading.statements[-1].output += text.split("\n")


def _add_magic(reading: BlockContents, magic: str) -> None:
    if setting := _ENVIRONMENT_MAGIC.fullmatch(magic):
        reading.statements.append(CodeStatement(f"os.environ[{setting[1]!r}] = {setting[2]!r}"))
        reading.edits.append(f"wrote {excerpt(magic)} as Python")
    else:
        reading.edits.append(f"left out {excerpt(magic)}, which only a prompt understands")


def _reach(lines: list[TranscriptLine]) -> list[int]:
    """Returns, for each line, the index of the last line that a bracket, string or backslash joins to it."""
    reach = list(range(len(lines)))
    opened: list[int] = []
    number = 0
    for token in _TOKEN.findall("\n".join("" if line.is_output else line.text for line in lines)):
        if token in ("(", "[", "{"):
            opened.append(number)
        elif token in (")", "]", "}"):
            if opened:
                reach[opened.pop()] = number
        elif token != "\n":
            reach[number] = max(reach[number], number + token.count("\n"))
        number += token.count("\n")
    return reach


def _statement_end(lines: list[TranscriptLine], reach: list[int], start: int) -> int:
    is_compound = _HEADER.match(lines[start].text)
    margin = indentation(lines[start].text)
    head = position = start
    while True:
        last = reach[position]
        while position < last:
            position += 1
            last = max(last, reach[position])
        end = position = position + 1
        while position < len(lines) and lines[position].text.strip()[:1] in ("", "#"):
            position += 1
        if not is_compound or position == len(lines) or lines[position].is_output:
            return end
        following = lines[position].text
        decorated = lines[head].text.lstrip().startswith("@") and _HEADER.match(following)
        if not (indentation(following) > margin or decorated or _CLAUSE.match(following)):
            return end
        head = position


def _statement(text: str, is_prose: bool, edits: list[str]) -> CodeStatement | None:
    margin = text[: len(text) - len(text.lstrip())]
    text = re.sub(f"(?m)^{re.escape(margin)}", "", text)
    for attempt, edit in _attempts(text):
        statement = CodeStatement(attempt)
        if statement.tree.body:
            if edit and not _is_output(statement, is_prose):
                edits.append(f"{edit} {excerpt(text)}")
            return statement
    if re.match(_DEFINITION if is_prose else _MEANT_AS_CODE, text) and "<--- HERE" not in text:
        # Dropping the statement would give a script that runs, and proves nothing.
        edits.append(f"kept {excerpt(text)}, though it does not parse here")
        return CodeStatement(text)
    return None


def _attempts(text: str) -> Iterator[tuple[str, str]]:
    # A remark such as `x <- wrong` would parse as the comparison `x < -wrong`.
    if " <- " not in STRING_OR_COMMENT.sub("", text):
        yield text, ""
    repairs = [
        (_TIMING_MAGIC.sub(r"\1", text), "removed the magic from"),
        (text.translate(_TYPOGRAPHY), "straightened the quotes and dashes in"),
        (text.strip("`"), "removed a stray backtick from"),
        (_REMARK.sub("", text).rstrip(), "removed the remark from"),
        (re.sub(r"(?m)^([ \t]*)print +([^(\s].*)$", r"\1print(\2)", text), "added brackets to"),
        (repair(text)[0] if "\t" in text else text, "replaced the tabs in"),
    ]
    yield from ((repaired, edit) for repaired, edit in repairs if repaired != text)


def _is_output(statement: CodeStatement, is_prose: bool) -> bool:
    """Whether text that happens to parse is really printed output or a phrase."""
    if len(statement.tree.body) != 1:
        return False
    node = statement.tree.body[0]
    if isinstance(node, ast.AnnAssign):
        return node.value is None or is_prose
    if isinstance(node, ast.Expr):
        is_phrase = is_prose and re.match(r"(?!print\b)[\w.-]+ +\(", statement.text)
        # A lone name may be a variable. `selection.py` knows which are defined.
        return bool(is_phrase) or (_is_repr(node.value) and not isinstance(node.value, ast.Name))
    return is_prose and isinstance(node, ast.Pass | ast.Continue | ast.Break | ast.Return)


def _is_repr(node: ast.expr) -> bool:
    match node:
        case ast.Constant():
            return True
        case ast.Name() | ast.Attribute():
            return bool(_REPR_NAME.fullmatch(dotted_name(node)))
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.Dict(_, items):
            return all(map(_is_repr, items))
        case ast.UnaryOp(_, operand):
            return _is_repr(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(complex())):
            return _is_repr(left)
        case ast.Call(function, arguments, keywords):
            return all(map(_is_repr, [function, *arguments, *(keyword.value for keyword in keywords)]))
    return False


_COMMENTED = re.compile(r"([ \t]*)# ?(@[\w.]+.*|(?:[\w.]+ = )?[\w.]+\(.*)")
_COMPILER = re.compile(r"torch\.(?:jit\.script|compile)\b")
_TRIGGERS = re.compile(
    r"(?i)\buncomment(?:(?!fix|work|avoid|\bno\b).)*(?:bug|error|fail|crash|segfault|reproduce|trigger)"
)


def uncomment_trigger(code: str, edits: list[str]) -> str:
    """Uncomments a line that the bug needs, such as one marked "uncomment to reproduce".

    A commented `@torch.compile` or `@torch.jit.script` is restored too, if nothing else compiles.
    """
    lines = code.split("\n")
    for number, line in enumerate(lines):
        found = _COMMENTED.fullmatch(line)
        if found is None or parse(found[2].removeprefix("@")) is None:
            continue
        is_asked_for = _TRIGGERS.search(line) or (number and _TRIGGERS.search(lines[number - 1]))
        is_the_only_compiler = _COMPILER.match(found[2], 1) and not re.search(
            rf"(?m)^[^#`\n]*(?:@{_COMPILER.pattern}|{_COMPILER.pattern}\(|jit\.trace\()", code
        )
        if is_asked_for or is_the_only_compiler:
            lines[number] = found[1] + found[2]
            edits.append(f"uncommented {excerpt(found[2])}, without which the bug cannot show")
    return "\n".join(lines)

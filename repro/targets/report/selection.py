"""Chooses the blocks of a report that make up its script, leaving out logs, workarounds and quoted source."""

import ast
import builtins
import re
from collections.abc import Sequence

from repro.targets.report.blocks import Block
from repro.targets.report.complaints import is_complaint
from repro.targets.report.names import (
    DEFINITIONS,
    USUAL_IMPORTS,
    defined_names,
    imported_modules,
    imports_everything,
    needed_names,
    nodes,
    third_party_packages,
)
from repro.targets.report.statements import BlockContents, CodeStatement, read_block
from repro.targets.report.transcript import excerpt

_PYTHON = re.compile(r"i?py")
_NEVER_PYTHON = ("diff", "patch")
_USES_TORCH = re.compile(r"\b(?:torch|nn|F)\.(?!Size\b)[\w.]+\(")
_ASIDE_HEADING = re.compile(
    r"(?i)expected|environment|versions|system info|error logs|alternatives|work.?around|solution|\bfix\b"
)
_ASIDE_INTRODUCTION = re.compile(
    r"(?i)work.?around|\bhack|\b(?:solved?|fix(?:ed)?) (?:it|this|the|by)|"
    r"(?:proposed|suggested|possible|simple) (?:fix|solution)"
)
_ENDINGS = (ast.Expr, ast.Assert, ast.If, ast.For, ast.With, ast.Try)
_MINIMAL = re.compile(r"(?i)minimal|standalone|reduced|\b(?:pure|plain|only|just|alone|without)\b")
_CHECK = re.compile(r"assert |[\w.]*\bassert_\w+\(")
_OUTPUT_INTRODUCTION = re.compile(
    r"(?i)\b(?:outputs?|prints|gives|results?|errors?|logs?|get|got|trace|traceback|message)\W*$"
)


class _Part:
    """One block of code, with the names that it defines and those that it needs from other blocks."""

    def __init__(self, reading: BlockContents) -> None:
        self.reading = reading
        self.body = [node for statement in reading.statements for node in statement.tree.body]
        self.defined = defined_names(reading.statements)
        self.needed = needed_names(reading.statements) - USUAL_IMPORTS.keys()


def read_blocks(blocks: Sequence[Block]) -> list[BlockContents]:
    return [read_block(block) for block in blocks if block.language not in _NEVER_PYTHON]


def select_code(readings: Sequence[BlockContents]) -> tuple[list[CodeStatement], list[str]]:
    """Returns the statements to run, in order, and the edits made. Both are empty if there is no code."""
    everything = [statement for reading in readings for statement in reading.statements]
    defined = defined_names(everything)
    for reading in readings:
        _demote_stray_words(reading, defined)
        reading.is_code = _is_code(reading, defined)

    parts = [_Part(reading) for reading in readings if reading.is_code]
    available = {name for part in parts for name in part.defined}
    draft = _Draft(available | needed_names(everything) if imports_everything(everything) else available)
    edits: list[str] = []
    whole = next((n for n, part in enumerate(parts) if _stands_alone(part)), 0)
    for number, part in enumerate(parts):
        if objection := (
            number < whole and _reason_to_leave_out(part, parts[whole], available)
        ) or draft.objection(part):
            edits.append(f"left out the block {excerpt(part.reading.statements[0].text)}: {objection}")
        else:
            draft.add(part)
            part.reading.is_used = True
            edits += part.reading.edits + _describe_output(part.reading)
    statements = [statement for part in draft.parts for statement in part.reading.statements]
    if not _does_something(statements):
        return [], []
    if len(draft.parts) > 1:
        edits.insert(0, f"joined {len(draft.parts)} blocks of code")
    return statements, edits


def _stands_alone(part: _Part) -> bool:
    statements, block = part.reading.statements, part.reading.block
    acts = not all(isinstance(node, DEFINITIONS) for node in part.body)
    is_complete = acts and not part.needed and any(_USES_TORCH.search(one.text) for one in statements)
    return is_complete and not third_party_packages(statements) and not _is_aside(block)


def _reason_to_leave_out(part: _Part, whole: _Part, available: set[str]) -> str | None:
    """Returns a reason to drop the block `part`, given a later block `whole` that runs alone, or None."""
    statements = part.reading.statements
    if third_party_packages(statements) and _MINIMAL.search(whole.reading.block.introduction):
        return "a later one shows it with torch alone"
    lost = part.needed - available - {"device"}
    return f"nothing defines {', '.join(sorted(lost))}" if lost else None


def _is_aside(block: Block) -> bool:
    return bool(_ASIDE_HEADING.search(block.heading) or _ASIDE_INTRODUCTION.search(block.introduction))


def _demote_stray_words(reading: BlockContents, defined: set[str]) -> None:
    """Moves lines that parse as Python, but are really output, from the block's statements to its output.

    `Killed`, `torch==2.1` and `Linear(bias=True)` parse, but use nothing that the code defines.
    """
    kept: list[CodeStatement] = []
    # A block of bare calls such as `Linear(...)` is a printed model, unless it is marked as Python.
    if not _PYTHON.match(reading.block.language or "") and all(map(_builds_a_module, reading.statements)):
        defined = set()
    for statement in reading.statements:
        if _is_stray(statement, defined, reading.block.language is None and not statement.typed):
            reading.output.append(statement.text)
            if kept:
                kept[-1].output += [statement.text, *statement.output]
        else:
            kept.append(statement)
    reading.statements = kept


def _is_stray(statement: CodeStatement, defined: set[str], is_prose: bool) -> bool:
    if [type(node) for node in statement.tree.body] != [ast.Expr]:
        return False
    names = {node.id for node in nodes([statement]) if isinstance(node, ast.Name)}
    if _has([statement], ast.Call):
        is_quoted_source = is_prose and "self" in names
        return is_quoted_source or (_builds_a_module(statement) and not names & defined)
    if is_prose and names & USUAL_IMPORTS.keys() and not names & defined - USUAL_IMPORTS.keys():
        return True
    if _has([statement], ast.Attribute, ast.Subscript):
        names -= set(dir(builtins)) | USUAL_IMPORTS.keys()
    return not names <= defined or bool(re.match(r"(?:torch|numpy)\w*\s*(?:[=>]=|$)", statement.text))


def _builds_a_module(statement: CodeStatement) -> bool:
    names = {node.id for node in nodes([statement]) if isinstance(node, ast.Name)}
    is_call = [type(node) for node in statement.tree.body] == [ast.Expr] and _has([statement], ast.Call)
    return is_call and not statement.typed and all(name[0].isupper() and len(name) > 1 for name in names)


def _is_code(reading: BlockContents, defined: set[str]) -> bool:
    statements, language = reading.statements, reading.block.language
    if not statements:
        return False
    if "torch" in imported_modules(statements) or any(statement.typed for statement in statements):
        return True
    if language is not None and _is_end_of_traceback(reading):
        return False
    if any(_USES_TORCH.search(statement.text) for statement in statements):
        # Logs quote a line of code here and there.
        return language is None or len(reading.output) <= 10 * len(statements)
    if language and not _PYTHON.match(language):
        return False
    if not language and not any(statement.tree.body for statement in statements) and reading.output:
        return False
    if language is not None and len(reading.output) > 2 * len(statements) + 2:
        return False
    needed = needed_names(statements)
    if _has(statements, *DEFINITIONS) or needed & defined:
        return True
    if language is None or needed & {"tensor", "array"}:
        return False
    return not _OUTPUT_INTRODUCTION.search(reading.block.introduction)


def _is_end_of_traceback(reading: BlockContents) -> bool:
    """Whether the block is only the end of a traceback: an indented line of source, then an error.

    In pytest's form, there may be several lines of source.
    """
    first, *rest = reading.block.text.strip("\n").split("\n")
    if any(line.startswith("E  ") and is_complaint(line[1:]) for line in rest) and first.startswith(" "):
        return True
    return first.startswith(" ") and len(reading.statements) == 1 and any(map(is_complaint, rest))


class _Draft:
    """The script being assembled from a report, one block of code at a time."""

    def __init__(self, available: set[str]) -> None:
        self.parts: list[_Part] = []
        self._available = available
        self._defined: set[str] = set()
        self._lacking: set[str] = set()
        self._acts = False

    def objection(self, part: _Part) -> str | None:
        """Returns why a block does not belong in the script, or None if it does belong."""
        statements, block = part.reading.statements, part.reading.block
        unknown = part.needed - self._available
        # A block that uses an undefined `self` is usually quoted library source. But that prints nothing, so
        # a block that prints is kept if no other code runs.
        is_all_there_is = not self._acts and any(one.text.startswith("print(") for one in statements)
        if ("self" in unknown and not is_all_there_is) or any(
            isinstance(one, ast.Return) for one in part.body
        ):
            return "it is part of a function"
        calls = sum(_has([statement], ast.Call, *DEFINITIONS) for statement in statements)
        keeps_result = any(
            isinstance(node, ast.Assign) and isinstance(node.value, ast.Call) for node in part.body
        )
        if unknown and block.language is None and calls <= 1 and not keeps_result and not statements[0].typed:
            return "it is only a mention"
        if not self._acts or part.defined & self._lacking:
            return None
        previous = self.parts[-1]
        texts = [statement.text for statement in statements]
        if texts == [statement.text for statement in previous.reading.statements]:
            for first, again in zip(previous.reading.statements, statements, strict=True):
                first.repeats.append(again)
            part.reading.is_used = True
            return "it repeats the one before"
        # A block under "Expected behavior" still belongs if it is an assertion about the script's results.
        is_a_check = _CHECK.match(texts[-1]) and (part.needed & self._defined or len(texts) == 1)
        if _is_aside(block) and not is_a_check:
            return "it is an aside, not the way to reproduce"
        is_complete = any(isinstance(node, _ENDINGS) for node in previous.body[-1:])
        if is_complete and not all(statement.tree.body for statement in statements):
            return "it does not parse"
        if unknown and (is_complete or not part.needed & self._defined):
            return f"nothing defines {', '.join(sorted(unknown))}"
        return None

    def add(self, part: _Part) -> None:
        """Appends a block. If it defines a name that an earlier block needs, it goes before that block."""
        supplied = (part.defined - part.needed) & self._lacking
        position = len(self.parts)
        if supplied:
            position = next(number for number, other in enumerate(self.parts) if supplied & other.needed)
        self.parts.insert(position, part)
        self._lacking = (self._lacking - supplied) | (part.needed - self._defined)
        self._defined |= part.defined
        self._acts |= not all(isinstance(node, DEFINITIONS) for node in part.body)
        first = part.reading.statements[0]
        first.preamble = "\n" + first.preamble.lstrip("\n")


def _describe_output(reading: BlockContents) -> list[str]:
    output = [text for text in reading.output if text.strip()]
    if reading.block.language is None:
        return ["took the code from between the text and output around it"] if output else []
    if len(output) > 4:
        first, last = excerpt(output[0]), excerpt(output[-1])
        return [f"left out {len(output)} pieces of output, from {first} to {last}"]
    return [f"left out the output {excerpt(text)}" for text in output]


def _does_something(statements: Sequence[CodeStatement]) -> bool:
    """Whether there is anything to run: an import or a call, not just a formula or a setting."""
    return _has(statements, ast.Call, ast.Import, ast.ImportFrom) or any(
        not statement.tree.body for statement in statements
    )


def _has(statements: Sequence[CodeStatement], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in nodes(statements))

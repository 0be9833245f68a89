"""Splits a report into blocks: its fenced code blocks, and the running text between them."""

import html
import json
import re
import shlex
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt

from repro.errors import UsageError
from repro.targets.repair import PLAIN_SPACES, QUOTE_MARK, unquote
from repro.targets.syntax import parse
from repro.text import check_size, from_json

LINE_LIMIT = 5_000

# The headings of PyTorch's issue template, which lose their `##` when the page is copied from a browser.
_BARE_HEADING = r"(?:To Reproduce|(?:Expected|Actual) [Bb]ehaviou?r|Environment|Versions|Additional context)"
_HEADING = re.compile(rf"\s*(?:#{{2,6}} +(.+)|\*\*([^*]+)\*\*:?\s*$|({_BARE_HEADING}):?\s*$)")
_QUOTE_MARKS = re.compile(f"^(?:{QUOTE_MARK.pattern})+")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LIST_MARK = re.compile(r"^\s*(?:\d+[.)]|[-*+]) +(?=\S)")
_WHOLLY_INLINE = re.compile(r"^(\s*)(`+)([^`]+)\2\s*$")
_HTML_CODE = re.compile(r"<pre\b[^<>]*>(?:\s*<code\b[^<>]*>)?((?:(?!<pre\b).)*?)(?:</code>\s*)?</pre>", re.S)
_HTML_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.S)
_CODE_AFTER_FENCE = re.compile(
    r"(?m)^([ \t]*```+)(?:py\w* +)?((?:import |from |>>> |[\w.]+(?: = |\())[^`\n]*)$"
)
_FENCE_AFTER_TEXT = re.compile(r"(?m)^([ \t]*)([^`\n]*[^`\s>*.-]) ?(```+\w*)[ \t]*$")
_QUOTES_AS_FENCE = re.compile(r"(?m)^'{3}(?=\w*[ \t]*$)")
_PYTHON_COMMAND = re.compile(r"""\bpython[\d.]* +-c +("(?:\\.|[^"\\])*"|'[^']*')""", re.S)
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|shell|script|html|markdown|javascript|latex)\b")


@dataclass(frozen=True)
class Block:
    """One fenced code block of a report, or the running text between fences and headings."""

    text: str
    language: str | None
    """The language on the block's fence, which may be empty or wrong. None for running text."""
    heading: str = ""
    introduction: str = ""
    """The line of prose before the block."""


@dataclass(frozen=True)
class Report:
    text: str
    blocks: list[Block]


def is_notebook(text: str, name: str) -> bool:
    return name.lower().endswith(".ipynb") or bool(re.match(r'\s*\{\s*"(cells|metadata|nbformat)"', text))


def split_report(text: str, name: str) -> Report:
    if is_notebook(text, name):
        report = _notebook(text, name)
        check_limits(report.text, name)
        return report
    text = textwrap.dedent(unquote(textwrap.dedent(_COLOUR.sub("", text).translate(PLAIN_SPACES))))
    # The whole report is Python if it parses. The "(" rules out a word or two of prose, which may parse too.
    if "(" in text and parse(text) is not None:
        return Report(text, [Block(text, "python")])
    return Report(text, [part for block in _markdown(text) for part in _command_line_code(block)])


def inline_blocks(text: str) -> list[Block]:
    """Returns the torch code that stands in single backticks within sentences.

    A span needs more than one call, since a lone `torch.sum(x)` only mentions the function.
    """
    spans = re.findall(r"`([^`\n]+)`", text)
    return [Block(span, "") for span in spans if "torch." in span and span.count("(") > 1 and parse(span)]


def check_limits(text: str, name: str) -> None:
    check_size(len(text), f"The text of {name}")
    if text.count("\n") > LINE_LIMIT:
        raise UsageError(f"{name} is longer than the limit of {LINE_LIMIT:,} lines. Cut out its logs.")


def _markdown(text: str) -> Iterator[Block]:
    # Some authors type ''' for ```. Assume so if there is no real fence, and each ''' has a line to itself.
    if "```" not in text and len(_QUOTES_AS_FENCE.findall(text)) == text.count("'''"):
        text = _QUOTES_AS_FENCE.sub("```", text)
    text = _HTML_CODE.sub(lambda match: f"\n```\n{html.unescape(match[1])}\n```\n", text)
    text = _CODE_AFTER_FENCE.sub(r"\1\n\2", _HTML_COMMENT.sub("", text))
    text = _FENCE_AFTER_TEXT.sub(r"\1\2\n\1\3", text)
    lines = text.split("\n")
    # The parser mistakes unfenced code for headings, quotations and lists, so it is used only to find fences.
    parser = MarkdownIt().disable(["code", "html_block", "inline"])
    fences = [token for token in parser.parse(text) if token.type == "fence"]

    heading, position = "", 0
    for fence in [*fences, None]:
        start, end = fence.map if fence and fence.map else (len(lines), len(lines))
        prose: list[str] = []
        for line in lines[position:start]:
            if title := _HEADING.match(line):
                yield Block("\n".join(prose), None, heading)
                heading, prose = title[1] or title[2] or title[3], []
            else:
                prose.append(_without_markup(line))
        yield Block("\n".join(prose), None, heading)
        if fence:
            introduction = next((line for line in reversed(prose) if line.strip()), "")
            language = fence.info.strip().lower().partition(" ")[0]
            yield Block(unquote(textwrap.dedent(fence.content)), language, heading, introduction)
        position = end


def _without_markup(line: str) -> str:
    line = _QUOTE_MARKS.sub("", line)
    if not line.startswith("    "):
        line = _LIST_MARK.sub("", line)
    return _WHOLLY_INLINE.sub(r"\1\3", line)


def _command_line_code(block: Block) -> list[Block]:
    """Splits a block into the code of its `python -c "..."` commands and the rest, which is their output.

    A block that also has other code is left whole.
    """
    programs = []
    for quoted in _PYTHON_COMMAND.findall(block.text):
        with suppress(ValueError):
            programs += [
                code for code in shlex.split(quoted) if not re.search("__version__|collect_env", code)
            ]
    if not programs or re.search(r"(?m)^\s*(>>> )?import torch", _PYTHON_COMMAND.sub("", block.text)):
        return [block]
    rest = Block(_PYTHON_COMMAND.sub("", block.text), block.language and "text", block.heading)
    return [Block("\n".join(programs), "python", block.heading, block.introduction), rest]


def _notebook(text: str, name: str) -> Report:
    try:
        cells = json.loads(text)["cells"]
        sources = [(cell["cell_type"], _cell_text(cell["source"])) for cell in cells]
        printed = [_printed(output) for cell in cells for output in cell.get("outputs", [])]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{name} is not a version 4 notebook. Save it again from Jupyter.") from error
    whole = "\n\n".join([*(source for _, source in sources), *printed])
    code = [source for kind, source in sources if kind == "code" and not _SHELL_CELL.match(source)]
    # The cells make one block, since they all ran together and none should be left out as a side remark.
    blocks = [Block("\n\n".join(code), "python")] if any(code) else list(_markdown(whole))
    return Report(whole, blocks)


def _printed(output: dict[str, Any]) -> str:
    """Returns the start of a cell's output, where a version or an error message would be."""
    if "ename" in output:
        return _cell_text(f"{output['ename']}: {output['evalue']}")[:300]
    return _cell_text(output.get("text") or output.get("data", {}).get("text/plain", ""))[:300]


def _cell_text(source: str | list[str]) -> str:
    return from_json("".join(source)).translate(PLAIN_SPACES)

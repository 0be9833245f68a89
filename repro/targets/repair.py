"""Repairs Python code that copying has damaged, such as with non-breaking spaces or `>` quote marks."""

import re
import textwrap
from collections.abc import Callable

from repro.targets.syntax import parse

# Enough of Python's lexer to find strings and comments in text that does not compile yet.
STRING_OR_COMMENT = re.compile(
    "|".join(
        [
            r"#[^\n]*",
            r'"""(?:\\.|[^\\])*?(?:"""|\Z)',
            r"'''(?:\\.|[^\\])*?(?:'''|\Z)",
            r'"(?:\\.|[^\\"\n])*"?',
            r"'(?:\\.|[^\\'\n])*'?",
        ]
    ),
    re.DOTALL,
)
PLAIN_SPACES: dict[int, str | None] = {
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " "),
    **dict.fromkeys([0x200B, 0x2060, 0xFEFF]),
}
_DEEPEST_QUOTATION = 10
QUOTE_MARK = re.compile(r" {0,3}>(?!>>(?: |$)) ?")


def repair(source: str) -> tuple[str, list[str]]:
    """Returns the repaired source, and a line for each change. Source that parses is left alone."""
    steps: list[tuple[Callable[[str], str], str]] = [
        (_plain_spaces, "replaced non-breaking and invisible spaces"),
        (unquote, "removed the '>' that quoted every line"),
        (_dedent, "removed the indentation of the whole block"),
        (_expand_tabs, "replaced tabs that were mixed with spaces"),
    ]
    edits = []
    for step, description in steps:
        if parse(source) is not None:
            break
        repaired = step(source)
        if repaired != source:
            source = repaired
            edits.append(description)
    return source, edits


def _outside_strings(source: str, change: Callable[[str], str]) -> str:
    parts = []
    position = 0
    for match in STRING_OR_COMMENT.finditer(source):
        parts += [change(source[position : match.start()]), match[0]]
        position = match.end()
    return "".join([*parts, change(source[position:])])


def unquote(text: str) -> str:
    """Removes the `>` marks from text in which every line is quoted. A `>>>` prompt is kept."""
    lines = text.split("\n")
    for _ in range(_DEEPEST_QUOTATION):
        if not all(QUOTE_MARK.match(line) for line in lines if line.strip()):
            break
        lines = [QUOTE_MARK.sub("", line, count=1) for line in lines]
    return "\n".join(lines)


def _plain_spaces(source: str) -> str:
    return _outside_strings(source, lambda code: code.translate(PLAIN_SPACES))


def _dedent(source: str) -> str:
    code = (line for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#"))
    first = next(code, "")
    margin = first[: len(first) - len(first.lstrip())]
    if not margin or not all(line.startswith(margin) for line in code):
        return source
    return re.sub(f"(?m)^{margin}", "", source)


def _expand_tabs(source: str) -> str:
    if "\t" in source:
        for width in (4, 8, 2):
            expanded = "\n".join(_expand_indent(line, width) for line in source.split("\n"))
            if parse(textwrap.dedent(expanded)) is not None:
                return textwrap.dedent(expanded)
    return source


def _expand_indent(line: str, width: int) -> str:
    code = line.lstrip(" \t")
    return line[: len(line) - len(code)].expandtabs(width) + code

"""The numbers that a metric's pattern finds. It says where one stands, and need not spell its every form."""

import re
from contextlib import suppress
from functools import cache

_SIGN = r"(?:(?<![\w.])[-+])?"
_UNSIGNED = r"(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
_EXPONENT = r"\.?[eE][-+]?\d+"
_NUMBER = re.compile(rf"{_SIGN}{_UNSIGNED}(?:{_EXPONENT})?")
_UNFORESEEN = rf"{_UNSIGNED}{_EXPONENT}|(?<![^\W_])(?i:nan|inf(?:inity)?)\b"
_THOUSANDS = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}(?:,\d{{3}})+(?!,?\d)(?:\.\d+)?")
# An escape, a set of characters, or a bracket. The group is a bracket that captures.
_SYNTAX = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\((?!\?)|\(\?P<\w+>)|[()]")


@cache
def widened(pattern: str) -> re.Pattern[str]:
    """Its first group also takes a sign, an exponent, a NaN or an infinity, so no such line is skipped."""
    start, depth = None, 0
    for token in _SYNTAX.finditer(pattern):
        if start is None and not token[1]:
            continue
        start = start or token.end()
        depth += token[0].startswith("(") - (token[0] == ")")
        if not depth:
            group = f"{_SIGN}(?:{_UNFORESEEN}|{pattern[start : token.start()]})"
            with suppress(re.error):  # A comment in the pattern may hold a bracket.
                return re.compile(pattern[:start] + group + pattern[token.start() :], re.MULTILINE)
            break
    return re.compile(pattern, re.MULTILINE)


def number_at(found: re.Match[str]) -> float:
    """The whole number of which the first group holds a part. Raises ValueError if it holds none."""
    text, (start, end) = found.string, found.span(1)
    for number in _NUMBER.finditer(text, text.rfind("\n", 0, start) + 1):
        if number.start() >= end:
            break
        if number.end() > start:
            # A pattern that goes on may take the comma for the end of a column.
            grouped = found.end() == end and _THOUSANDS.match(text, number.start())
            start, end = min(start, number.start()), max(end, (grouped or number).end())
    return float(text[start:end].replace(",", "").rstrip("."))

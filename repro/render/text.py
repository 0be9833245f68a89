"""Escapes untrusted text for a terminal or for Markdown, and shortens and formats text for display."""

import re
import unicodedata
from collections.abc import Iterable

# Controls, direction marks, unassigned and private characters, and line and paragraph separators.
_UNSAFE_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp"}


def inert(text: str) -> str:
    """Escapes characters that could move a terminal's cursor, or hide or reorder text. Newlines are kept."""
    return "".join(
        ascii(character)[1:-1]
        if character != "\n" and unicodedata.category(character) in _UNSAFE_CATEGORIES
        else character
        for character in text.expandtabs(4)
    )


def excerpt(text: str, lines: int = 8, width: int = 300) -> str:
    """Shortens text to its first and last lines, since a script usually prints its result at the end."""
    every = text.strip("\n").split("\n")
    if (left_out := len(every) - lines) > 0:
        start = lines - lines // 2
        every[start : start + left_out] = [f"… {counted(left_out, 'more line')}"]
    return "\n".join(line if len(line) <= width else line[: width - 1] + "…" for line in every)


def is_shortened(text: str) -> bool:
    return excerpt(text) != text.strip("\n")


def code_span(text: str, *, in_table: bool = False) -> str:
    """Returns Markdown that shows one line literally: no links, mentions, markup or HTML."""
    text = inert(text).replace("\n", " ")
    if not text.strip():
        return ""
    ticks = _ticks_beyond(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text.replace('|', chr(92) + '|') if in_table else text}{padding}{ticks}"


def fenced(text: str, language: str = "text", *, exact: bool = False) -> str:
    """Returns a Markdown code block that the text cannot close. `exact` skips escaping, for code to run."""
    fence = _ticks_beyond(text, 3)
    return "\n".join([fence + language, (text if exact else inert(text)).rstrip("\n"), fence])


def prose(text: str) -> str:
    """Escapes a sentence for Markdown, since it may quote untrusted text."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", inert(text).replace("\n", " "))
    # GitHub links @names and #numbers even when escaped. An invisible word joiner prevents that.
    return re.sub(r"[@#](?=\w)", r"\g<0>&#8288;", escaped)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )


def _ticks_beyond(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def verdicts_on(pairs: Iterable[tuple[str, str]]) -> str:
    """Turns (verdict, label) pairs into a phrase such as "good on 2.4, 2.5; bad on 2.6"."""
    labels: dict[str, list[str]] = {}
    for verdict, label in pairs:
        labels.setdefault(verdict, []).append(label)
    return "; ".join(f"{verdict} on {', '.join(names)}" for verdict, names in labels.items())

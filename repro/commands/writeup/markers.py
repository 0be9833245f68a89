"""Replaces the generated sections of a write-up, and leaves every other character as it was."""

import re
from collections.abc import Mapping
from pathlib import Path

from repro.errors import UsageError
from repro.text import decode, read_bytes

WRITEUP_FILE = "README.md"
SECTIONS = ("timeline", "curves", "figures", "fix", "setup")

_MARKER = re.compile(r"^\ufeff?[ \t]*<!-- *(/?)repro:(\S*?) *-->[ \t]*(?=\r?$)", re.MULTILINE)

_STARTER = """\
# {name}

Say what goes wrong, and show the smallest example. `repro writeup {name}` fills in the marked sections.

## Releases

{timeline}
## How it grows

{curves}
{figures}
## Cause

## Who is affected

## The fix and its cost

{fix}
## Upstream

## How this was measured

{setup}"""


def _empty_section(name: str) -> str:
    return f"<!-- repro:{name} -->\n<!-- /repro:{name} -->\n"


def starter_writeup(name: str) -> str:
    return _STARTER.format(name=name, **{section: _empty_section(section) for section in SECTIONS})


def read_writeup(path: Path) -> str:
    """Returns a write-up's text with its line endings intact. Raises UsageError if markers do not pair up."""
    text = decode(read_bytes(path), str(path))
    _section_spans(text, path)
    return text


def fill_sections(text: str, path: Path, sections: Mapping[str, str]) -> str:
    """Returns the write-up with its marked sections filled in. If it has no markers, all are appended."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _section_spans(text, path):
        text += "".join(f"\n{_empty_section(name)}" for name in SECTIONS).replace("\n", newline)
    for name, start, end in reversed(_section_spans(text, path)):
        body = f"\n\n{sections[name]}\n\n" if sections[name] else "\n"
        text = text[:start] + body.replace("\n", newline) + text[end:]
    return text


def _section_spans(text: str, path: Path) -> list[tuple[str, int, int]]:
    def mistake(marker: re.Match[str], cause: str) -> UsageError:
        line = text.count("\n", 0, marker.start()) + 1
        return UsageError(f"{path}, line {line}: {marker[0].strip()} {cause}.")

    spans = []
    markers = _MARKER.finditer(text)
    for opening in markers:
        name = opening[2]
        if name not in SECTIONS:
            raise mistake(opening, f"is not a known section. Use one of: {', '.join(SECTIONS)}")
        if opening[1]:
            raise mistake(opening, f"closes nothing. Put <!-- repro:{name} --> before it")
        closing = next(markers, None)
        if closing is None or closing.groups() != ("/", name):
            raise mistake(opening, f"is not closed. Put <!-- /repro:{name} --> after it")
        spans.append((name, opening.end(), closing.start()))
    return spans

"""Switching on the line that the author commented out because it is the one that shows the bug."""

import re

from repro.targets.report.transcript import excerpt
from repro.targets.syntax import parse

_COMMENTED = re.compile(r"([ \t]*)# ?(@[\w.]+.*|(?:[\w.]+ = )?[\w.]+\(.*)")
_COMPILER = re.compile(r"torch\.(?:jit\.script|compile)\b")
_TRIGGERS = re.compile(
    r"(?i)\buncomment(?:(?!fix|work|avoid|\bno\b).)*(?:bug|error|fail|crash|segfault|reproduce|trigger)"
)


def switch_on(code: str, edits: list[str]) -> str:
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

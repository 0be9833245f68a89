"""Finds the errors, crashes and warnings that are pasted into a report."""

import re
from collections import Counter
from collections.abc import Iterator

from repro.model.claims import Complaint

_CLASS = (
    r"(?:[a-z_][\w.]*\.)?(?P<name>[A-Z]\w*(?:Error|Exception|Failed)|Exception|StopIteration|Unsupported)"
)
_ERROR = re.compile(
    rf"(?<![\w.])(?<!except )(?:{_CLASS}|torch\.[\w.]+\.(?P<own>[A-Z]\w+))(?::(?P<message>.*)|\s*$)"
)
_WARNING = re.compile(r"(?<!\w)(?P<name>[A-Z]\w*Warning|Warning): +(?P<message>\S.*)")
# These messages only wrap another error, which follows.
_WRAPPER = re.compile(r"raised:?$|^Caught \w+ in |failed in (?:the TorchScript )?interpreter")
_SUPERSEDED = re.compile(r"\s*During handling of the above exception")
_QUOTED_SOURCE = re.compile(
    r"\s*(?:-*> *)?(?:\d+ +)?(?:raise|except|print|assert|class|with|from \S+ import)\b"
)
_CRASH = re.compile(
    r"(?i:seg(?:mentation)?[ -]?fault\w*|core dumped|floating[ -]point exception|bus error"
    r"|illegal instruction|double free|(?:heap|stack)-buffer-overflow|use-after-free"
    r"|terminate called|stack smashing"
    r"|(?:free|malloc|munmap_chunk)\(\): [\w ]+|corrupted (?:size|double-linked)"
    r"|kernel (?:died|dies|crash\w*))"
    r"|\bSIG(?:SEGV|ABRT|FPE|BUS|ILL)\b|\b(?:SEGV|FPE)\b|\bAborted\b|exit code (?:13[469]|-11|-6)\b"
)
_DENIAL = re.compile(r"(?i)\b(?:no|not|without|never)\b(?: \w+)? $")


def errors_in(text: str, *, is_prose: bool = False) -> list[Complaint]:
    """Returns the errors pasted in the text, such as `ValueError: bad size`.

    An exception class that a sentence only names does not count.
    """
    errors: list[Complaint] = []
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if _SUPERSEDED.match(line):
            del errors[-1:]
        found = None if _QUOTED_SOURCE.match(line) and not is_prose else _ERROR.search(line)
        if found is None or "Traceback (most" in line:
            continue
        stands_alone = not line[: found.start()].strip(" #>*`E")
        message = _within_quotes(line, found)
        if not message and found["message"] is not None and stands_alone:
            message = next(
                (later.strip(" #") for later in lines[number + 1 : number + 3] if later.strip()), ""
            )
            message = "" if _ERROR.search(message) or message.startswith(("Set TORCH", "File ")) else message
        if (message or stands_alone) and not _WRAPPER.search(message):
            errors.append(Complaint(found["name"] or found["own"], message[:300]))
    return errors


def warning_in(text: str) -> tuple[Complaint, int] | None:
    """Returns the warning that is pasted most often, and how often that is."""
    return next(iter(Counter(Complaint(*one) for one in _warnings(text)).most_common(1)), None)


def crash_in(text: str) -> str:
    """Returns the first mention of a crash, such as "core dumped", or "". "No segfault" is skipped."""
    mentions = (
        found
        for found in _CRASH.finditer(text)
        if not _DENIAL.search(text, max(found.start() - 30, 0), found.start())
    )
    return next((found[0] for found in mentions), "")


def is_complaint(line: str) -> bool:
    """Whether the line is a pasted error or warning."""
    return bool(_ERROR.match(line.strip()) or _WARNING.search(line))


def _warnings(text: str) -> Iterator[tuple[str, str]]:
    for line in text.split("\n"):
        if found := _WARNING.search(line):
            yield (
                found["name"],
                re.split(r" *(?:\[?\.\.\.|\(Triggered internally)", _within_quotes(line, found))[0][:300],
            )


def _within_quotes(line: str, found: re.Match[str]) -> str:
    """Returns the matched error or warning message. If it is quoted, it ends at the closing quote mark."""
    message, before = (found["message"] or "").strip(), line[: found.start()]
    for mark in ("`", '"', "**"):
        if before.endswith(mark) and mark in message:
            return message[: message.index(mark) if mark == "`" else message.rindex(mark)].strip()
    return message

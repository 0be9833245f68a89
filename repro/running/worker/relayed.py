"""Reads an error that was raised in another process, and came back with its traceback as text."""

from __future__ import annotations

import re
from typing import NamedTuple

_HEADING = "Traceback (most recent call last):\n"
_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)\n(?:    (.*)\n)?', re.MULTILINE)
_ERROR = re.compile(r"^(?:[\w<>]+\.)*(\w+)(?:: |$)", re.MULTILINE)


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    raises: bool
    """It stands at an `assert` or a `raise`."""


class Relayed(NamedTuple):
    name: str
    message: str
    frames: list[Frame]


def relayed_by(error: BaseException, text: str) -> Relayed | None:
    """A DataLoader and torch's `spawn` put it in the message, and Python's pools in the cause."""
    if type(error.__cause__).__name__.endswith("RemoteTraceback"):
        text = str(error.__cause__).rstrip('"\n')
    _, heading, last = text.rpartition(_HEADING)
    raised = _ERROR.search(last) if heading else None
    if raised is None:
        return None
    # TorchScript and torch.compile also quote tracebacks, of code that did not raise this error.
    from_spawn = text.lstrip().startswith("-- Process ")
    if raised[1] != type(error).__name__ and not from_spawn:
        return None
    frames = [
        Frame(file, int(line), function, bool(re.search(r"(^|[:;] *)(assert|raise)\b", code)))
        for file, line, function, code in _FRAME.findall(last[: raised.start()])
    ]
    return Relayed(raised[1], last[raised.end() :].rstrip(), frames)

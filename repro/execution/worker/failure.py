"""An exception, as facts."""

from __future__ import annotations

import dis
import os
import re
import traceback
from types import TracebackType
from typing import Any

MESSAGE_CHARACTERS = 4000


def describe(error: BaseException, file: str) -> dict[str, Any]:
    frames = _frames(error.__traceback__)
    own = [frame for frame in frames if frame.tb_frame.f_code.co_filename == file]
    lines = [frame.tb_lineno for frame in own]
    if isinstance(error, SyntaxError) and not lines and error.lineno:
        lines = [error.lineno]
    place = {"line": lines[-1], "top_line": lines[0]} if lines else {}
    if isinstance(error, SystemExit):
        numbered = isinstance(error.code, int)
        message = "" if numbered else str(error.code)
        return {"outcome": "exit", "name": str(error.code if numbered else 1), "message": message, **place}
    if type(error).__name__ == "SkipTest":
        return {"outcome": "skipped", "message": "skipped: " + _message(error)}
    # torch and nn.Module answer for missing attributes from a frame of their own.
    callers = [frame for frame in frames if frame.tb_frame.f_code.co_name != "__getattr__"]
    shown = "".join(traceback.format_exception(type(error), error, own[0] if own else None))
    return {
        "outcome": "exception",
        "name": type(error).__name__,
        "message": _message(error),
        "in_script": bool(own) and own[-1] in callers[-1:],
        "deliberate": bool(own) and own[-1] is frames[-1] and _is_raise(own[-1]),
        "traceback": _without_folders(shown, file)[-2 * MESSAGE_CHARACTERS :],
        **place,
    }


def _without_folders(shown: str, file: str) -> str:
    """Tracebacks get pasted into public reports, and where things are installed adds nothing."""
    shown = shown.replace(f'File "{os.path.dirname(file)}{os.sep}', 'File "')
    return re.sub(r'File "[^"]*/(?:site-packages|lib/python[\d.]+)/', 'File "', shown)


def _frames(frame: TracebackType | None) -> list[TracebackType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.tb_next
    return frames


def _is_raise(frame: TracebackType) -> bool:
    """Errors from torch's C++ also end in the script's frame, but at a call."""
    return dis.opname[frame.tb_frame.f_code.co_code[frame.tb_lasti]] == "RAISE_VARARGS"


def _message(error: BaseException) -> str:
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        return text[:MESSAGE_CHARACTERS].encode("utf-8", "replace").decode()
    except Exception:
        return "(the exception's message could not be read)"

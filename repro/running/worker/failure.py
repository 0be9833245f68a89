"""An exception, as facts."""

from __future__ import annotations

import dis
import os
import re
import traceback
from types import TracebackType

from .messages import Ending

MESSAGE_CHARACTERS = 4000
# Errors get pasted into public reports, and where things are installed adds nothing.
_INSTALL_FOLDER = re.compile(r"""(?<=["'(])/[^"'\n]*/(?:site-packages|lib/python[\d.]+)/""")
_TESTING_MODULE = re.compile(r"^(torch\.testing|numpy\.testing|unittest|_pytest)\b")


def describe(error: BaseException, file: str) -> Ending:
    if isinstance(error, SystemExit) and isinstance(error.__context__, Exception):
        error = error.__context__  # The script exits because of it, and it may be just a missing API.
    frames = _frames(error.__traceback__)
    own = [frame for frame in frames if frame.tb_frame.f_code.co_filename == file]
    lines = [frame.tb_lineno for frame in own]
    if isinstance(error, SyntaxError) and not lines and error.lineno:
        lines = [error.lineno]
    line, top_line = (lines[-1], lines[0]) if lines else (None, None)
    if isinstance(error, SystemExit):
        status, message = (int(error.code), "") if isinstance(error.code, int) else (1, str(error.code))
        return Ending("exit", str(status), message, line, top_line)
    if type(error).__name__ == "SkipTest":
        return Ending("skipped", message="skipped: " + _message(error))
    # torch and nn.Module answer for missing attributes from a frame of their own.
    callers = [frame for frame in frames if frame.tb_frame.f_code.co_name != "__getattr__"]
    shown = "".join(traceback.format_exception(type(error), error, own[0] if own else None))
    return Ending(
        "exception",
        name=type(error).__name__,
        message=_message(error),
        line=line,
        top_line=top_line,
        in_script=bool(own) and own[-1] in callers[-1:],
        deliberate=bool(own) and _is_check(frames[-1], error, file),
        traceback=_without_folders(shown, file)[-2 * MESSAGE_CHARACTERS :],
    )


def _without_folders(shown: str, file: str) -> str:
    return _INSTALL_FOLDER.sub("", shown).replace(f'File "{os.path.dirname(file)}{os.sep}', 'File "')


def _frames(frame: TracebackType | None) -> list[TracebackType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.tb_next
    return frames


def _is_check(frame: TracebackType, error: BaseException, file: str) -> bool:
    """Whether it is the user's own `assert` or `raise`, or a testing library's on their behalf."""
    code = frame.tb_frame.f_code
    if _TESTING_MODULE.search(str(frame.tb_frame.f_globals.get("__name__"))):
        return isinstance(error, AssertionError) or type(error).__name__ == "Failed"
    # Errors from torch's C++ also end in the user's frame, but at a call.
    raises = dis.opname[code.co_code[frame.tb_lasti]] == "RAISE_VARARGS"
    return raises and os.path.dirname(code.co_filename) == os.path.dirname(file)


def _message(error: BaseException) -> str:
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        text = _INSTALL_FOLDER.sub("", text)
        return text[:MESSAGE_CHARACTERS].encode("utf-8", "replace").decode()
    except Exception:
        return "(the exception's message could not be read)"

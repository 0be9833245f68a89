"""Converts an exception into an `Ending`: its name, message, lines and traceback."""

from __future__ import annotations

import dis
import linecache
import os
import re
import traceback
from types import TracebackType
from typing import NamedTuple

from .messages import Ending
from .ownership import OwnCode

MESSAGE_CHARACTERS = 4000
CHILD_CHARACTERS = 500
# Errors get pasted into public reports, and where things are installed adds nothing.
_INSTALL_FOLDER = re.compile(r"""(?<=["'(])/[^"'\n]*/(?:site-packages|lib/python[\d.]+)/""")
_TESTING_FILE = re.compile(r"/(torch/testing|numpy/testing|unittest|_pytest)(/|\.py)")


def describe(error: BaseException, own: OwnCode) -> Ending:
    if isinstance(error, EOFError) and error.__context__ and "reading a line" in str(error):
        error = error.__context__  # Report the error before a final `input("Press Enter")`.
    usage = usage_error(error)
    if isinstance(error, SystemExit) and isinstance(error.__context__, Exception):
        error = error.__context__  # This error caused the exit, and may be just a missing API.
        usage = usage or usage_error(error)
    if usage:
        return Ending("skipped", message=f"it needs command-line arguments: {_tidy(usage)}")
    steps = _steps(error.__traceback__)
    frames = [_frame(step) for step in steps]
    if isinstance(error, SystemExit):
        status, message = (int(error.code), "") if isinstance(error.code, int) else (1, str(error.code))
        return Ending("exit", str(status), message, *_lines(frames, own))

    name, message = type(error).__name__, _message(error)
    # Recent versions of torch.save say why a file could not be opened, but not which.
    if "open file failed" in message and steps and "name" in steps[-1].tb_frame.f_locals:
        message += f": {str(steps[-1].tb_frame.f_locals['name'])!r}"
    if name in ("SkipTest", "Skipped"):
        return Ending("skipped", message="skipped: " + _tidy(message))
    first_own = next((step for step, frame in zip(steps, frames) if frame.file in own), None)
    shown = "".join(traceback.format_exception(type(error), error, first_own))
    if name == "CalledProcessError":
        said = getattr(error, "stderr", None) or getattr(error, "output", None) or ""
        shown += os.fsdecode(said[-CHILD_CHARACTERS:]).encode("utf-8", "replace").decode()
    relayed = None if frames and frames[-1].file in own else relayed_by(error, message)
    if relayed and any(frame.file in own for frame in relayed.frames):
        name, message, frames = relayed.name, relayed.message, frames + relayed.frames
    line, top_line = _lines(frames, own)
    if isinstance(error, SyntaxError) and not line:
        line = top_line = error.lineno or None
    # torch and nn.Module raise for a missing attribute in their own `__getattr__`, which is not the cause.
    callers = [frame for frame in frames if frame.function != "__getattr__"]
    return Ending(
        "exception",
        name=name,
        message=_tidy(message),
        line=line,
        top_line=top_line,
        in_script=bool(callers) and callers[-1].file in own,
        deliberate=any(frame.file in own for frame in frames) and _is_check(frames[-1], name, own),
        traceback=_without_folders(shown, own)[-2 * MESSAGE_CHARACTERS :],
        place=_place(frames, own),
    )


def _without_folders(shown: str, own: OwnCode) -> str:
    folder = own.start if own.names_files else os.path.dirname(own.script)
    return _INSTALL_FOLDER.sub("", shown).replace(f'File "{folder}{os.sep}', 'File "')


def _place(frames: list[Frame], own: OwnCode) -> str:
    """Returns `file:line` of the user's innermost frame, or an empty string if the target is one script."""
    frame = next((frame for frame in reversed(frames) if frame.file in own), None)
    if frame is None or not own.names_files:
        return ""
    _, installed, name = frame.file.rpartition("/site-packages/")
    return f"{name if installed else os.path.relpath(frame.file, own.start)}:{frame.line}"


def _steps(step: TracebackType | None) -> list[TracebackType]:
    steps = []
    while step is not None:
        steps.append(step)
        step = step.tb_next
    return steps


def _frame(step: TracebackType) -> Frame:
    code = step.tb_frame.f_code
    # Tell the user's `raise` or `assert` from an error in torch's C++, which ends at a call instruction.
    raises = dis.opname[code.co_code[step.tb_lasti]] == "RAISE_VARARGS"
    return Frame(code.co_filename, step.tb_lineno, code.co_name, raises)


def _lines(frames: list[Frame], own: OwnCode) -> tuple[int | None, int | None]:
    """Returns the line numbers of the script's innermost and outermost frames."""
    lines = [frame.line for frame in frames if frame.file == own.script]
    return (lines[-1], lines[0]) if lines else (None, None)


def _is_check(frame: Frame, name: str, own: OwnCode) -> bool:
    """Returns whether the frame is at the user's `assert` or `raise`, or at a testing library's assertion."""
    if frame.file in own:
        return frame.raises
    return bool(_TESTING_FILE.search(frame.file)) and name in ("AssertionError", "Failed")


def _message(error: BaseException) -> str:
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        return "(the exception's message could not be read)"


def _tidy(message: str) -> str:
    return _INSTALL_FOLDER.sub("", message)[:MESSAGE_CHARACTERS].encode("utf-8", "replace").decode()


def usage_error(error: BaseException) -> str | None:
    """Returns the message if `error` is a complaint about command-line arguments, or else None."""
    frames = list(traceback.walk_tb(error.__traceback__))
    for frame, _ in frames:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("argparse", "error"):
            return str(frame.f_locals["message"])
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("optparse", "error"):
            return str(frame.f_locals["msg"])
    for cause in (error, error.__context__):
        is_clicks = any(kind.__name__ == "UsageError" for kind in type(cause).__mro__)
        if is_clicks and hasattr(cause, "format_message"):
            return str(cause.format_message())  # type: ignore[union-attr]
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, str) and error.code.lower().startswith("usage:") else None
    if frames and _is_too_few_items(error):
        frame, line = frames[-1]
        source = linecache.getlines(frame.f_code.co_filename)
        names = "|".join(["argv", *re.findall(r"(\w+) *= *(?:sys\.)?argv(?:\[1:\])?\s", "".join(source))])
        code = "".join(source[line - 1 : line]).strip()
        if re.search(rf"\b({names})(\[|\.pop\(|$)", code):
            return f"{code} raises {type(error).__name__}"
    return None


def _is_too_few_items(error: BaseException) -> bool:
    starts = ("list index out of range", "pop ", "not enough values to unpack")
    return type(error) in (IndexError, ValueError) and str(error).startswith(starts)


_HEADING = "Traceback (most recent call last):\n"
_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)\n(?:    (.*)\n)?', re.MULTILINE)
_ERROR = re.compile(r"^(?:[\w<>]+\.)*(\w+)(?:: |$)", re.MULTILINE)


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    raises: bool
    """Whether the frame is at an `assert` or a `raise`."""


class Relayed(NamedTuple):
    name: str
    message: str
    frames: list[Frame]


def relayed_by(error: BaseException, text: str) -> Relayed | None:
    """Returns the original error if `error` re-raises one from a child process, or else None.

    A DataLoader and torch's `spawn` put its traceback in the message, and Python's pools in `__cause__`.
    """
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

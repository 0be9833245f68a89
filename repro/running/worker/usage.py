"""Recognises a script that only lacks its command-line arguments."""

from __future__ import annotations

import linecache
import re
import traceback


def usage_error(error: BaseException) -> str | None:
    """The script's own complaint, or its parser's."""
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
    if frames and _ran_out(error):
        frame, line = frames[-1]
        source = linecache.getlines(frame.f_code.co_filename)
        names = "|".join(["argv", *re.findall(r"(\w+) *= *(?:sys\.)?argv(?:\[1:\])?\s", "".join(source))])
        code = "".join(source[line - 1 : line]).strip()
        if re.search(rf"\b({names})(\[|\.pop\(|$)", code):
            return f"{code} raises {type(error).__name__}"
    return None


def _ran_out(error: BaseException) -> bool:
    starts = ("list index out of range", "pop ", "not enough values to unpack")
    return type(error) in (IndexError, ValueError) and str(error).startswith(starts)

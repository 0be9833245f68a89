"""Copies what the user's own code logs or writes to stderr, to separate it from torch's warnings."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import FrameType
from typing import Any

from .imports import when_imported
from .ownership import OwnCode


def copy_logs(own: OwnCode, descriptor: int) -> None:
    pipe = os.fstat(descriptor)

    def copy(text: str) -> None:
        with suppress(OSError):
            # The target may have closed the descriptor, and opened a file of its own under that number.
            if os.path.samestat(pipe, os.fstat(descriptor)):
                os.write(descriptor, text.encode("utf-8", "replace"))

    write = sys.stderr.write

    def write_and_copy(text: str) -> int:
        written = write(text)
        if _writer(sys._getframe().f_back) in own:
            copy(text)
        return written

    def watch_logging(logging: Any) -> None:
        call_handlers = logging.Logger.callHandlers

        def copy_and_call(logger: Any, record: Any) -> None:
            with suppress(Exception):  # Leave a malformed record for logging itself to report.
                if record.pathname in own:
                    copy(_without_format(record, logging))
            call_handlers(logger, record)

        logging.Logger.callHandlers = copy_and_call

    sys.stderr.write = write_and_copy  # type: ignore[method-assign]
    when_imported("logging", watch_logging)


def _writer(frame: FrameType | None) -> str:
    """Returns the file of the code that is writing, skipping modules that only write for their caller."""
    while frame and frame.f_globals.get("__name__") in ("traceback", "pprint"):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""


def _without_format(record: Any, logging: Any) -> str:
    raised = record.exc_info and record.exc_info[0]
    lines = [record.getMessage(), *([logging.Formatter().formatException(record.exc_info)] if raised else [])]
    return "\n".join(lines) + "\n"

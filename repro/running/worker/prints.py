"""Records which line of the script printed what, to compare with the output quoted in a bug report."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, TextIO

MOST_CHARACTERS = 20_000
"""The most output kept for each line of the script, since a loop can print without end."""


class Prints:
    """Stands in for `sys.stdout`, and passes everything on to it."""

    def __init__(self, stream: TextIO, file: str) -> None:
        self._stream, self._file = stream, file
        self._printed: dict[tuple[int, int], str] = {}

    def write(self, text: str) -> int:
        lines = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if frame.f_code.co_filename == self._file:
                lines.append(frame.f_lineno)
            frame = frame.f_back
        if lines:
            place = (lines[0], lines[-1])
            self._printed[place] = (self._printed.get(place, "") + text)[:MOST_CHARACTERS]
        return self._stream.write(text)

    def by_line(self) -> list[tuple[int, int, str]]:
        """Returns (line that printed, top-level line that led to it, text) for each print in the script."""
        return [(line, top_line, text) for (line, top_line), text in self._printed.items()]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

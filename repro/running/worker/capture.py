"""Captures stdout or stderr in bounded memory.

Of a long stream, the start and the end are kept. The middle is only checksummed and searched for a pattern.
"""

from __future__ import annotations

import re
import zlib

_WINDOW = 1 << 16
_OVERLAP = 1 << 12


class Capture:
    def __init__(self, limit: int, pattern: str | None = None) -> None:
        self.limit, self.pattern = limit, pattern
        self.head: bytearray | None = None
        """The start of the stream, or None while the whole stream fits in `limit` bytes."""
        self.kept = bytearray()
        self._checksum = 0
        self._search: _Search | None = None

    def add(self, data: bytes) -> None:
        self.kept += data
        if self.head is None:
            if len(self.kept) <= self.limit:
                return
            data, self._search = bytes(self.kept), _Search(self.pattern) if self.pattern else None
            lines = self.kept[: self.limit // 2].splitlines(keepends=True)
            self.head = bytearray().join(lines[: _lines_to_keep(len(lines))])
            del self.kept[: len(self.head)]
        if self._search:
            self._search.add(data)
        self._drop(len(self.kept) - self.limit // 2)

    def text(self) -> str:
        """Returns the captured text, with a marker where any was cut. Call it only after the stream ends."""
        if self.head is None:
            return self.kept.decode("utf-8", "replace")
        lines = self.kept.splitlines(keepends=True)
        self._drop(sum(map(len, lines[: len(lines) - _lines_to_keep(len(lines))])))
        # The checksum is spelt in letters, since comparisons may treat nearly equal numbers as the same.
        checksum = "".join("ghijklmnopqrstuv"[int(digit, 16)] for digit in f"{self._checksum:08x}")
        gap = f"\n[... output left out, with checksum {checksum} ...]\n".encode()
        return (self.head + gap + self.kept).decode("utf-8", "replace")

    def matches(self) -> bool:
        """Whether the stream was truncated and contained `pattern`. Raises re.error if that is invalid."""
        return self._search is not None and self._search.finish()

    def _drop(self, size: int) -> None:
        if size > 0:
            self._checksum = zlib.crc32(self.kept[:size], self._checksum)
            del self.kept[:size]


def _lines_to_keep(lines: int) -> int:
    """Returns how many lines to keep of the start or the end of a long stream, given that `lines` would fit.

    The count is rounded down coarsely (1000 becomes 960), so that two releases cut their output at the same
    line even if one prints slightly longer lines.
    """
    return lines if lines < 16 else (lines - 1) - (lines - 1) % (1 << max((lines - 1).bit_length() - 4, 0))


class _Search:
    """Searches a stream for a regex in overlapping chunks. `^` and `$` do not match where a chunk is cut."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._window, self._start = pattern, b"", 0
        self._found = False

    def add(self, data: bytes) -> None:
        if self._found:
            return
        self._window += data
        if len(self._window) > _WINDOW:
            try:
                self._found = self._holds(margin=_OVERLAP // 4)
            except re.error:
                self._found = False  # `finish` will raise it.
            self._window, self._start = self._window[-_OVERLAP:], _OVERLAP // 16

    def finish(self) -> bool:
        return self._found or self._holds(margin=0)

    def _holds(self, margin: int) -> bool:
        text = self._window.decode("utf-8", "replace")
        match = re.compile(self._pattern, re.MULTILINE).search(text, self._start)
        # A match near the chunk's end is left to the next chunk, unless it is too long for the overlap.
        return match is not None and (match.end() <= len(text) - margin or len(match[0]) > margin)

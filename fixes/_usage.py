"""Notifies listeners when a fix handles a call instead of leaving it to torch's own operator."""

from __future__ import annotations

from typing import Callable

listeners: list[Callable[[str], None]] = []


def note(fix: str) -> None:
    for listener in listeners:
        listener(fix)

"""Tells whoever listens that a fix took a call, where it could have left it to stock."""

from __future__ import annotations

from typing import Callable

listeners: list[Callable[[str], None]] = []


def note(fix: str) -> None:
    for listener in listeners:
        listener(fix)

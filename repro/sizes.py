"""Parses and formats byte counts such as `4GB`."""

import math
import re

from repro.errors import UsageError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(text: str, name: str) -> int:
    """Returns the bytes in a size: `4GB` and `4g` count in thousands, and `4GiB` in 1024s.

    `name` is the option or variable that the size came from, for the error message.
    """
    if size := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?", text.strip().lower()):
        count: float = float(size[1]) * (1024 if size[3] else 1000) ** _POWERS[size[2]]
        if math.isfinite(count):
            return round(count)
    raise UsageError(f"{name} is '{text}'; give a size such as 500MB or 8GB")


def format_size(size: int) -> str:
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 10**3:.0f} kB"

"""Parses the values of options that need more than a check of their type."""

import re
from collections.abc import Sequence
from contextlib import suppress

from repro.errors import UsageError

MOST_SIZES = 100


def problem_sizes(value: str | int | Sequence[float], flag: str) -> tuple[int, ...]:
    """Parses a list such as `1000,1e6` into distinct whole numbers, in rising order."""
    from decimal import Decimal

    items = map(str, value) if isinstance(value, list | tuple | range) else str(value).split(",")
    parts = [part.strip() for part in items if part.strip()]
    if not 0 < len(parts) <= MOST_SIZES:
        raise UsageError(f"{flag} takes 1 to {MOST_SIZES} numbers. Write them like 1000,1e6.")
    for part in parts:
        is_number = re.fullmatch(r"\d+(_\d+)*(\.\d+)?([eE]\+?\d\d?)?", part)
        if not is_number or (size := Decimal(part)) < 1 or size != int(size):
            raise UsageError(f"{flag}: '{part}' is not a positive whole number. Write them like 1000,1e6.")
    return tuple(sorted({int(Decimal(part)) for part in parts}))


def byte_count(value: str | int, flag: str) -> int:
    from repro.sizes import parse_size

    if (count := parse_size(str(value), flag)) < 1000:
        raise UsageError(f"{flag} is '{value}'; give a size of 1KB or more, such as 500MB or 8GB")
    return count


def seconds(value: str | float, flag: str) -> float:
    try:
        if 0 < float(value) < float("inf"):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise UsageError(f"{flag} takes a positive number of seconds, not {value!r}.")


def duration(value: str | float, flag: str) -> float:
    """Parses a time such as `90`, `90s`, `5m` or `1.5h` into seconds."""
    found = re.fullmatch(r"(\d{1,7}(?:\.\d*)?|\.\d+) ?([smh]?)", str(value).strip())
    if not found or not 0 < (total := float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)) <= 10**7:
        raise UsageError(f"{flag} takes a time of up to 100 days, such as 90, 5m or 1.5h, not {value!r}.")
    return total


def pattern(value: str | re.Pattern[str], flag: str) -> str:
    value = value.pattern if isinstance(value, re.Pattern) else value
    try:
        if re.search(value, ""):
            raise UsageError(f"{flag} matches empty text, and so every run. Give a narrower pattern.")
    except (re.error, TypeError, OverflowError) as error:
        raise UsageError(f"{flag} is not a regular expression ({error}); put \\ before ( [ or *.") from error
    return value


def metric(value: str | re.Pattern[str], flag: str) -> str:
    if value in ("time", "memory", "gpu-memory"):
        return str(value)
    if not re.compile(text := pattern(value, flag)).groups:
        raise UsageError(
            f"{flag} takes time, memory, gpu-memory, or a pattern with the number in brackets: "
            "'loss: ([0-9.]+)'."
        )
    return text


def tolerance(value: str | float, flag: str) -> float:
    with suppress(TypeError, ValueError):
        if 0 <= float(value) < float("inf"):
            return float(value)
    raise UsageError(f"{flag} takes a number of 0 or more, such as 1e-5, not {value!r}.")

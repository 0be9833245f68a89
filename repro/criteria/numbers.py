"""The values in a printed line, and when two of them differ only by rounding."""

import re
from math import copysign, frexp, isfinite

from repro.model.closeness import SHARES, USUAL, Closeness, is_rounding, last_digit
from repro.model.closeness import Gap as Gap

NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan\b|inf\b)")
FILE = re.compile(r"\u27e6([\w.]+)\u27e7")
"""Matches the token that stands for a written file's contents in an output, and is compared as a value."""
_VALUE = re.compile(rf"(\u27e6[\w.]+\u27e7|{NUMBER.pattern}|\b(?:True|False|None)\b)")
_FLOAT = re.compile(r"[-+]?(?=\d*[.e])\d*(?:\.(\d*))?(?:e([-+]?\d{1,3}))?")

_WHOLE = 1e-6
"""The relative error allowed in a whole-number float, which is often a count: a few float32 steps."""
_LAST_DIGIT = 1e-3
"""A change of one in the last digit is rounding only up to this share of the value. 0.5 to 0.6 is not."""
_FOURTH_DECIMAL = 1e-2
"""The looser limit for numbers with torch's usual four decimals, where a small value has few digits."""


def split_at_values(line: str) -> list[str]:
    """Splits a line into alternating words and values. Numbers, booleans and Nones are at odd indices."""
    return _VALUE.split(line)


def is_float(value: str) -> bool:
    """Whether the value is finite, and printed with a point or an exponent."""
    return bool(_FLOAT.fullmatch(value)) and isfinite(float(value))


def dtype_in(line: str) -> str:
    return next((name for name in ("bfloat16", "float16") if name in line), "float32")


def gap_between(one: str, other: str, dtype: str = "float32", closeness: Closeness = USUAL) -> Gap:
    """Returns whether two printed values are equal, differ by rounding, or really differ.

    Integers, booleans, NaN and infinities never differ by rounding.
    """
    if one == other:
        return Gap.NONE
    if closeness.files and FILE.fullmatch(one) and FILE.fullmatch(other):
        return closeness.files(one[1:-1], other[1:-1])[0]
    if closeness.is_given:
        are_finite = all(NUMBER.fullmatch(value) and isfinite(float(value)) for value in (one, other))
        return Gap.NONE if are_finite and closeness.allows(float(one), float(other)) else Gap.REAL
    if not (is_float(one) and is_float(other)):
        return Gap.REAL
    a, b = float(one), float(other)
    step = min(last_digit(one), last_digit(other))
    if a == b:
        # -0.0000 is a tiny number, but -0. is a signed zero.
        return Gap.NONE if copysign(1, a) == copysign(1, b) else Gap.ROUNDING if step <= 1e-4 else Gap.REAL

    size, whole = max(abs(a), abs(b)), a.is_integer() and b.is_integer()
    if dtype == "float32" and not whole and step < 1e-6 * size and _fits_float16(a) and _fits_float16(b):
        dtype = "float16"  # `.item()` prints a float16 with many digits, and no dtype.
    share = _WHOLE if whole and dtype == "float32" else SHARES[dtype]
    fine = step <= size * (_FOURTH_DECIMAL if step == 1e-4 else _LAST_DIGIT)
    # Printing rounds too, so the least error can move the last digit. torch prints `36.` only when exact.
    slack = step if fine and not (whole and "e" not in one + other) else 0.0
    return Gap.ROUNDING if is_rounding(abs(a - b), size, share, slack) else Gap.REAL


def _fits_float16(value: float) -> bool:
    return (frexp(value)[0] * 2**11).is_integer()

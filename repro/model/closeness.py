"""When two outputs count as equal."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from math import isclose


class Gap(IntEnum):
    """How far apart two values, lines, files or outputs are."""

    NONE = 0
    ROUNDING = 1
    REAL = 2


@dataclass(frozen=True)
class Closeness:
    rtol: float | None = None
    atol: float | None = None
    """With either, numbers are equal or really differ, and nothing is put down to rounding."""
    files: Callable[[str, str], tuple[Gap, str]] | None = None
    """Given the keys of two files, it says how far apart they are, and where."""

    @property
    def is_given(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def allows(self, a: float, b: float) -> bool:
        return isclose(a, b, rel_tol=0, abs_tol=(self.atol or 0) + (self.rtol or 0) * max(abs(a), abs(b)))


USUAL = Closeness()

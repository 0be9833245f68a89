"""When two numbers are equal, differ by rounding, or really differ.

This is the one rule for printed numbers, files, reports and `diff`: an error is rounding if it is at most
the dtype's share of the number's size. `surroundings` says what may be added to that size.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import frexp, ldexp, log2
from typing import Any, TypeVar

Sizes = TypeVar("Sizes", bound=Any)
"""A float, or a NumPy array of them."""
Census = Mapping[int, int]
"""How many numbers there are of each magnitude, which is the binary exponent of a size."""

SHARES = {
    "bfloat16": 2**-5,
    "float16": 2**-8,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-9,
    "complex128": 1e-9,
}
"""The relative error that counts as rounding, coarsest dtype first. Other dtypes are exact.

The half precisions get four of their steps, since some kernels round what they compute on the way too.
"""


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

    def tolerance(self, size: Sizes) -> Sizes | float:
        return (self.atol or 0) + (self.rtol or 0) * size

    def allows(self, a: float, b: float) -> bool:
        """Whether two finite numbers are equal by the user's tolerance."""
        return abs(a - b) <= self.tolerance(max(abs(a), abs(b)))


USUAL = Closeness()


def is_rounding(error: Sizes, size: Sizes, share: float, slack: float = 0.0) -> Any:
    """`size` is that of the larger number, and `slack` is what printing them may have added."""
    return error <= share * size + slack


def share_of_terms(dtype: str) -> float:
    """What the order of adding may change in a sum, as a share of the sum of its terms' sizes.

    It is four steps of the dtype that kernels add in. Where signs are mixed, adding one by one is off by
    about a sixth of a step, however many terms there are.
    """
    return 4 * (2**-52 if dtype == "float64" else 2**-23)


def last_digit(printed: str) -> float:
    """What one step of a printed number's last digit is worth."""
    digits, _, exponent = printed.partition("e")
    return float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")


def relative_errors(pairs: Sequence[tuple[float, float]], share: float) -> list[float]:
    """For a few finite numbers that belong together, each error as a share of its size and surroundings."""
    changed = [(abs(a - b), max(abs(a), abs(b))) for a, b in pairs if a != b]
    rounded = _census(size for error, size in changed if is_rounding(error, size, share))
    unchanged = _census(abs(a) for a, b in pairs if a == b)
    added = surroundings({frexp(size)[1] for _, size in changed}, share, rounded, unchanged, inputs={})
    return [error / (size + added[frexp(size)[1]]) for error, size in changed]


def surroundings(
    changed: Collection[int], share: float, rounded: Census, unchanged: Census, inputs: Census
) -> dict[int, float]:
    """For each magnitude of a tensor's changed elements, the size to add to an element's own.

    An element that comes from cancellation carries the rounding of the larger numbers that made it. Those
    show in the elements that were `rounded` for their own size, and in a reduction's `inputs`. Cancellation
    leaves elements of every smaller size, so neither counts across a wide gap in sizes.
    """
    # Other numbers excuse only a trace, such as 1e-8 for 0, and no more for being larger than 1.
    trace = max(min(_scale(rounded or unchanged), 1.0) / 10, min(_scale(inputs), 1.0))
    added = dict.fromkeys(changed, 0.0)
    for sources in (rounded, inputs):
        for group in _groups({*changed, *sources}, widest_gap=-log2(share) / 2):
            near = _scale({one: sources[one] for one in group if one in sources})
            added.update({one: max(added[one], near) for one in group if one in added})
    return {one: size or trace for one, size in added.items()}


def _census(sizes: Iterable[float]) -> Census:
    return Counter(frexp(size)[1] for size in set(sizes) if size)


def _groups(magnitudes: Iterable[int], widest_gap: float) -> list[list[int]]:
    groups: list[list[int]] = []
    for one in sorted(magnitudes):
        if not groups or one - groups[-1][-1] > widest_gap:
            groups.append([])
        groups[-1].append(one)
    return groups


def _scale(census: Census) -> float:
    """About four times the lower quartile, so that large numbers do not set it by being the majority."""
    left = sum(census.values()) / 4
    for one in sorted(census):
        left -= census[one]
        if left <= 0:
            return ldexp(3, one)
    return 0.0

"""Decides whether two numbers are equal, differ only by rounding, or really differ.

Printed numbers, files, reports and `diff` all use one rule: a difference is rounding if the relative error is
at most `SHARES[dtype]`. A small number that came from subtracting large ones is allowed more error, which
`surroundings` computes.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import frexp, ldexp, log2
from typing import Any, TypeVar

Sizes = TypeVar("Sizes", bound=Any)
"""A float, or a NumPy array of them."""
MagnitudeCounts = Mapping[int, int]
"""A histogram of numbers by magnitude: it maps each binary exponent to a count."""

SHARES = {
    "bfloat16": 2**-5,
    "float16": 2**-8,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-9,
    "complex128": 1e-9,
}
"""The relative error that counts as rounding, coarsest dtype first. Other dtypes are exact.

Half precisions get four times their epsilon, since some kernels also round intermediate results.
"""


class Gap(IntEnum):
    """How far apart two values, lines, files or outputs are."""

    NONE = 0
    ROUNDING = 1
    REAL = 2


@dataclass(frozen=True)
class Closeness:
    """The user's own tolerances for comparing numbers, if any, and the way to compare written files."""

    rtol: float | None = None
    atol: float | None = None
    """If `rtol` or `atol` is given, numbers are either equal or really different, and never "rounding"."""
    files: Callable[[str, str], tuple[Gap, str]] | None = None
    """Compares two stored files, given their keys, and returns how far apart they are and where."""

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
    """Returns whether `error` is small enough to count as rounding.

    `size` is the larger number's absolute value, and `share` the relative error allowed. `slack` is the error
    that printing may have added.
    """
    return error <= share * size + slack


def share_of_terms(dtype: str) -> float:
    """Returns how much the order of addition may change a sum, as a fraction of `sum(abs(terms))`.

    The allowance is four epsilons of the dtype that kernels accumulate in. For comparison, adding terms of
    mixed signs one by one is off by about a sixth of an epsilon, however many terms there are.
    """
    return 4 * (2**-52 if dtype == "float64" else 2**-23)


def last_digit(printed: str) -> float:
    """Returns the place value of a printed number's last digit, such as 0.01 for "3.14"."""
    digits, _, exponent = printed.partition("e")
    return float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")


def relative_errors(pairs: Sequence[tuple[float, float]], share: float) -> list[float]:
    """Returns the relative error of each unequal pair of related finite numbers, such as one tensor's.

    The error is `abs(a - b) / (max(abs(a), abs(b)) + allowance)`, with the allowance from `surroundings`.
    """
    changed = [(abs(a - b), max(abs(a), abs(b))) for a, b in pairs if a != b]
    rounded = _count_magnitudes(size for error, size in changed if is_rounding(error, size, share))
    unchanged = _count_magnitudes(abs(a) for a, b in pairs if a == b)
    added = surroundings({frexp(size)[1] for _, size in changed}, share, rounded, unchanged, inputs={})
    return [error / (size + added[frexp(size)[1]]) for error, size in changed]


def surroundings(
    changed: Collection[int],
    share: float,
    rounded: MagnitudeCounts,
    unchanged: MagnitudeCounts,
    inputs: MagnitudeCounts,
) -> dict[int, float]:
    """Returns how much to add to each differing element's magnitude before computing its relative error.

    A small result such as `1000.1 - 1000.0` carries the rounding error of its large operands. Their magnitude
    is guessed from the elements that differ only by rounding (`rounded`) and, for an operator such as a sum,
    from its `inputs`. Numbers beyond a wide gap in magnitude count as unrelated, since cancellation would
    also have left values in that gap. An element with no related numbers gets at most 1.

    `changed` holds the binary exponents of the elements that differ, and the result is keyed by them. `share`
    is the relative error that counts as rounding.
    """
    # This is for an element with no related numbers, so that 1e-8 can pass for 0.
    trace = max(min(_scale(rounded or unchanged), 1.0) / 10, min(_scale(inputs), 1.0))
    added = dict.fromkeys(changed, 0.0)
    for sources in (rounded, inputs):
        for group in _groups({*changed, *sources}, widest_gap=-log2(share) / 2):
            near = _scale({one: sources[one] for one in group if one in sources})
            added.update({one: max(added[one], near) for one in group if one in added})
    return {one: size or trace for one, size in added.items()}


def _count_magnitudes(sizes: Iterable[float]) -> MagnitudeCounts:
    return Counter(frexp(size)[1] for size in set(sizes) if size)


def _groups(magnitudes: Iterable[int], widest_gap: float) -> list[list[int]]:
    groups: list[list[int]] = []
    for one in sorted(magnitudes):
        if not groups or one - groups[-1][-1] > widest_gap:
            groups.append([])
        groups[-1].append(one)
    return groups


def _scale(counts: MagnitudeCounts) -> float:
    """Returns a typical size of the numbers: about four times their lower quartile.

    Unlike a mean or a median, the quartile stays small even if most of the numbers are large.
    """
    left = sum(counts.values()) / 4
    for one in sorted(counts):
        left -= counts[one]
        if left <= 0:
            return ldexp(3, one)
    return 0.0

"""How far apart two tensors are."""

from dataclasses import dataclass

import numpy as np

from repro.criteria.numbers import Gap
from repro.tracing.logs import Array

_EPSILON = {
    "float64": 2**-52,
    "complex128": 2**-52,
    "float32": 2**-23,
    "complex64": 2**-23,
    "float16": 2**-10,
    "bfloat16": 2**-7,
}
SHARED_DIGITS = 0.6
"""Numbers differ only by rounding if this share of their dtype's digits agree: 7e-5 for float32."""


@dataclass(frozen=True)
class Distance:
    gap: Gap = Gap.NONE
    largest: float = 0.0
    """Infinite where only one has a NaN or an infinity."""
    index: int = 0
    """Of the element that tells most."""
    relative: float = 0.0


@dataclass(frozen=True)
class Closeness:
    rtol: float = 0.0
    atol: float = 0.0
    """Numbers within these two are equal."""

    def between(self, one: Array, other: Array, dtype: str, floor: float = 0.0) -> Distance:
        """An element is measured against its own size plus the tensor's typical size, or else `floor`.

        So neither a sum that nearly cancels looks wrong, nor does one huge element excuse the others.
        """
        unequal = np.flatnonzero((one != other) & ((one == one) | (other == other)))
        wide = np.result_type(one, other, np.float64)
        a, b = one[unequal].astype(wide), other[unequal].astype(wide)
        with np.errstate(all="ignore"):
            finite = np.isfinite(a) & np.isfinite(b)
            errors = np.where(finite, abs(a - b), np.inf)
            sizes = np.where(finite, np.maximum(abs(a), abs(b)), 1.0)
            if dtype not in _EPSILON:
                errors = np.maximum(errors, 1)  # Large integers may be equal as floats.
            errors[errors <= self.atol + self.rtol * sizes * finite] = 0
            if not errors.any():
                return Distance()
            relative = errors / (sizes + max(floor, min(typical(one), typical(other))))
        worst = int(relative.argmax())
        rounding = relative[worst] <= _EPSILON.get(dtype, 0) ** SHARED_DIGITS
        gap = Gap.ROUNDING if rounding else Gap.REAL
        return Distance(gap, float(errors.max()), int(unequal[worst]), float(relative[worst]))


def typical(values: Array) -> float:
    """The median size of those that are finite and not zero."""
    sizes = abs(values[:: len(values) // 100_000 + 1].astype(np.result_type(values, np.float64)))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.5, method="lower")) if len(sizes) else 0.0

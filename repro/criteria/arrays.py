"""Applies the rounding rule of `model/closeness.py` to whole tensors.

This module loads NumPy, so nothing imports it at startup.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro.model.closeness import (
    SHARES,
    USUAL,
    Closeness,
    Gap,
    MagnitudeCounts,
    is_rounding,
    share_of_terms,
    surroundings,
)

Array = NDArray[Any]

_SAMPLE = 100_000


@dataclass(frozen=True)
class Distance:
    """How far apart two arrays are, and where they differ most."""

    gap: Gap = Gap.NONE
    largest: float = 0.0
    """The largest absolute difference. It is infinite where only one array has a NaN or an infinity."""
    index: int = 0
    """The index of the element with the largest relative error."""
    relative: float = 0.0
    count: int = 0
    """How many elements really differ, or if none does, how many differ by rounding."""
    stated: float = 0.0
    """The relative error to show the user, for the element at `index`.

    A real error is relative to that element's size, and rounding also to the sizes of the numbers around it.
    """


def distance_between(
    one: Array,
    other: Array,
    dtype: str,
    closeness: Closeness = USUAL,
    inputs: MagnitudeCounts | None = None,
    terms: Array | None = None,
) -> Distance:
    """Measures how far apart two flat arrays are, and whether rounding explains it.

    A sum of large numbers has a large rounding error even if the result is small. Two optional arguments
    allow for that: `inputs` is the `magnitude_counts` of the operator's inputs, and `terms[i]` is the sum of
    the absolute values that were added to make element `i`.
    """
    differs = (one != other) & ((one == one) | (other == other))
    places = np.flatnonzero(differs)
    wide = np.result_type(one, other, np.float64)
    a, b = one[places].astype(wide), other[places].astype(wide)
    share = 0.0 if closeness.is_given else SHARES.get(dtype, 0.0)
    with np.errstate(all="ignore"):
        finite = np.isfinite(a) & np.isfinite(b)
        errors = np.where(finite, abs(a - b), np.inf)
        sizes = np.where(finite, np.maximum(abs(a), abs(b)), 1.0)
        if dtype not in SHARES:
            errors = np.maximum(errors, 1)  # Large integers may be equal as floats.
        errors[finite & (errors <= closeness.tolerance(sizes))] = 0
        if not errors.any():
            return Distance()
        rounded, own_sizes = is_rounding(errors, sizes, share), sizes
        if share and not rounded.all():
            sizes = sizes + _surrounding_sizes(sizes, rounded, one[~differs], inputs or {}, share)
            if terms is not None:
                sizes += terms[places] * share_of_terms(dtype) / share
        real = int((~is_rounding(errors, sizes, share)).sum())
        relative = errors / sizes
    worst = int(relative.argmax())
    gap = Gap.REAL if real else Gap.ROUNDING
    stated = float(errors[worst] / (own_sizes if real else sizes)[worst])
    return Distance(
        gap, float(errors.max()), int(places[worst]), float(relative[worst]), real or len(places), stated
    )


def magnitude_counts(values: Array) -> MagnitudeCounts:
    """Returns {binary exponent: count} of the absolute values, such as {1: 2, 3: 1} for [1, 1.5, -4].

    A large array is sampled. Zeros, NaNs and infinities are skipped, and a repeated value counts once.
    """
    sample = values[:: len(values) // _SAMPLE + 1]
    sizes = np.unique(abs(sample.astype(np.result_type(values, np.float64))))
    magnitudes, counts = np.unique(np.frexp(sizes[np.isfinite(sizes) & (sizes > 0)])[1], return_counts=True)
    return dict(zip(magnitudes.tolist(), counts.tolist(), strict=True))


def _surrounding_sizes(
    sizes: Array, rounded: Array, unchanged: Array, inputs: MagnitudeCounts, share: float
) -> Array:
    magnitudes, places = np.unique(np.frexp(sizes)[1], return_inverse=True)
    added = surroundings(
        magnitudes.tolist(), share, magnitude_counts(sizes[rounded]), magnitude_counts(unchanged), inputs
    )
    return np.array([added[one] for one in magnitudes.tolist()])[places]

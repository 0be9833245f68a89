"""The rule of `model/closeness.py`, for whole tensors. It loads NumPy, so nothing imports it at the start."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro.model.closeness import (
    SHARES,
    USUAL,
    Census,
    Closeness,
    Gap,
    is_rounding,
    share_of_terms,
    surroundings,
)

Array = NDArray[Any]

_SAMPLE = 100_000


@dataclass(frozen=True)
class Distance:
    gap: Gap = Gap.NONE
    largest: float = 0.0
    """Infinite where only one has a NaN or an infinity."""
    index: int = 0
    """Of the element that tells most."""
    relative: float = 0.0
    count: int = 0
    """How many elements have that gap."""
    stated: float = 0.0
    """The relative error to tell. Only that of rounding has the element's surroundings added to its size."""


def distance_between(
    one: Array,
    other: Array,
    dtype: str,
    closeness: Closeness = USUAL,
    inputs: Census | None = None,
    terms: Array | None = None,
) -> Distance:
    """Of two flat arrays. `inputs` are the numbers that were summed to make them, where those are known.

    `terms` is, for each element that is a sum, the sum of its terms' sizes.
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
            sizes = sizes + _added(sizes, rounded, one[~differs], inputs or {}, share)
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


def census(values: Array) -> Census:
    """Of a sample of the sizes that are finite and not zero. A repeated one, such as a mask, counts once."""
    sample = values[:: len(values) // _SAMPLE + 1]
    sizes = np.unique(abs(sample.astype(np.result_type(values, np.float64))))
    magnitudes, counts = np.unique(np.frexp(sizes[np.isfinite(sizes) & (sizes > 0)])[1], return_counts=True)
    return dict(zip(magnitudes.tolist(), counts.tolist(), strict=True))


def _added(sizes: Array, rounded: Array, unchanged: Array, inputs: Census, share: float) -> Array:
    magnitudes, places = np.unique(np.frexp(sizes)[1], return_inverse=True)
    added = surroundings(magnitudes.tolist(), share, census(sizes[rounded]), census(unchanged), inputs)
    return np.array([added[one] for one in magnitudes.tolist()])[places]

"""multinomial in plain torch operations. The C++ and Triton kernels must give exactly these results."""

from __future__ import annotations

import math
from typing import Callable

import torch
from torch import Tensor

from .. import _stock
from .errors import NoDistributionError

_SMALLEST_EXPONENT = -1074
_POWERS_OF_TWO = [math.ldexp(1.0, exponent) for exponent in range(_SMALLEST_EXPONENT, 1024)]


def invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    """Turns uniform numbers in [0, 1) into category indices, by the inverse CDF of each row of weights."""
    edges = fixed_point(weights).cumsum(1)
    return _count_at_most(edges, _floor_of_product(edges[:, -1:], uniforms))


def sample(
    weights: Tensor,
    count: int,
    distinct: bool,
    generator: torch.Generator | None,
    invert: Callable[[Tensor, Tensor], Tensor] = invert,
) -> Tensor:
    """Returns `count` draws from each row of weights, without replacement if `distinct`."""
    options = _stock.given(generator=generator)

    def draw(rows: Tensor, each: int) -> Tensor:
        return invert(
            rows, torch.rand(rows.size(0), each, dtype=torch.float64, device=rows.device, **options)
        )

    return _draw_distinct(draw, weights, count) if distinct and count > 1 else draw(weights, count)


def round_size(needed: int, categories: int) -> int:
    """Returns how many draws `_draw_distinct` makes in one round, when it still lacks `needed` indices.

    Each round reads every weight, so few large rounds are faster, but in too large a round most draws repeat.
    """
    return min(2 * needed - 1, 64 + categories // 16)


def _draw_distinct(draw: Callable[[Tensor, int], Tensor], weights: Tensor, count: int) -> Tensor:
    """Samples without replacement, by drawing with replacement and discarding repeats.

    Each round zeroes the weights that it drew and rescales the rest, so even the smallest can be drawn in the
    end.
    """
    rows, categories = weights.shape
    dtype = torch.float64 if weights.dtype == torch.float64 else torch.float32
    left = weights.new_empty(weights.shape, dtype=dtype).copy_(weights)
    chosen = weights.new_empty((rows, count), dtype=torch.int64)
    active = torch.arange(rows, device=weights.device)
    filled = torch.zeros_like(active)
    needed = count
    while True:
        _take_new(draw(left, round_size(needed, categories)), left, chosen, active, filled)
        needed = count - int(filled.min())
        if needed == 0:
            return chosen
        if left.size(0) > 1 and int(filled.max()) == count:
            unfinished = (filled < count).nonzero().squeeze(1)
            left, active, filled = left[unfinished], active[unfinished], filled[unfinished]


def fixed_point(weights: Tensor) -> Tensor:
    """Returns the weights as integers, scaled by a power of two that brings each row's sum near 2**62."""
    weights = weights.double()
    largest = largest_weights(weights)

    # First bound the sum from above, at a coarse scale where even a row full of the largest weight fits.
    powers = weights.new_tensor(_POWERS_OF_TWO)
    categories = weights.size(1)
    coarse = 62 - categories.bit_length() - (_rank(powers, largest) + _SMALLEST_EXPONENT)
    bound = _quantise(weights, coarse, powers).sum(1, keepdim=True) + categories
    # Multiplying by 1.5 makes the scale switch at a sum of 4/3, rather than at the common sum of exactly 1.
    bits = _rank(powers[-_SMALLEST_EXPONENT:][:63].long(), bound + (bound >> 1))
    return _quantise(weights, coarse + 63 - bits, powers)


def largest_weights(weights: Tensor) -> Tensor:
    """Returns each row's largest weight as a float64 column. Raises unless every row is a distribution."""
    if hasattr(torch, "aminmax"):
        lowest, largest = weights.aminmax(dim=1, keepdim=True)
    else:
        # In releases without aminmax, a reduction could overlook a NaN, so every weight is checked.
        lowest, largest = weights, weights.max(1, keepdim=True)[0]
    if not bool(((lowest >= 0) & (largest > 0) & (largest < math.inf)).all()):
        raise NoDistributionError
    return largest.double()


def _take_new(draws: Tensor, weights: Tensor, chosen: Tensor, active: Tensor, filled: Tensor) -> None:
    """Appends each row's draws to `chosen`, in order and without repeats, and zeroes their weights.

    Row i of `draws` goes to row `active[i]` of `chosen`. `filled[i]` counts the draws in that row, and is
    updated.
    """
    batch, count = draws.size(1), chosen.size(1)
    # The position breaks ties, as not every release has a stable sort.
    order = (draws * batch + torch.arange(batch, device=draws.device)).sort(1)[1]
    ordered = draws.gather(1, order)
    first = torch.ones_like(draws)
    if batch > 1:
        first[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]).long()
    is_new = torch.empty_like(draws).scatter_(1, order, first)
    slots = filled.unsqueeze(1) + is_new.cumsum(1) - 1
    rows, columns = ((is_new > 0) & (slots < count)).nonzero().unbind(1)
    taken = draws[rows, columns]
    chosen[active[rows], slots[rows, columns]] = taken
    weights[rows, taken] = 0
    filled.copy_((slots[:, -1] + 1).clamp(max=count))


def _quantise(weights: Tensor, exponent: Tensor, powers: Tensor) -> Tensor:
    """Returns weights * 2**exponent, rounded to the nearest integer, ties to even."""
    # For subnormal weights the scale itself is beyond float64, so it comes in two factors.
    first = exponent.clamp(max=1023)
    scaled = (weights * powers[first - _SMALLEST_EXPONENT]).mul_(
        powers[exponent - first - _SMALLEST_EXPONENT]
    )
    return scaled.round_().long()


def _floor_of_product(total: Tensor, uniforms: Tensor) -> Tensor:
    """Returns floor(uniforms * total) exactly, from partial products that fit in 63 bits."""
    numerator = (uniforms * 2.0**53).long()
    high, low = numerator >> 26, numerator & (2**26 - 1)
    total_high, total_low = total >> 27, total & (2**27 - 1)
    middle = high * total_low + 2 * low * total_high + ((low * total_low) >> 26)
    return high * total_high + (middle >> 27)


def _rank(table: Tensor, values: Tensor) -> Tensor:
    return _count_at_most(table.unsqueeze(0), values.view(1, -1)).view_as(values)


def _count_at_most(ascending: Tensor, values: Tensor) -> Tensor:
    """Returns how many entries of each row of `ascending` are at most each of that row's `values`."""
    if hasattr(torch, "searchsorted"):
        return torch.searchsorted(ascending.contiguous(), values.contiguous(), right=True)
    length = ascending.size(1)
    counts = torch.zeros_like(values, dtype=torch.int64)
    for bit in reversed(range(length.bit_length())):
        trial = (counts + 2**bit).clamp(max=length)
        counts = torch.where(ascending.gather(1, trial - 1) <= values, trial, counts)
    return counts

"""histc and histogram that count every element.

torch counts in the input's dtype, and in float32 adding 1 to 2**24 changes nothing. So here torch counts
pieces of the input that are too short to reach that limit, and their counts are added in float64.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Sequence

import torch
from torch import Tensor

from . import _stock, _usage

# The count at which adding 1 stops changing each dtype. float64's is out of reach.
_LIMITS = {
    getattr(torch, name): 2**bits
    for name, bits in (("bfloat16", 8), ("float16", 11), ("float32", 24))
    if hasattr(torch, name)
}
_PIECE = 2**24
# Each addition of a weight rounds, so weighted input is cut into short pieces (_WEIGHTED_PIECE). With more
# than _MOST_BINS bins, making each piece's bins would cost more than filling them, so long pieces
# (_WIDE_PIECE) are counted in float64 instead. `histogram` counts half-precision input that way too.
_WEIGHTED_PIECE, _MOST_BINS, _WIDE_PIECE = 2**12, 2**10, 2**20


def histc(
    input: Tensor, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None
) -> Tensor:
    """`torch.histc`. Each count is exact, and then rounded once to the input's dtype."""
    stock = partial(_stock.functions.histc, bins=bins, min=min, max=max, **_stock.given(out=out))
    ends = _is_ours(input) and ((min, max) if min != max else _ends(input))
    if not ends:
        return stock(input)  # type: ignore[no-any-return]
    # Pass the range. Given one element x, torch would use x - 1 to x + 1, and for a large x both round to x.
    of_one = partial(stock, _first(input), min=ends[0], max=ends[1])
    if input.dtype != torch.float32 and not _accepts(of_one):
        return stock(input)  # type: ignore[no-any-return]
    _usage.note("histc")
    pieces = _pieces(input.permute(sorted(range(input.dim()), key=input.stride, reverse=True)), _PIECE)
    counts: Any = sum(_stock.functions.histc(piece.float(), bins, *ends).double() for piece in pieces)
    return counts.to(input.dtype) if out is None else of_one().copy_(counts)  # type: ignore[no-any-return]


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: tuple[Tensor, Tensor] | None = None,
) -> Any:
    """`torch.histogram`, with exact counts. With `weight`, the error does not grow with the input's size."""
    stock = partial(_stock.functions.histogram, bins=bins, density=density, **_stock.given(out=out))
    finds_range = range is None and not isinstance(bins, Tensor)
    is_ours = _is_ours(input, weight) and (not finds_range or _ends(input))
    if not is_ours:
        return stock(input, **_stock.given(range=range, weight=weight))
    _usage.note("histogram")
    where = _stock.given(range=is_ours if finds_range else range)
    # Call torch's histogram on one element, to check the arguments and to make the bin edges.
    result = stock(_first(input), **where, **_stock.given(weight=None if weight is None else _first(weight)))
    counts, edges = result[0], result[1].detach()
    count, weights = _stock.functions.histogram, None if weight is None else weight.detach()
    is_half = input.dtype != torch.float32
    if weights is None and is_half:
        parts = (count(piece.double(), edges.double()) for piece in _pieces(input.detach(), _WIDE_PIECE))
    elif weights is None:
        parts = (count(piece, bins, **where) for piece in _pieces(input.detach(), _PIECE))
    elif len(counts) <= _MOST_BINS and not is_half:
        pairs = zip(_pieces(input.detach(), _WEIGHTED_PIECE), _pieces(weights, _WEIGHTED_PIECE))
        parts = (count(piece, bins, **where, weight=part) for piece, part in pairs)
    else:
        pairs = zip(_pieces(input.detach(), _WIDE_PIECE), _pieces(weights, _WIDE_PIECE))
        parts = (count(piece.double(), edges.double(), weight=part.double()) for piece, part in pairs)
    exact: Any = sum(part[0].detach().double() for part in parts)
    counts.detach().copy_(exact / exact.sum() / edges.double().diff() if density else exact)
    return result


def _is_ours(input: Tensor, weight: Tensor | None = None) -> bool:
    if not _stock.is_dense(input) or input.dtype not in _LIMITS or _stock.is_transformed():
        return False
    if weight is None:
        return bool(input.numel() > _LIMITS[input.dtype])
    short = _WEIGHTED_PIECE if input.dtype == torch.float32 else 2
    return _stock.is_dense(weight) and weight.shape == input.shape and input.numel() > short


def _ends(input: Tensor) -> tuple[float, float] | None:
    """Returns the input's minimum and maximum, or None if not finite, so that torch raises its own error."""
    values = input.detach()
    low, high = map(
        float, torch.aminmax(values) if hasattr(torch, "aminmax") else (values.min(), values.max())
    )
    return (low, high) if high - low < float("inf") else None


def _pieces(tensor: Tensor, length: int) -> Sequence[Tensor]:
    return torch.split(tensor.reshape(-1), length)


def _first(tensor: Tensor) -> Tensor:
    return tensor[(0,) * tensor.dim()].view(1)


def _accepts(call: Any) -> bool:
    """Returns whether the call runs without a RuntimeError. Old releases have no half-precision histc."""
    try:
        call()
    except RuntimeError:
        return False
    return True

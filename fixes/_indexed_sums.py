"""Accurate half-precision versions of index_add, index_put and the gradient of embedding.

torch adds each term to a half-precision total, which stops growing. Here the terms of each index are first
added in float32, and rounded once. Each fix returns None for a call that it leaves to torch's own `stock`.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from . import _stock, _usage
from ._blocks import FEW_TERMS, Operator, blocks, differentiable

_MOST_FLOAT32_TERMS = 2**20
"""A sum of more terms than this drifts even in float32, so it is made in float64."""
# On torch 1.5 and 1.6, asking `torch.finfo` about bfloat16 aborts the process.
_LARGEST_FLOAT16, _LARGEST_BFLOAT16 = (2 - 2**-10) * 2**15, (2 - 2**-7) * 2**127


def embedding(
    stock: Operator,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor | None:
    def call(weight: Tensor, indices: Tensor) -> Tensor:
        return stock(weight, indices, padding_idx, scale_grad_by_freq, sparse)

    def backward(gradient: Tensor, wanted: Sequence[bool], weight: Tensor, indices: Tensor) -> Any:
        rows, places = _distinct(indices.reshape(-1), len(weight))
        sums = _sums(gradient.reshape(len(places), -1), places, len(rows))
        if scale_grad_by_freq:
            sums /= torch.bincount(places, minlength=len(rows)).clamp(min=1).unsqueeze(1)
        sums[rows == padding_idx] = 0
        return weight.new_zeros(weight.shape).index_put_((rows,), sums.to(weight.dtype)), None

    is_ours = weight.dtype in _stock.HALVES and weight.dim() == 2 and weight.numel() and not sparse
    if not (is_ours and _stock.needs_grad(weight) and indices.numel() > FEW_TERMS):
        return None
    _usage.note("embedding")
    return differentiable(call, call, backward, weight, indices, unread=0)


def index_add(
    stock: Operator, input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1, **out: Any
) -> Tensor | None:
    fits = _is_ours(input, source, [index]) and index.dim() == 1 and input.dim() == source.dim()
    if not (fits and isinstance(dim, int) and -input.dim() <= dim < input.dim()):
        return None
    if source.size(dim) != len(index):
        return None
    merged = _merged("index_add", source.transpose(0, dim), index, input.size(dim), alpha)
    return merged and stock(input, dim, merged[0], merged[1].transpose(0, dim), **out)


def index_put(
    stock: Operator, input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor | None:
    if not (accumulate and isinstance(indices, (tuple, list)) and _is_ours(input, values, indices)):
        return None
    sizes, rest = input.shape[: len(indices)], input.shape[len(indices) :]
    try:
        indices = torch.broadcast_tensors(*indices)  # type: ignore[no-untyped-call]
        terms = values.expand(indices[0].shape + rest).reshape(-1, *rest)
    except RuntimeError:
        return None
    flat = None
    for index, size in zip(indices, sizes):
        least, most = int(index.min()), int(index.max())
        if not -size <= least <= most < size:
            return None
        index = (index.long() % size if least < 0 else index.long()).reshape(-1)
        flat = index if flat is None else flat * size + index
    merged = None if flat is None else _merged("index_put", terms, flat, sizes.numel(), 1)
    if merged is None:
        return None
    positions = [merged[0] // sizes[axis + 1 :].numel() % size for axis, size in enumerate(sizes)]
    return stock(input, positions, merged[1], True)


def _is_ours(input: Tensor, terms: Tensor, indices: Sequence[Tensor]) -> bool:
    return (
        input.dtype in _stock.HALVES
        and _stock.is_dense(terms)
        and terms.dtype == input.dtype
        and all(_stock.is_dense(one) and one.dtype in (torch.int32, torch.int64) for one in indices)
        and all(one.device == input.device and one.numel() for one in (input, terms, *indices))
        and 0 < len(indices) <= input.dim()
        and max(one.numel() for one in indices) > FEW_TERMS
    )


def _merged(
    name: str, terms: Tensor, index: Tensor, count: int, factor: float
) -> tuple[Tensor, Tensor] | None:
    """Adds up the terms that share an index, in a wider dtype, and returns (indices, sums times `factor`).

    Returns None if no index has enough terms to need the fix.
    """
    rows, places = _distinct(index, count)
    if len(rows) * FEW_TERMS >= len(index) and int(torch.bincount(places).max()) <= FEW_TERMS:
        return None
    sums = _sums(terms.detach(), places, len(rows)).mul_(factor)
    most, apart = _LARGEST_FLOAT16 if terms.dtype == torch.float16 else _LARGEST_BFLOAT16, None
    if not (-most <= float(sums.min()) and float(sums.max()) <= most):
        # A sum that overflows may fit once its destination is added, so `most` of it is added apart.
        sums = _sums(terms.detach(), places, len(rows), in_float64=True).mul_(factor)
        apart = torch.zeros_like(sums).masked_fill_(sums > most, most).masked_fill_(sums < -most, -most)
        sums -= apart

    def whole(terms: Tensor) -> Tensor:
        wide = terms if apart is None else terms.double()
        result = wide.new_zeros((len(rows), *terms.shape[1:])).index_add(0, places, wide) * factor
        return result if apart is None else (result - apart).to(terms.dtype)

    def forward(terms: Tensor) -> Tensor:
        return sums.to(terms.dtype)

    def backward(gradient: Tensor, wanted: Sequence[bool], terms: Tensor) -> Any:
        return [(gradient.float() * factor).to(terms.dtype)[places]]

    _usage.note(name)
    rounded = differentiable(whole, forward, backward, terms, unread=0)
    if apart is None:
        return rows, rounded
    return torch.cat([rows, rows]), torch.cat([rounded, apart.to(terms.dtype)])


def _distinct(index: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Like `torch.unique(index, return_inverse=True)`, but the values may include some that `index` lacks.

    `unique` sorts, which is slow. So if `index` is much longer than `count`, the values are `arange(count)`.
    """
    if 4 * count <= len(index):
        return torch.arange(count, device=index.device), index.long()
    rows, places = torch.unique(index.long(), return_inverse=True)
    return rows, places


def _sums(terms: Tensor, places: Tensor, count: int, in_float64: bool = False) -> Tensor:
    wide = torch.float64 if in_float64 or len(places) > _MOST_FLOAT32_TERMS else torch.float32
    sums = terms.new_zeros((count, *terms.shape[1:]), dtype=wide)
    for part in blocks(terms, len(terms), terms.numel()):
        sums.index_add_(0, places[part], terms[part].to(wide))
    return sums

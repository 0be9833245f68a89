"""Sparse addition in plain torch operations. The C++ and Triton kernels must give exactly these results."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from .. import _stock


class Entries(NamedTuple):
    """What a sparse tensor stores: a column of `indices` and a row of `values` for each entry."""

    indices: Tensor
    values: Tensor


def merge(left: Entries, right: Entries, sizes: tuple[int, ...], alpha: complex) -> Entries:
    """Returns left + alpha * right, coalesced.

    Entries that share an index are added in the order they are stored, the left operand's first.
    """
    indices = torch.cat([left.indices, right.indices], 1)
    addends = torch.cat([left.values, right.values if alpha == 1 else right.values * alpha])
    distinct, rows = torch.unique(flatten(indices, sizes), sorted=True, return_inverse=True)
    # Start from -0.0, since starting from 0.0 would turn a sum of -0.0 into 0.0.
    values = addends.new_full((distinct.size(0), addends.size(1)), -0.0)
    if values.is_cuda and values.dtype not in _stock.KERNEL_DTYPES:
        values.index_put_((rows,), addends, True)  # Deterministic, and no kernel has this dtype to match.
    elif values.numel() > 0:
        # Add on the CPU, as only there does index_add_ add the entries in order.
        values = values.cpu().index_add_(0, rows.cpu(), addends.cpu()).to(values.device)
    members = torch.empty_like(distinct).scatter_(0, rows, torch.arange(rows.size(0), device=rows.device))
    return Entries(indices.index_select(1, members), values)


def flatten(indices: Tensor, sizes: tuple[int, ...]) -> Tensor:
    keys = indices.new_zeros(indices.size(1))
    for dim, size in enumerate(sizes):
        keys = keys * size + indices[dim]
    return keys

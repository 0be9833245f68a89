"""Sparse addition for CUDA. `merge` behaves like the one in portable.py.

torch sorts the indices, and the kernel gathers the terms of each output row, so it needs no atomic additions.
"""

# mypy: disable-error-code="untyped-decorator"
from __future__ import annotations

from typing import Iterator

import torch
import triton
import triton.language as tl
from torch import Tensor

from .._triton import check_against_portable, launch
from . import portable
from .portable import Entries

TILE = 1024  # How many output values one Triton program instance computes.


def prepare(device: torch.device) -> None:
    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        values = torch.arange(2, 8, dtype=torch.float32, device=device).view(2, 3).t()
        left, right = (
            Entries(torch.tensor([rows], device=device), values) for rows in ([7, 1, 7], [0, 1, 2])
        )
        # 3 - 0.9 * 3 comes out differently if the product is fused into the sum.
        yield from zip(merge(left, right, (9,), -0.9), portable.merge(left, right, (9,), -0.9))

    check_against_portable(device, pairs)


def merge(left: Entries, right: Entries, sizes: tuple[int, ...], alpha: float) -> Entries:
    indices = torch.cat([left.indices, right.indices], 1)
    keys, order = portable.flatten(indices, sizes).sort(stable=True)
    counts = torch.unique_consecutive(keys, return_counts=True)[1]
    starts = counts.cumsum(0) - counts
    values = left.values.new_empty((counts.size(0), left.values.size(1)))
    if values.numel():
        factor = values.new_full((1,), alpha)  # Triton would round a float argument to float32.
        launch(
            *(gather_kernel, triton.cdiv(values.numel(), TILE), values, values.numel(), values.size(1)),
            *(order, starts, counts, left.values.size(0), factor),
            *(left.values, *left.values.stride(), right.values, *right.values.stride(), TILE),
        )
    return Entries(indices.index_select(1, order[starts]), values)


@triton.jit(do_not_specialize=["size", "left_entries"])
def gather_kernel(
    out: tl.tensor,
    size: tl.tensor,
    width: tl.tensor,
    order: tl.tensor,
    starts: tl.tensor,
    counts: tl.tensor,
    left_entries: tl.tensor,
    alpha: tl.tensor,
    left: tl.tensor,
    left_row_stride: tl.tensor,
    left_column_stride: tl.tensor,
    right: tl.tensor,
    right_row_stride: tl.tensor,
    right_column_stride: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    inside = at < size
    row, column = at // width, at % width
    start, count = tl.load(starts + row, inside, 0), tl.load(counts + row, inside, 0)
    factor = tl.load(alpha)
    total = tl.zeros((TILE,), factor.dtype)
    most = tl.max(count, 0)
    step = most * 0
    while step < most:
        live = step < count
        entry = tl.load(order + start + step, live, 0)
        is_left = entry < left_entries
        from_left = left + entry * left_row_stride + column * left_column_stride
        from_right = right + (entry - left_entries) * right_row_stride + column * right_column_stride
        addend = tl.where(
            is_left,
            tl.load(from_left, live & is_left, 0.0),
            factor * tl.load(from_right, live & ~is_left, 0.0),
        )
        total = tl.where(live, tl.where(step == 0, addend, total + addend), total)
        step += 1
    tl.store(out + at, total, inside)

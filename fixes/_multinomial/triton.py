"""The sampler for CUDA. The functions are those of portable.py.

Every sum is of integers, so the order in which the GPU adds them cannot change it.
"""

# mypy: disable-error-code="untyped-decorator, no-untyped-call"
from __future__ import annotations

from typing import Any, Iterator

import torch
import triton
import triton.language as tl
from torch import Tensor

from .._triton import launch, try_out
from . import portable
from .portable import take_new

__all__ = ["invert", "prepare", "take_new"]

BLOCK = 128  # Weights between two kept edges of the running sum.
TILE = 16  # Blocks, or draws, for one program.


def prepare(device: torch.device) -> None:
    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        weights = torch.arange(2 * 300, dtype=torch.float32, device=device).view(2, -1)
        uniforms = torch.arange(2 * 20, dtype=torch.float64, device=device).view(2, -1) / 40
        yield invert(weights, uniforms), portable.invert(weights, uniforms)

    try_out(device, pairs)


def invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    largest = portable.largest_weights(weights)
    rows, size = weights.shape
    blocks = triton.cdiv(size, BLOCK)
    layout = (weights, *weights.stride(), size, blocks)
    scale = (largest, 62 - size.bit_length())
    sums = weights.new_empty((rows, blocks), dtype=torch.int64)
    programs = triton.cdiv(sums.numel(), TILE)

    launch(sum_kernel, programs, *layout, *scale, None, sums, sums.numel(), BLOCK, TILE)
    coarse_totals = sums.sum(1)
    launch(sum_kernel, programs, *layout, *scale, coarse_totals, sums, sums.numel(), BLOCK, TILE)

    draws = torch.empty_like(uniforms, dtype=torch.int64)
    search = (sums.cumsum(1), blocks.bit_length(), uniforms, draws, draws.size(1), draws.numel())
    launch(
        draw_kernel, triton.cdiv(draws.numel(), TILE), *layout, *scale, coarse_totals, *search, BLOCK, TILE
    )
    return draws


# Triton makes a constant of an integer argument that is 1, and compiles anew for each multiple of 16.
@triton.jit(do_not_specialize=["blocks", "coarse_bits", "all_blocks"])
def sum_kernel(
    weights: Any,
    row_stride: Any,
    column_stride: Any,
    size: Any,
    blocks: Any,
    largest: Any,
    coarse_bits: Any,
    coarse_totals: Any,
    sums: Any,
    all_blocks: Any,
    BLOCK: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Each block's sum in fixed point: at the final scale, or without `coarse_totals` at the coarse one."""
    at = tl.minimum(tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE), all_blocks - 1)
    row = at // blocks
    exponent = _exponent(row, size, largest, coarse_bits, coarse_totals)
    fixed = _load_fixed(weights + row * row_stride, column_stride, size, at % blocks, exponent, BLOCK)
    tl.store(sums + at, tl.sum(fixed, 1))


@triton.jit(do_not_specialize=["blocks", "coarse_bits", "search_steps", "row_draws", "all_draws"])
def draw_kernel(
    weights: Any,
    row_stride: Any,
    column_stride: Any,
    size: Any,
    blocks: Any,
    largest: Any,
    coarse_bits: Any,
    coarse_totals: Any,
    edges: Any,
    search_steps: Any,
    uniforms: Any,
    out: Any,
    row_draws: Any,
    all_draws: Any,
    BLOCK: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    at = tl.minimum(tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE), all_draws - 1)
    row = at // row_draws
    row_edges = edges + row * blocks
    numerator = (tl.load(uniforms + at) * 2.0**53).to(tl.uint64)
    target = tl.umulhi(numerator << 11, tl.load(row_edges + blocks - 1).to(tl.uint64)).to(tl.int64)

    block, passed = tl.zeros_like(at), tl.zeros_like(at)
    while search_steps > 0:
        search_steps -= 1
        trial = tl.minimum(block + (1 << search_steps.to(tl.int64)), blocks)
        edge = tl.load(row_edges + trial - 1)
        block = tl.where(edge <= target, trial, block)
        passed = tl.where(edge <= target, edge, passed)

    exponent = _exponent(row, size, largest, coarse_bits, coarse_totals)
    fixed = _load_fixed(weights + row * row_stride, column_stride, size, block, exponent, BLOCK)
    before = tl.cumsum(fixed, 1) <= (target - passed)[:, None]
    tl.store(out + at, block * BLOCK + tl.sum(before.to(tl.int32), 1))


@triton.jit
def _exponent(row: Any, size: Any, largest: Any, coarse_bits: Any, coarse_totals: Any) -> Any:
    bits = tl.load(largest + row).to(tl.int64, bitcast=True)
    exponent = coarse_bits - tl.where(bits >> 52 > 0, (bits >> 52) - 1022, _bit_length(bits) - 1074)
    if coarse_totals is not None:
        bound = tl.load(coarse_totals + row) + size
        exponent += 63 - _bit_length(bound + (bound >> 1))
    return exponent


@triton.jit
def _bit_length(values: Any) -> Any:
    length = tl.zeros_like(values)
    for step in tl.static_range(6):
        trial = length + (32 >> step)
        length = tl.where(values >> (trial - 1) > 0, trial, length)
    return length


@triton.jit
def _load_fixed(rows: Any, stride: Any, size: Any, block: Any, exponent: Any, BLOCK: tl.constexpr) -> Any:
    """One block of each row, times 2**exponent, to the nearest integer."""
    columns = block[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    weights = tl.load(rows[:, None] + columns * stride, columns < size, 0.0).to(tl.float64)
    first = tl.minimum(exponent, 1023)
    scaled = weights * _power_of_two(first)[:, None] * _power_of_two(exponent - first)[:, None]
    return tl.where(scaled < 2.0**52, (scaled + 2.0**52) - 2.0**52, scaled).to(tl.int64)


@triton.jit
def _power_of_two(exponent: Any) -> Any:
    return ((exponent + 1023) << 52).to(tl.float64, bitcast=True)

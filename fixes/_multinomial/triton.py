"""multinomial for CUDA, in Triton. `sample` and `invert` behave like those in portable.py.

Every sum is of integers, so the order in which the GPU adds them cannot change it.
"""

# mypy: disable-error-code="untyped-decorator, no-untyped-call"
from __future__ import annotations

from typing import Iterator

import torch
import triton
import triton.language as tl
from torch import Tensor

from .._triton import check_against_portable, launch
from . import portable

BLOCK = 128  # Weights in a block. The cumulative sum is stored only at the end of each block.
TILE = 16  # How many of a row's blocks, or of its draws, one Triton program instance handles.


def prepare(device: torch.device) -> None:
    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        weights = torch.arange(2 * 300, dtype=torch.float32, device=device).view(2, -1)
        uniforms = torch.arange(2 * 20, dtype=torch.float64, device=device).view(2, -1) / 40
        yield invert(weights, uniforms), portable.invert(weights, uniforms)

    check_against_portable(device, pairs)


def sample(weights: Tensor, count: int, distinct: bool, generator: torch.Generator | None) -> Tensor:
    return portable.sample(weights, count, distinct, generator, invert)


def invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    largest = portable.largest_weights(weights)
    rows, size = weights.shape
    blocks = triton.cdiv(size, BLOCK)
    layout = (weights, *weights.stride(), size, blocks)
    scale = (largest, 62 - size.bit_length())
    sums = weights.new_empty((rows, blocks), dtype=torch.int64)
    programs = rows * triton.cdiv(blocks, TILE)

    launch(sum_kernel, programs, *layout, *scale, None, sums, BLOCK, TILE)
    coarse_totals = sums.sum(1)
    launch(sum_kernel, programs, *layout, *scale, coarse_totals, sums, BLOCK, TILE)

    draws = torch.empty_like(uniforms, dtype=torch.int64)
    programs = rows * triton.cdiv(draws.size(1), TILE)
    search = (sums.cumsum(1), blocks.bit_length(), uniforms, draws, draws.size(1))
    launch(draw_kernel, programs, *layout, *scale, coarse_totals, *search, BLOCK, TILE)
    return draws


# `do_not_specialize` avoids recompiling: Triton otherwise makes a constant of an integer argument that is 1,
# and compiles a separate version for multiples of 16.
@triton.jit(do_not_specialize=["blocks", "coarse_bits"])
def sum_kernel(
    weights: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    size: tl.tensor,
    blocks: tl.tensor,
    largest: tl.tensor,
    coarse_bits: tl.tensor,
    coarse_totals: tl.tensor,
    sums: tl.tensor,
    BLOCK: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Scales the weights to integers, and stores the sum of each block of them in `sums`.

    It runs twice. With `coarse_totals` None, it uses a small scale that cannot overflow. The row totals from
    that run are the second run's `coarse_totals`, and give a scale that brings each row's sum near 2**62.
    """
    row, block = _tile(blocks, TILE)
    exponent = _exponent(row, size, largest, coarse_bits, coarse_totals)
    fixed = _load_fixed(weights + row * row_stride, column_stride, size, block, exponent, BLOCK)
    tl.store(sums + row * blocks + block, tl.sum(fixed, 1))


@triton.jit(do_not_specialize=["blocks", "coarse_bits", "search_steps", "row_draws"])
def draw_kernel(
    weights: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    size: tl.tensor,
    blocks: tl.tensor,
    largest: tl.tensor,
    coarse_bits: tl.tensor,
    coarse_totals: tl.tensor,
    edges: tl.tensor,
    search_steps: tl.tensor,
    uniforms: tl.tensor,
    out: tl.tensor,
    row_draws: tl.tensor,
    BLOCK: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    row, draw = _tile(row_draws, TILE)
    at = row * row_draws + draw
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
def _tile(per_row: tl.tensor, TILE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Returns the row that this Triton program instance works on, and its TILE indices within that row.

    Indices past the end of the row are clamped to the last one.
    """
    program, tiles = tl.program_id(0).to(tl.int64), tl.cdiv(per_row.to(tl.int64), TILE)
    return program // tiles, tl.minimum(program % tiles * TILE + tl.arange(0, TILE), per_row - 1)


@triton.jit
def _exponent(
    row: tl.tensor, size: tl.tensor, largest: tl.tensor, coarse_bits: tl.tensor, coarse_totals: tl.tensor
) -> tl.tensor:
    bits = tl.load(largest + row).to(tl.int64, bitcast=True)
    exponent = coarse_bits - tl.where(bits >> 52 > 0, (bits >> 52) - 1022, _bit_length(bits) - 1074)
    if coarse_totals is not None:
        bound = tl.load(coarse_totals + row) + size
        exponent += 63 - _bit_length(bound + (bound >> 1))
    return exponent


@triton.jit
def _bit_length(values: tl.tensor) -> tl.tensor:
    length = values * 0
    for step in tl.static_range(6):
        trial = length + (32 >> step)
        length = tl.where(values >> (trial - 1) > 0, trial, length)
    return length


@triton.jit
def _load_fixed(
    row: tl.tensor,
    stride: tl.tensor,
    size: tl.tensor,
    block: tl.tensor,
    exponent: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Loads the given blocks of one row of weights, and returns round(weight * 2**exponent) as int64."""
    columns = block[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    weights = tl.load(row + columns * stride, columns < size, 0.0).to(tl.float64)
    first = tl.minimum(exponent, 1023)
    scaled = weights * _power_of_two(first) * _power_of_two(exponent - first)
    return tl.where(scaled < 2.0**52, (scaled + 2.0**52) - 2.0**52, scaled).to(tl.int64)


@triton.jit
def _power_of_two(exponent: tl.tensor) -> tl.tensor:
    return ((exponent + 1023) << 52).to(tl.float64, bitcast=True)

"""The exact remainder for CUDA. `modulo` behaves like the one in portable.py.

It divides mantissas as integers, because Triton compiles a float `%` to the same inexact formula that this
fix replaces.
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

BLOCK = 512


def prepare(device: torch.device) -> None:
    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        dividend = torch.tensor([1e9, -1e38, 5e-44, -7.0], dtype=torch.float32, device=device)
        divisor = dividend.new_tensor([3.14, 1e-3, -3e-45, 1e30])
        yield modulo(dividend, divisor, True), portable.modulo(dividend, divisor, True)

    check_against_portable(device, pairs)


def modulo(dividend: Tensor, divisor: Tensor | float, floored: bool) -> Tensor:
    dividend = dividend.contiguous()
    if not isinstance(divisor, Tensor):
        divisor = dividend.new_full((1,), float(divisor))  # Triton would round a float argument to float32.
    repeated = divisor.numel() == 1
    if not repeated:
        divisor = divisor.expand_as(dividend).contiguous()
    result, size = torch.empty_like(dividend), dividend.numel()
    if size:
        launch(
            modulo_kernel, triton.cdiv(size, BLOCK), dividend, divisor, result, size, repeated, floored, BLOCK
        )
    return result


@triton.jit
def modulo_kernel(
    dividends: tl.tensor,
    divisors: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    REPEATED: tl.constexpr,
    FLOORED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    a = tl.load(dividends + at, inside, 0.0)
    b = tl.load(divisors + (at * 0 if REPEATED else at), inside, 1.0)
    if a.dtype == tl.float64:
        result = _modulo(a, b, FLOORED, tl.zeros(a.shape, tl.int64) + 1, 52, 0x7FF)
    else:
        result = _modulo(a, b, FLOORED, tl.zeros(a.shape, tl.int32) + 1, 23, 0xFF)
    tl.store(out + at, result, inside)


@triton.jit
def _modulo(
    a: tl.tensor,
    b: tl.tensor,
    FLOORED: tl.constexpr,
    one: tl.tensor,
    FRACTION: tl.constexpr,
    TOP: tl.constexpr,
) -> tl.tensor:
    """Returns the exact fmod of `a` and `b`, or with FLOORED their remainder.

    FRACTION is the float type's number of mantissa bits, and TOP is the exponent field of infinity. `one` is
    a tensor of ones in the integer type as wide as the float. It carries that dtype, since Triton 3.1 cannot
    bitcast to a dtype passed as a constexpr.
    """
    infinity = (one * TOP) << FRACTION
    unsigned = infinity | ((one << FRACTION) - 1)
    a_bits, b_bits = a.to(one.dtype, bitcast=True), b.to(one.dtype, bitcast=True)
    a_size, b_size = a_bits & unsigned, b_bits & unsigned
    undefined = (a_size >= infinity) | (b_size > infinity) | (b_size == 0)
    divides = (a_size >= b_size) & ~undefined

    # A subnormal has the exponent of the smallest normal, and no leading one.
    a_exponent, b_exponent = tl.maximum(a_size >> FRACTION, 1), tl.maximum(b_size >> FRACTION, 1)
    rest = (a_size - ((a_exponent - 1) << FRACTION)).to(tl.int64)
    modulus = tl.where(divides, b_size - ((b_exponent - 1) << FRACTION), 1).to(tl.int64)
    distance = tl.where(divides, a_exponent - b_exponent, 0).to(tl.int64)
    steps = tl.maximum(tl.cdiv(tl.max(distance, 0), 62 - FRACTION), 1)
    while steps > 0:
        shift = tl.minimum(distance, 62 - FRACTION)
        rest = (rest << shift) % modulus
        distance -= shift
        steps -= 1

    # `rest` is in units of the divisor's last bit. Multiplying back is exact, even for a subnormal unit.
    unit = tl.where(
        b_exponent > FRACTION,
        (b_exponent - FRACTION) << FRACTION,
        one << tl.minimum(b_exponent - 1, FRACTION),
    )
    size = tl.where(
        divides, rest.to(a.dtype) * unit.to(a.dtype, bitcast=True), a_size.to(a.dtype, bitcast=True)
    )
    if FLOORED:
        size = tl.where(((a_bits ^ b_bits) < 0) & (size != 0), b_size.to(a.dtype, bitcast=True) - size, size)
    bits = size.to(one.dtype, bitcast=True) | ((b_bits if FLOORED else a_bits) & ~unsigned)
    return tl.where(undefined, unsigned, bits).to(a.dtype, bitcast=True)

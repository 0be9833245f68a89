"""multinomial on the CPU, by kernel.cpp. It mirrors portable.py, but `sample` also takes 1-D weights."""

from __future__ import annotations

from contextlib import suppress
from ctypes import CDLL, addressof, c_int64
from struct import Struct
from typing import Any, Callable

import torch
from torch import Tensor, float64, get_num_threads

from .. import _native, _stock
from .errors import NoDistributionError
from .portable import round_size

_ERRORS = {1: MemoryError, 2: NoDistributionError}
_CPU = torch.device("cpu")
_DENOMINATOR = 2**53
# One packed struct passes through ctypes far faster than many arguments. These pack the structs `Draws` and
# `Taking` of kernel.cpp.
_draws, _taking = Struct("PqqqqPqq").pack, Struct("PqqPqPqP").pack

_library: CDLL
_randint: Callable[..., Tensor]


def prepare(device: torch.device) -> None:
    global _library, _randint
    _library = _native.load(__file__, device, may_fuse=True)
    _randint = torch.randint if _randint_is_rand() else _randint_from_rand


def sample(weights: Tensor, count: int, distinct: bool, generator: torch.Generator | None) -> Tensor:
    if distinct and count > 1:
        return _draw_distinct(weights, count, generator)
    if weights.dim() == 1:
        return sample_vector(weights, count, generator)
    return _invert(
        weights, _randint(_DENOMINATOR, (weights.size(0), count), generator=generator, device=_CPU)
    )


def sample_vector(weights: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """Draws `count` indices with replacement from a contiguous vector of weights."""
    draws = _randint(_DENOMINATOR, (count,), generator=generator, device=_CPU)
    source, is_double, size = weights.data_ptr(), weights.dtype is float64, weights.numel()
    status = _library.repro_invert(
        _draws(source, is_double, 1, size, size, draws.data_ptr(), count, get_num_threads())
    )
    if status:
        raise _ERRORS[status]
    return draws


def invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    return _invert(weights, (uniforms * float(_DENOMINATOR)).long())


def _invert(weights: Tensor, draws: Tensor) -> Tensor:
    """Turns random integers below 2**53 into the category indices that they pick, in place in `draws`."""
    if weights.stride(1) != 1:
        weights = weights.contiguous()
    source = (weights.data_ptr(), weights.dtype is float64, *weights.shape, weights.stride(0))
    status = _library.repro_invert(_draws(*source, draws.data_ptr(), draws.size(1), get_num_threads()))
    if status:
        raise _ERRORS[status]
    return draws


def _draw_distinct(weights: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    *outer, size = weights.shape
    left = weights.clone() if weights.is_contiguous() else weights.contiguous()
    chosen = left.new_empty((*outer, count), dtype=torch.int64)
    rows, is_double = outer[0] if outer else 1, left.dtype is float64
    progress = (c_int64 * (2 + 2 * rows))(rows, count)  # kernel.cpp's `Progress`, then a `Row` for each row.
    while True:
        batch = round_size(progress[1], size)
        draws = sample(left, batch, False, generator)
        taken = (draws.data_ptr(), batch, chosen.data_ptr(), count, addressof(progress))
        _library.repro_take_new(_taking(left.data_ptr(), is_double, size, *taken))
        if not progress[0]:
            return chosen
        if progress[0] < rows:
            rows = progress[0]
            left = left[:rows]


def _randint_from_rand(high: int, shape: list[int], **options: Any) -> Tensor:
    return torch.rand(shape, dtype=float64, **_stock.given(**options)).mul_(float(high)).long()


def _randint_is_rand() -> bool:
    """Returns whether `randint(2**53)` gives the same numbers as `rand() * 2**53` in this torch.

    If so, the integers can be drawn directly, which saves a second tensor.
    """

    def numbers(randint: Callable[..., Tensor]) -> list[object]:
        generator = torch.Generator()
        generator.manual_seed(0)
        cases = ((0, None), (1, generator), (1000, generator), (1, generator))
        made = (randint(_DENOMINATOR, [size], generator=source, device=_CPU) for size, source in cases)
        return [(each.dtype, each.tolist()) for each in made]

    with suppress(TypeError, RuntimeError):
        return numbers(torch.randint) == numbers(_randint_from_rand)
    return False

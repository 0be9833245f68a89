"""Calls kernel.cpp. The function is that of portable.py."""

from __future__ import annotations

from ctypes import CDLL, c_double, c_int64, c_void_p

import torch
from torch import Tensor

from .. import _native

_library: CDLL


def prepare(device: torch.device) -> None:
    global _library
    library = _native.load(__file__, device, may_fuse=True)
    library.repro_modulo.argtypes = [c_void_p, c_void_p, c_double, c_void_p, *[c_int64] * 4]
    _library = library


def modulo(dividend: Tensor, divisor: Tensor | float, floored: bool) -> Tensor:
    dividend = dividend.contiguous()
    if isinstance(divisor, Tensor) and divisor.numel() != 1:
        divisor = divisor.expand_as(dividend).contiguous()
        divisors: tuple[int | None, float] = (divisor.data_ptr(), 0.0)
    else:
        divisors = (None, float(divisor))
    result = torch.empty_like(dividend)
    _library.repro_modulo(
        *(dividend.data_ptr(), *divisors, result.data_ptr()),
        *(dividend.dtype == torch.float64, dividend.numel(), floored, torch.get_num_threads()),
    )
    return result

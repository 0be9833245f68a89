"""Calls kernel.cpp. `modulo` behaves like the one in portable.py."""

from __future__ import annotations

from ctypes import CDLL
from struct import Struct

import torch
from torch import Tensor

from .. import _native

_call = Struct("PPdPqqqq").pack  # Packs the struct `Call` of kernel.cpp.

_library: CDLL


def prepare(device: torch.device) -> None:
    global _library
    _library = _native.load(__file__, device, may_fuse=True)


def modulo(dividend: Tensor, divisor: Tensor | float, floored: bool) -> Tensor:
    dividend = dividend.contiguous()
    if isinstance(divisor, Tensor) and divisor.numel() != 1:
        divisor = (divisor if divisor.shape == dividend.shape else divisor.expand_as(dividend)).contiguous()
        divisors = (divisor.data_ptr(), 0.0)
    else:
        divisors = (0, float(divisor))
    result = torch.empty_like(dividend)
    work = (dividend.dtype is torch.float64, dividend.numel(), floored, torch.get_num_threads())
    _library.repro_modulo(_call(dividend.data_ptr(), *divisors, result.data_ptr(), *work))
    return result

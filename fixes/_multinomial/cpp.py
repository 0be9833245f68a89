"""Calls kernel.cpp. The functions are those of portable.py."""

from __future__ import annotations

from ctypes import CDLL, c_int64, c_void_p

import torch
from torch import Tensor

from .. import _native
from .errors import NoDistributionError

_ERRORS = {1: MemoryError, 2: NoDistributionError}

_library: CDLL


def prepare(device: torch.device) -> None:
    global _library
    library = _native.load(__file__, device, may_fuse=True)
    tensor, size = c_void_p, c_int64
    library.repro_invert.argtypes = [tensor, size, size, size, size, tensor, size, tensor, size]
    library.repro_take_new.argtypes = [tensor, size, size, size, tensor, size, tensor, size, tensor, tensor]
    _library = library


def invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    if weights.stride(1) != 1:
        weights = weights.contiguous()
    draws = torch.empty_like(uniforms, dtype=torch.int64)
    status = _library.repro_invert(
        *(weights.data_ptr(), weights.dtype == torch.float64, *weights.shape, weights.stride(0)),
        *(uniforms.data_ptr(), uniforms.size(1), draws.data_ptr(), torch.get_num_threads()),
    )
    if status:
        raise _ERRORS[status]
    return draws


def take_new(draws: Tensor, weights: Tensor, chosen: Tensor, active: Tensor, filled: Tensor) -> None:
    _library.repro_take_new(
        *(weights.data_ptr(), weights.dtype == torch.float64, *weights.shape),
        *(draws.data_ptr(), draws.size(1), chosen.data_ptr(), chosen.size(1)),
        *(active.data_ptr(), filled.data_ptr()),
    )

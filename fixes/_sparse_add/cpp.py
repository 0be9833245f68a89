"""Calls kernel.cpp. The function is that of portable.py."""

from __future__ import annotations

from ctypes import CDLL, c_double, c_int64, c_void_p

import torch

from .. import _native
from .portable import Entries

_library: CDLL


def prepare(device: torch.device) -> None:
    global _library
    library = _native.load(__file__, device, may_fuse=False)
    library.repro_plan.argtypes = [c_void_p, c_void_p, c_int64, c_void_p, c_int64]
    library.repro_plan.restype = c_int64
    library.repro_fill.argtypes = [c_void_p, c_void_p, c_double, *[c_int64] * 4, c_void_p, c_void_p, c_int64]
    _library = library


def merge(left: Entries, right: Entries, sizes: tuple[int, ...], alpha: float) -> Entries:
    operands = (c_int64 * 14)(*_describe(left), *_describe(right))
    dims, width, threads = len(sizes), left.values.size(1), torch.get_num_threads()
    slots = left.indices.new_empty(left.values.size(0) + right.values.size(0))
    rows = _library.repro_plan(operands, (c_int64 * dims)(*sizes), dims, slots.data_ptr(), threads)
    if rows < 0:
        raise MemoryError
    indices, values = left.indices.new_empty((dims, rows)), left.values.new_empty((rows, width))
    _library.repro_fill(
        *(operands, slots.data_ptr(), alpha, values.dtype == torch.float64, dims, rows, width),
        *(indices.data_ptr(), values.data_ptr(), threads),
    )
    return Entries(indices, values)


def _describe(entries: Entries) -> tuple[int, ...]:
    """The fields of the kernel's Operand."""
    indices, values = entries
    return (indices.data_ptr(), *indices.stride(), values.data_ptr(), *values.stride(), values.size(0))

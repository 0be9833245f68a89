"""Calls kernel.cpp. `merge` behaves like the one in portable.py."""

from __future__ import annotations

from ctypes import CDLL, c_int64
from struct import Struct, pack

import torch

from .. import _native
from .portable import Entries

# These pack the structs `Operand`, `Plan` and `Fill` of kernel.cpp.
_operand, _plan, _fill = Struct("PqqPqqq").pack, Struct("Pqq").pack, Struct("dqqqPP").pack

_library: CDLL


def prepare(device: torch.device) -> None:
    global _library
    library = _native.load(__file__, device, may_fuse=False)
    library.repro_plan.restype = c_int64
    _library = library


def merge(left: Entries, right: Entries, sizes: tuple[int, ...], alpha: float) -> Entries:
    (left_entries, width), right_entries = left.values.shape, right.values.shape[0]
    dims, slots = len(sizes), left.indices.new_empty(left_entries + right_entries)
    operands = _describe(left, left_entries) + _describe(right, right_entries)
    plan = operands + _plan(slots.data_ptr(), dims, torch.get_num_threads())
    rows = _library.repro_plan(plan, pack(f"{dims}q", *sizes))
    if rows < 0:
        raise MemoryError
    indices, values = slots.new_empty((dims, rows)), left.values.new_empty((rows, width))
    is_double = values.dtype is torch.float64
    _library.repro_fill(plan, _fill(alpha, is_double, rows, width, indices.data_ptr(), values.data_ptr()))
    return Entries(indices, values)


def _describe(entries: Entries, count: int) -> bytes:
    indices, values = entries
    return _operand(indices.data_ptr(), *indices.stride(), values.data_ptr(), *values.stride(), count)

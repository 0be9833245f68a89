"""Runs the user's code with one operator in float64, to see whether its error changes the output."""

from __future__ import annotations

import re
import threading
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from ..messages import Request
from ..tracing.places import CallSites
from ..tracing.raw import Log, dtype_of
from ..tracing.record import is_in_place, switch_off_compilers
from ..tracing.wrapping import wrap_operators
from .calls import WIDER, copy, is_below_float64, tensors_in, widen

_DTYPES = {
    getattr(torch, narrow): getattr(torch, wide) for narrow, wide in WIDER.items() if hasattr(torch, narrow)
}


def start(
    request: Request,
    log: Log,
    folder: str,
    operator: str = "",
    file: str = "",
    line: int = 0,
    dtype: str = "",
    dtypes: Sequence[str] = (),
    backward: bool = False,
) -> None:
    """Makes the calls of `operator` at `file:line` run in float64. Without `operator`, no call is changed.

    Only calls whose inputs have `dtypes` are affected, and results are cast back to `dtype`. With `backward`,
    the forward result keeps its original values, so any change in the script's output is due to the gradient.
    """
    places, thread = CallSites(torch, request), threading.local()

    def on_operator(name: str, function: Any, arguments: Any, keywords: Any) -> Any:
        place = None if getattr(thread, "busy", False) else places.current()
        found = {dtype_of(one) for _, one in tensors_in((arguments, keywords)) if is_below_float64(one)}
        if place is None or (place.file, place.line) != (file, line) or found != set(dtypes):
            return function(*arguments, **keywords)
        thread.busy = True
        try:
            keeps_result = backward and not is_in_place(name, function, arguments, keywords)
            stock = function(*mapped(_copied, arguments), **mapped(_copied, keywords)) if keeps_result else ()
            result = narrowed(in_float64(function, arguments, keywords), getattr(torch, dtype))
            for (_, wide), (_, values) in zip(tensors_in(result), tensors_in(stock)):
                wide.data.copy_(values.data)
            return result
        finally:
            thread.busy = False

    switch_off_compilers(torch)
    wrap_operators(torch, on_operator, leaving=re.compile(rf"(?!{re.escape(operator)}$).*"))


def in_float64(function: Any, arguments: Any, keywords: Any) -> Any:
    """Calls `function` on float64 inputs. Gradients flow through, and in-place writes are copied back."""
    originals: dict[int, tuple[Tensor, Tensor, int]] = {}

    def widened(value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return _DTYPES.get(value, value)
        if not (isinstance(value, Tensor) and is_below_float64(value)):
            return value
        if id(value) not in originals:  # Cast once, as attention checks whether `query is key`.
            wide = widen(value)
            originals[id(value)] = value, wide, _version(wide)
        return originals[id(value)][1]

    result = function(*mapped(widened, arguments), **mapped(widened, keywords))
    changed = {}
    for original, wide, version in originals.values():
        # batch_norm updates its running statistics without bumping `_version`, so values are compared too.
        is_buffer = not wide.requires_grad and not wide.is_sparse
        if _version(wide) != version or (is_buffer and not torch.equal(wide, widen(original))):
            changed[id(wide)] = original.copy_(wide)
    return mapped(lambda value: changed.get(id(value), value), result)


def narrowed(value: Any, dtype: torch.dtype) -> Any:
    return mapped(lambda one: one.to(dtype) if getattr(one, "dtype", None) == _DTYPES[dtype] else one, value)


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Returns `value` with `change` applied to each item in its nested lists, tuples and dicts."""
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    if not isinstance(value, (tuple, list)):
        return change(value)
    items = [mapped(change, item) for item in value]
    if all(new is old for new, old in zip(items, value)):
        return value
    return getattr(value, "_make", type(value))(items)


def _copied(value: Any) -> Any:
    return copy(value).requires_grad_(value.requires_grad) if isinstance(value, Tensor) else value


def _version(tensor: Tensor) -> int:
    return 0 if getattr(tensor, "is_inference", bool)() else int(tensor._version)

"""Finds what makes an inaccurate operator call accurate, and what its error depends on.

Each answer is logged as soon as it is known.
"""

from __future__ import annotations

import inspect
import os
import warnings
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterable, Iterator

import torch
from torch import Tensor

from ..fixing import load_fixes
from ..messages import Request
from ..tracing.raw import Log
from .calls import INTEGER, Call, copy, is_float_or_complex, stored_order, widen
from .errors import Error
from .judging import Judge
from .scripts import script_for

MOST_SIZES = 5
"""How many of a call's dimensions and integer arguments are varied, to find which the error grows with."""
MOST_ELEMENTS = 2**23
"""When larger sizes are tried, no tensor gets more elements than this."""
STEP = 4
GROWTH = 4
"""The error is said to depend on a size if shrinking that size divides the error by at least this."""


def start(request: Request, log: Log, folder: str, saved: str, output: str) -> None:
    warnings.simplefilter("ignore")
    fields, threads = load(os.path.join(folder, saved))
    torch.set_num_threads(threads)
    judge = Judge(Call(*fields))
    found = judge.verdict(output, range(4))
    if not (found and found.is_wrong):
        return
    log.write(type="Remedy", fix=_fix(request, judge, output), **_cast(judge, output))
    source = script_for(judge, found, threads)
    if source:
        log.write(type="Script", source=source)
    changes = {"values": _with_plain_values}
    if not all(one.is_contiguous() for one in judge.call.inputs):
        changes["layout"] = _with_plain_layout
    causes = [name for name, change in changes.items() if _is_cured(change, judge.call, output)]
    growth = _growth(judge.call, found)
    log.write(type="Growth", causes=(["size"] if growth.pop("grows", False) else []) + causes, **growth)


def load(path: str) -> Any:
    """Loads a saved call. The user's code could have written the pickle, so only the worker may load it."""
    knows_flag = "weights_only" in inspect.signature(torch.load).parameters
    return torch.load(path, weights_only=False) if knows_flag else torch.load(path)


def _cast(judge: Judge, output: str) -> dict[str, Any]:
    """Returns the cheapest casts that make the call accurate and the error after them, or {} if none does."""
    call = judge.call
    casts: dict[str, Callable[[], dict[str, Tensor]]] = {
        "contiguous": lambda: call.run(lambda one: copy(one).contiguous()),
        "float32": lambda: call.in_dtype("float32").run(lambda one: widen(copy(one), "float32")),
        "float64": lambda: call.in_dtype().run(lambda one: widen(copy(one))),
        "float64 contiguous": lambda: call.in_dtype().run(lambda one: widen(copy(one)).contiguous()),
    }
    for name, run in casts.items():
        with suppress(Exception):
            after = judge.error_of(run(), output)
            if after and _is_sound(after):
                return {"casts": name.split(), "error": after.error}
    return {}


def _fix(request: Request, judge: Judge, output: str) -> bool:
    """Returns whether the call is accurate with the built-in fixes patched in."""
    with suppress(Exception):
        with load_fixes(request).patched():
            after = judge.error_of(judge.call.run(copy), output)
        return bool(after and _is_sound(after))
    return False


def _is_sound(found: Error) -> bool:
    """Returns whether the error is clearly small, which is a stricter test than `not found.is_wrong`."""
    return not found.is_wrong and found.error < max(1e-5, 4 * found.allowed)


def _with_plain_layout(call: Call) -> Call:
    return _changed(call, lambda one: one.contiguous())


def _with_plain_values(call: Call) -> Call:
    def drawn(tensor: Tensor) -> Tensor:
        if not is_float_or_complex(tensor) or not tensor.numel():
            return tensor
        return _laid_out_like(tensor, torch.randn(tensor.shape).to(tensor))

    torch.manual_seed(0)
    return _changed(call, drawn)


def _is_cured(change: Callable[[Call], Call], call: Call, output: str) -> bool:
    found = _error(partial(change, call), output)
    return bool(found and _is_sound(found))


def _growth(call: Call, found: Error) -> dict[str, Any]:
    """Measures the error at smaller and larger sizes, and returns the fields of a `Growth` log line.

    It reports the dimension or integer argument whose shrinking reduces the error most. If none reduces it by
    a factor of `GROWTH`, it reports the largest dimension or argument that it could shrink.
    """
    sizes = {size for one in call.tensors.values() for size in one.shape}
    sizes |= {int(number) for number in INTEGER.findall(call.text)}
    curves = {size: _curve(call, found, size, _smaller(size)) for size in sorted(sizes)[::-1][:MOST_SIZES]}
    drops = {size: found.error / max(_least(curve), 1e-30) for size, curve in curves.items() if curve}
    if not drops:
        return {}
    size = max(drops, key=lambda one: (drops[one] >= GROWTH and drops[one], one))
    larger = _larger(call, size) if found.error < 0.5 else ()  # A huge error cannot grow much further.
    curve = {**curves[size], **_curve(call, found, size, larger), size: found}
    places = [
        f"{name}.shape[{one.shape.index(size)}]" for name, one in call.tensors.items() if size in one.shape
    ]
    return {
        "size": size,
        "size_name": places[0] if places else f"the argument {size}",
        "grows": drops[size] >= GROWTH,
        "curve": [
            {"size": at, "error": one.error, "allowed": one.allowed} for at, one in sorted(curve.items())
        ],
    }


def _least(curve: dict[int, Error]) -> float:
    return min(max(one.error, one.allowed) for one in curve.values())


def _smaller(size: int) -> Iterator[int]:
    while size >= 2 * STEP:
        size //= STEP
        yield size


def _larger(call: Call, size: int) -> list[int]:
    tensors = [*call.inputs, *call._replace(upstream={}).run(copy).values()]
    return [
        size * factor
        for factor in (STEP, STEP**2)
        if all(one.numel() * factor ** one.shape.count(size) <= MOST_ELEMENTS for one in tensors)
    ]


def _curve(call: Call, found: Error, size: int, others: Iterable[int]) -> dict[int, Error]:
    errors = {other: _error(partial(_resized, call, size, other), found.output) for other in others}
    return {other: error for other, error in errors.items() if error}


def _error(make: Callable[[], Call], output: str) -> Error | None:
    """Returns the error of the call that `make` builds, or None if torch refuses that call."""
    try:
        return Judge(make()).verdict(output, range(2, 2))
    except Exception:
        return None


def _resized(call: Call, size: int, other: int) -> Call:
    """Returns the call with `size` changed to `other` in its shapes, and in its integer arguments above 8.

    An integer tensor whose elements all equal `size`, such as sequence lengths, is changed too.
    """

    def resized(tensor: Tensor) -> Tensor:
        fitted = _fitted(tensor, [other if one == size else one for one in tensor.shape])
        is_lengths = not is_float_or_complex(tensor) and tensor.numel() and bool((tensor == size).all())
        return torch.full_like(fitted, other) if is_lengths else fitted

    text = INTEGER.sub(lambda number: str(other) if int(number[0]) == size > 8 else number[0], call.text)
    forward = _changed(call._replace(text=text, upstream={}), resized)
    results = forward.run(copy) if call.upstream else {}
    return forward._replace(
        upstream={name: _fitted(one, results[name].shape) for name, one in call.upstream.items()}
    )


def _fitted(tensor: Tensor, shape: Any) -> Tensor:
    """Returns the tensor, truncated or repeated along each dimension to have `shape`."""
    fitted = tensor
    for dim, (had, wanted) in enumerate(zip(tensor.shape, shape)):
        if had != wanted:
            fitted = fitted.index_select(dim, torch.arange(wanted, device=tensor.device) % had)
    return tensor if fitted is tensor else _laid_out_like(tensor, fitted)


def _laid_out_like(model: Tensor, tensor: Tensor) -> Tensor:
    if model.is_contiguous():
        return tensor.contiguous()
    order = stored_order(model)
    return tensor.permute(order).contiguous().permute([order.index(dim) for dim in range(model.dim())])


def _changed(call: Call, change: Callable[[Tensor], Tensor]) -> Call:
    tensors, upstream = (
        {name: change(one) for name, one in part.items()} for part in (call.tensors, call.upstream)
    )
    return call._replace(tensors=tensors, upstream=upstream)

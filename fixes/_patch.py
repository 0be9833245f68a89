"""Puts the fixes behind torch's own names for a while."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from . import _multinomial, _remainder, _sparse_add

Function = Callable[..., Any]

# torch takes NumPy's names for its parameters as well.
_ALIASES = {"self": "input", "x": "input", "a": "input", "x1": "input", "x2": "other"}

_lock = threading.Lock()
_undo = ExitStack()
_depth = 0


@contextmanager
def patched() -> Iterator[None]:
    """Makes torch's functions, methods and operators use the fixes, in every thread, until the block ends.

    Only calls made from Python through those names are reached: not autograd's own accumulation of
    gradients, TorchScript, or a name imported earlier (`from torch import remainder`).
    """
    global _depth
    try:
        with _lock:
            _depth += 1
            if _depth == 1:
                _install()
        yield
    finally:
        with _lock:
            _depth -= 1
            if _depth == 0:
                _undo.close()


def _install() -> None:
    for owner in (torch, Tensor):
        _replace(owner, "multinomial", _sampling)
        _replace(owner, "remainder", partial(_modulo, floored=True))
        _replace(owner, "fmod", partial(_modulo, floored=False))
        _replace(owner, "add", _adding)
    _replace(Tensor, "__mod__", partial(_modulo, floored=True))
    _replace(Tensor, "__imod__", partial(_modulo, floored=True, in_place=True))
    _replace(Tensor, "remainder_", partial(_modulo, floored=True, in_place=True))
    _replace(Tensor, "fmod_", partial(_modulo, floored=False, in_place=True))
    _replace(Tensor, "__add__", _adding)
    _replace(Tensor, "__iadd__", partial(_adding, in_place=True))
    _replace(Tensor, "add_", partial(_adding, in_place=True))
    # __rmod__ is Python code that calls torch.remainder, and __radd__ never gets two tensors.


def _replace(owner: object, name: str, wrap: Callable[[Function], Function]) -> None:
    stock = getattr(owner, name, None)
    if stock is None:  # Old releases have no __imod__.
        return
    if name in vars(owner):
        _undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        _undo.callback(delattr, owner, name)
    setattr(owner, name, wraps(stock)(wrap(stock)))


def _bind(names: tuple[str, ...], args: tuple[Any, ...], kwargs: dict[str, Any], *options: str) -> Any:
    """The arguments by name, or None unless they are the first two `names` and any others allowed."""
    bound = dict(zip(names, args))
    bound.update((_ALIASES.get(name, name), value) for name, value in kwargs.items())
    fits = len(bound) == len(args) + len(kwargs) and {*names[:2]} <= bound.keys() <= {*names, *options}
    return bound if fits else None


def _sampling(stock: Function) -> Function:
    def multinomial(*args: Any, **kwargs: Any) -> Any:
        bound = _bind(("input", "num_samples", "replacement"), args, kwargs, "generator", "out")
        if bound is None:
            return stock(*args, **kwargs)
        return _multinomial.corrected(partial(stock, *args, **kwargs), **bound)

    return multinomial


def _modulo(stock: Function, *, floored: bool, in_place: bool = False) -> Function:
    def modulo(*args: Any, **kwargs: Any) -> Any:
        bound = _bind(("input", "other"), args, kwargs, "out")
        if bound is None:
            return stock(*args, **kwargs)
        out = bound["input"] if in_place else bound.get("out")
        call = partial(stock, *args, **kwargs)
        return _remainder.corrected(call, bound["input"], bound["other"], out, floored=floored)

    return modulo


def _adding(stock: Function, *, in_place: bool = False) -> Function:
    def add(*args: Any, **kwargs: Any) -> Any:
        # Nearly every sum is dense, and leaves here.
        if args and type(args[0]) is Tensor and not args[0].is_sparse:
            return stock(*args, **kwargs)
        # add(input, alpha, other) is the old spelling.
        names = ("input", "alpha", "other") if len(args) == 3 else ("input", "other")
        bound = _bind(names, args, kwargs, "alpha", "out")
        if bound is None:
            return stock(*args, **kwargs)
        out = bound["input"] if in_place else bound.get("out")
        call = partial(stock, *args, **kwargs)
        return _sparse_add.corrected(
            call, bound["input"], bound["other"], bound.get("alpha", 1), out, in_place
        )

    return add

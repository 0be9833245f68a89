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
    _replace(Tensor, "__rmod__", partial(_modulo, floored=True, reflected=True))
    _replace(Tensor, "__imod__", partial(_modulo, floored=True, in_place=True))
    _replace(Tensor, "remainder_", partial(_modulo, floored=True, in_place=True))
    _replace(Tensor, "fmod_", partial(_modulo, floored=False, in_place=True))
    _replace(Tensor, "__add__", _adding)
    _replace(Tensor, "__iadd__", partial(_adding, in_place=True))
    _replace(Tensor, "add_", partial(_adding, in_place=True))


def _replace(owner: object, name: str, wrap: Callable[[Function], Function]) -> None:
    stock = getattr(owner, name, None)
    if stock is None:
        return
    if name in vars(owner):
        _undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        _undo.callback(delattr, owner, name)
    setattr(owner, name, wraps(stock)(wrap(stock)))


def _sampling(stock: Function) -> Function:
    return lambda *args, **kwargs: _multinomial.multinomial(*args, **kwargs)


def _modulo(stock: Function, *, floored: bool, in_place: bool = False, reflected: bool = False) -> Function:
    def modulo(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 2:
            return stock(*args, **kwargs)
        dividend, divisor = args[::-1] if reflected else args
        out = dividend if in_place else kwargs.get("out")
        return _remainder.corrected(partial(stock, *args, **kwargs), dividend, divisor, out, floored=floored)

    return modulo


def _adding(stock: Function, *, in_place: bool = False) -> Function:
    def add(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 2 or not _sparse_add.is_ours(args[0], args[1], None):
            return stock(*args, **kwargs)
        total = _sparse_add.sparse_add(*args, **kwargs)
        return _sparse_add.store(total, args[0]) if in_place else total

    return add

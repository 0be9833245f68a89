"""Temporarily replaces torch's functions and methods with the fixes."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial, update_wrapper
from inspect import signature
from types import MethodType
from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor

from . import (
    _cdist,
    _half_sums,
    _histogram,
    _indexed_sums,
    _multinomial,
    _norm,
    _normalization,
    _remainder,
    _sparse_add,
    _stock,
    _usage,
)

Function = Callable[..., Any]
Names = Sequence[str]
Maker = Callable[[Function, Names], Function]

# torch takes NumPy's names for its parameters as well.
_ALIASES = {"self": "input", "x": "input", "a": "input", "x1": "input", "x2": "other"}

_lock = threading.Lock()
_undo = ExitStack()
_depth = 0


@contextmanager
def patched() -> Iterator[None]:
    """Makes torch's functions, methods and operators use the fixes, in every thread, until the block ends.

    Only calls made from Python through those names are affected: not autograd's own accumulation of
    gradients, TorchScript, torch.compile, or a name imported earlier (`from torch import remainder`).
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
    for owner, names in _MAKERS.items():
        for name in names:
            stock = getattr(owner, name, None)
            if stock is None:  # Old releases have no __imod__, histogram or linalg.
                continue
            replacement = _replacement(owner, name, stock)
            if name in vars(owner):
                _undo.callback(setattr, owner, name, vars(owner)[name])
            else:
                _undo.callback(delattr, owner, name)
            setattr(owner, name, replacement)


class _Replacement(partial):  # type: ignore[type-arg]
    """A fix that compares and hashes as the torch function it replaces.

    `__torch_function__` implementations look functions up in tables, and must still find this one.
    """

    __wrapped__: Function

    def __eq__(self, other: object) -> bool:
        return other is self or other == self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self  # Never bind as a method. Built-ins do not, but a partial does from Python 3.14.

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__()


class _MethodReplacement(_Replacement):
    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)


@lru_cache(maxsize=None, typed=True)
def _replacement(owner: object, name: str, stock: Function) -> Function:
    """Returns the fixed version of `owner.<name>`. It is cached, as TorchScript looks it up by its `id`."""
    if owner is Tensor:
        return update_wrapper(_MethodReplacement(_METHODS[name](stock, ())), stock)
    prefix = "linalg_" if owner is _LINALG else ""
    replacement = update_wrapper(_Replacement(_MAKERS[owner][name](stock, ("out",))), stock)
    if hasattr(getattr(torch, "jit", None), "script"):
        scripting: Any = getattr(torch.jit, "_builtins", torch.jit)
        scripting._get_builtin_table()[id(replacement)] = f"aten::{prefix}{name}"
    return replacement


def _bind(names: Names, args: tuple[Any, ...], kwargs: dict[str, Any], *options: str) -> Any:
    """Returns a call's arguments as a dict, where `names` are the parameters and `options` extra keywords.

    Returns None under torch.compile, or if the call does not match that signature.
    """
    if _stock.is_compiling():
        return None
    bound = dict(zip(names, args))
    bound.update((_ALIASES.get(name, name), value) for name, value in kwargs.items())
    fits = len(bound) == len(args) + len(kwargs) and {*names[:2]} <= bound.keys() <= {*names, *options}
    return bound if fits else None


def _sampling(stock: Function, options: Names) -> Function:
    def multinomial(*args: Any, **kwargs: Any) -> Any:
        bound = _bind(("input", "num_samples", "replacement"), args, kwargs, "generator", *options)
        if bound is None:
            return stock(*args, **kwargs)
        _usage.note("multinomial")
        return _multinomial.corrected(partial(stock, *args, **kwargs), **bound)

    return multinomial


def _modulo(stock: Function, options: Names, *, floored: bool, in_place: bool = False) -> Function:
    def modulo(*args: Any, **kwargs: Any) -> Any:
        bound = _bind(("input", "other"), args, kwargs, *options)
        if bound is None:
            return stock(*args, **kwargs)
        out = bound["input"] if in_place else bound.get("out")
        call = partial(stock, *args, **kwargs)
        result = _remainder.corrected(call, bound["input"], bound["other"], out, floored=floored)
        if _usage.listeners and _stock.is_dense(result) and result.dtype in _stock.FLOATS:
            _usage.note("remainder" if floored else "fmod")
        return result

    return modulo


def _adding(stock: Function, options: Names, *, in_place: bool = False) -> Function:
    def add(*args: Any, **kwargs: Any) -> Any:
        # Nearly every sum is dense, so those return first.
        if args and type(args[0]) is Tensor and not args[0].is_sparse:
            return stock(*args, **kwargs)
        # Three positional arguments mean the deprecated signature, add(input, alpha, other).
        names = ("input", "alpha", "other") if len(args) == 3 else ("input", "other")
        bound = _bind(names, args, kwargs, "alpha", *options)
        if bound is None:
            return stock(*args, **kwargs)
        out = bound["input"] if in_place else bound.get("out")
        call = partial(stock, *args, **kwargs)
        if _usage.listeners and _stock.is_sparse(bound["input"]) and _stock.is_sparse(bound["other"]):
            _usage.note("sparse_add")
        return _sparse_add.corrected(
            call, bound["input"], bound["other"], bound.get("alpha", 1), out, in_place
        )

    return add


def _whole(fix: Function, stock: Function, options: Names) -> Function:
    """Wraps a fix that has the torch function's signature, and itself falls back to torch when needed."""
    names = list(signature(fix).parameters)
    by_position = sum(one.kind != one.KEYWORD_ONLY for one in signature(fix).parameters.values())
    aliases = {"axis": "dim", "keepdims": "keepdim", **dict.fromkeys(("input", "self", "x", "A"), names[0])}

    def operator(*args: Any, **kwargs: Any) -> Any:
        if _stock.is_compiling():
            return stock(*args, **kwargs)
        bound = dict(zip(names[:by_position], args))
        bound.update((aliases.get(name, name), value) for name, value in kwargs.items())
        fits = len(bound) == len(args) + len(kwargs) and {names[0]} <= bound.keys() <= set(names)
        return fix(**bound) if fits and _stock.is_dense(bound[names[0]]) else stock(*args, **kwargs)

    return operator


def _before(fix: Function, stock: Function, options: Names) -> Function:
    """Wraps a fix that is called as `fix(stock, ...)`. If it returns None, torch's own `stock` is run."""
    bind = signature(fix).bind

    def operator(*args: Any, **kwargs: Any) -> Any:
        if _stock.is_compiling():
            return stock(*args, **kwargs)
        try:
            first = bind(stock, *args, **kwargs).args[1]
        except TypeError:
            return stock(*args, **kwargs)
        tensors = [first, *(one for one in (*args, *kwargs.values()) if isinstance(one, Tensor))]
        is_ours = all(map(_stock.is_dense, tensors)) and _stock.can_branch()
        result = fix(stock, *args, **kwargs) if is_ours else None
        return stock(*args, **kwargs) if result is None else result

    return operator


class WithFixes:
    """Stands in for a torch module, but hands out the fixed operators. The module itself is not changed."""

    def __init__(self, module: object) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        if name in _MAKERS.get(self._module, ()) and not isinstance(found, _Replacement):
            return _replacement(self._module, name, found)
        return WithFixes(found) if found is torch._C or found is torch._C._nn else found


# Two methods need no patch: __rmod__ calls torch.remainder from Python, and __radd__ never gets two tensors.
_METHODS: dict[str, Maker] = {
    "multinomial": _sampling,
    **dict.fromkeys(("remainder", "__mod__"), partial(_modulo, floored=True)),
    **dict.fromkeys(("remainder_", "__imod__"), partial(_modulo, floored=True, in_place=True)),
    "fmod": partial(_modulo, floored=False),
    "fmod_": partial(_modulo, floored=False, in_place=True),
    **dict.fromkeys(("add", "__add__"), _adding),
    **dict.fromkeys(("add_", "__iadd__"), partial(_adding, in_place=True)),
    "histc": partial(_whole, _histogram.histc),
    "histogram": partial(_whole, _histogram.histogram),
    **dict.fromkeys(("index_add", "index_add_"), partial(_before, _indexed_sums.index_add)),
    **dict.fromkeys(("index_put", "index_put_"), partial(_before, _indexed_sums.index_put)),
    "log_softmax": partial(_before, _half_sums.log_softmax),
    "logsumexp": partial(_before, _half_sums.logsumexp),
}
# Tensor.norm and torch.nn.functional need no patch, as they call these functions and those in _OF_NN.
_FUNCTIONS: dict[str, Maker] = {
    **{name: _METHODS[name] for name in ("multinomial", "remainder", "fmod", "add", "histc", "histogram")},
    **{name: _METHODS[name] for name in ("index_add", "index_put", "log_softmax", "logsumexp")},
    "batch_norm": partial(_before, _normalization.batch_norm),
    "group_norm": partial(_before, _normalization.group_norm),
    "layer_norm": partial(_before, _half_sums.layer_norm),
    "embedding": partial(_before, _indexed_sums.embedding),
    "cdist": partial(_whole, _cdist.cdist),
    "norm": partial(_whole, _norm.norm),
}
_LINALG = getattr(torch, "linalg", None)
_OF_LINALG: dict[str, Maker] = {
    "norm": partial(_whole, _norm.linalg_norm),
    "vector_norm": partial(_whole, _norm.vector_norm),
}
_OF_NN: dict[str, Maker] = {
    **dict.fromkeys(("nll_loss", "nll_loss2d", "nll_loss_nd"), partial(_before, _half_sums.nll_loss)),
    "cross_entropy_loss": partial(_before, _half_sums.cross_entropy),
    "adaptive_avg_pool3d": partial(_before, _half_sums.adaptive_avg_pool3d),
}
_MAKERS: dict[object, dict[str, Maker]] = {
    torch: _FUNCTIONS,
    Tensor: _METHODS,
    _LINALG: _OF_LINALG,
    torch._C._nn: _OF_NN,
}

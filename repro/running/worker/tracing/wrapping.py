"""Intercepts calls of torch's public functions. Unlike ATen's, their names are stable across releases."""

from __future__ import annotations

import functools
import operator
import re
import sys
import threading
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, Callable, Iterator

Handler = Callable[[str, Any, Any, Any], Any]
"""What runs instead of a wrapped function. It gets (name, original function, arguments, keywords)."""

# Functions that are not wrapped, because they compute nothing or return uninitialized memory.
_NO_OPERATOR = re.compile(
    r"(new_)?empty\w*|new|resize\w*|set_|is_\w+|has_\w+|get_\w+|handle_\w+|register_\w+|_?assert\w*"
    r"|size|stride|n?dim\w*|numel|nelement|element_size|\w*storage\w*|\w*data_ptr|type|result_type|can_cast"
    r"|backward|detach_?|requires_grad_|retain_grad|item|tolist|numpy|from_\w+|(share|pin)_memory_?"
    r"|record_stream|as_subclass|apply_|map2?_|boolean_dispatch|_?values|_?indices"
)
_PRIVATE_OPERATOR = re.compile(r"_(foreach|fused|native|transformer|standard|sample|weight_norm)\w*")
_RECURRENT = re.compile(r"(lstm|gru|rnn_tanh|rnn_relu)(_cell)?")


class ThreadState(threading.local):
    busy = False
    """Whether this thread is inside a call that is already being handled, so that inner calls are let by."""

    def call_unwatched(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        """A `Handler` that calls the function with `busy` set, so the operators inside it are not handled."""
        was_busy, self.busy = self.busy, True
        try:
            return function(*arguments, **keywords)
        finally:
            self.busy = was_busy


class Function:
    """Wraps a built-in function, and compares equal to it, so that a dict keyed by the original finds it."""

    def __init__(self, name: str, original: Any, handle: Handler) -> None:
        functools.update_wrapper(self, original)
        self._call = functools.partial(handle, name, original)
        self._name, self._original = name, original

    def __call__(_self, *arguments: Any, **keywords: Any) -> Any:
        return _self._call(arguments, keywords)  # Some operators take a keyword `self`.

    def __eq__(self, other: object) -> bool:
        return bool(self._original == getattr(other, "_original", other))

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> Any:
        from pydoc import locate

        return locate, (self._name,)


class Method(Function):
    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def wrap_operators(torch: Any, handle: Handler, leaving: re.Pattern[str] | None = None) -> None:
    """Routes calls of torch's operators through `handle`, except those whose full name matches `leaving`."""
    wrappers = {}
    for prefix, owner, name in list(_operators(torch)):
        if leaving and leaving.fullmatch(f"{prefix}.{name}"):
            continue
        original = getattr(owner, name)
        kind = Function if isinstance(original, BuiltinFunctionType) else Method
        wrappers[id(original)] = kind(f"{prefix}.{name}", original, handle)
        setattr(owner, name, wrappers[id(original)])
    # Default arguments get the wrappers too. A transformer layer takes its fast path only if `activation is
    # F.relu`, and its default would still be the unwrapped function.
    for layer in vars(torch.nn).values():
        start = getattr(layer, "__init__", None)
        if isinstance(start, FunctionType) and start.__defaults__:
            start.__defaults__ = tuple(wrappers.get(id(value), value) for value in start.__defaults__)


def wrap(owner: Any, prefix: str, names: str, handle: Handler) -> None:
    """Routes calls of `owner`'s space-separated `names` through `handle`, skipping any that it lacks."""
    for name in names.split():
        if hasattr(owner, name):
            setattr(owner, name, Method(f"{prefix}.{name}", getattr(owner, name), handle))


def _operators(torch: Any) -> Iterator[tuple[str, Any, str]]:
    native = dir(torch._C._VariableFunctions)
    spaces = [
        ("torch", torch, sorted({*native, *torch.functional.__all__})),
        ("torch.Tensor", torch.Tensor, dir(torch.Tensor)),
    ]
    for name in ("nn.functional", "linalg", "fft", "special", "sparse"):
        module = sys.modules.get(f"torch.{name}")
        if module:
            spaces.append((module.__name__, module, _defined_in(module)))
    # `nn.LSTM` and the other recurrent layers call their operators through `_VF`.
    for shortcut in filter(None, map(sys.modules.get, ("torch._VF", "torch.nn._VF"))):
        spaces.append(("torch", shortcut, list(filter(_RECURRENT.fullmatch, native))))
    for prefix, owner, names in spaces:
        for name in names:
            found = getattr(owner, name, None) if _is_operator(name) else None
            if callable(found) and not isinstance(found, type):
                yield prefix, owner, name


def _defined_in(module: Any) -> list[str]:
    """Returns the names of the module's functions, without the helpers that it imports."""
    homes = (module.__name__, "torch._jit_internal")
    return [
        name
        for name, value in vars(module).items()
        if isinstance(value, (BuiltinFunctionType, functools.partial))  # Our fixes are partials.
        or (isinstance(value, FunctionType) and value.__module__ in homes)
    ]


def _is_operator(name: str) -> bool:
    if name.startswith("__"):
        symbol = name in vars(operator) or name.replace("__r", "__", 1) in vars(operator)
        return symbol and name not in ("__index__", "__delitem__", "__contains__")
    return bool(_PRIVATE_OPERATOR.fullmatch(name) or not (name[0] == "_" or _NO_OPERATOR.fullmatch(name)))

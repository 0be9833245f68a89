"""Replaces torch's operators during a run, with those of `repro.fixes` or of a documented bug's fix.py."""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial, reduce, wraps
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any, Callable, Iterator

from .messages import Facts, Request
from .supervisor import Run
from .targets import skipped

FIXES_NAME = "_repro_fixes"
_FUNCTIONAL = (
    "adaptive_avg_pool3d",
    "batch_norm",
    "cross_entropy",
    "embedding",
    "group_norm",
    "layer_norm",
    "nll_loss",
)
# Each operator's name in torch, and in `repro.fixes`.
BUILT_IN = {
    **{name: name for name in ("multinomial", "remainder", "fmod", "histc", "histogram", "cdist", "norm")},
    **{name: name for name in ("index_add", "index_put", "log_softmax", "logsumexp")},
    **{f"nn.functional.{name}": name for name in _FUNCTIONAL},
    "add": "sparse_add",
    "linalg.norm": "linalg_norm",
    "linalg.vector_norm": "vector_norm",
}

Function = Callable[..., Any]
Call = Callable[[str, Function, Any, Any], Any]
"""A callback that makes a call, given the fix's name, the function, and its arguments and keywords."""


def load_fixes(request: Request) -> ModuleType:
    return sys.modules.get(FIXES_NAME) or _load(FIXES_NAME, os.path.join(request.fixes, "__init__.py"))


class Applied:
    """Reports which fixes a run used. Each is sent before its first call, in case the fix crashes the run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._names: set[str] = set()
        run.send(Facts(fixes=[]))

    def note(self, name: str) -> None:
        if name not in self._names:
            self._names.add(name)
            self._run.send(Facts(fixes=sorted(self._names)))


def patch_in(torch: Any, run: Run, undo: ExitStack) -> None:
    """Patches `repro.fixes` into torch, and then the fix.py of each bug that the user has documented."""
    fixes, applied = load_fixes(run.request), Applied(run)
    fixes._usage.listeners.append(applied.note)
    undo.enter_context(fixes.patched())
    for entry, source in run.request.added_fixes:
        module = sys.modules[f"_fix_of_{entry}"] = ModuleType(f"_fix_of_{entry}")
        try:
            exec(compile(source, f"{entry}/fix.py", "exec", dont_inherit=True), vars(module))
        except Exception as error:
            # Exit at once. A broken fix is no failure of the user's script, which could catch an exception.
            run.send(skipped(f"{entry}/fix.py cannot be loaded: {type(error).__name__}: {error}"))
            os._exit(1)
        for name, fix in list(_public_functions(module, module.__name__, torch)):
            path, _, last = name.rpartition(".")
            owner = attrgetter(path)(torch) if path else torch
            if hasattr(owner, last):
                note = partial(applied.note, f"{name} ({entry})")
                undo.callback(setattr, owner, last, getattr(owner, last))
                setattr(owner, last, _in_place_of(getattr(owner, last), fix, note))


def _in_place_of(stock: Function, fix: Function, note: Callable[[], None]) -> Function:
    """Returns an operator that calls `fix`, except that calls from inside `fix` go to `stock`."""
    thread = threading.local()

    @wraps(stock)
    def operator(*args: Any, **kwargs: Any) -> Any:
        if getattr(thread, "is_inside", False):
            return stock(*args, **kwargs)
        note()
        thread.is_inside = True
        try:
            return fix(*args, **kwargs)
        finally:
            thread.is_inside = False

    # TorchScript would try to compile this wrapper, so make it use torch's own operator instead.
    with suppress(AttributeError, KeyError):
        builtins = sys.modules["torch.jit._builtins"]._get_builtin_table()
        builtins[id(operator)] = builtins[id(stock)]
    return operator


class Operators:
    """Builds the `ops` argument of a reproducer's checks. `repro.fixes` is loaded only when first needed."""

    def __init__(self, torch: Any, request: Request) -> None:
        self._torch, self._request = torch, request
        self._own: dict[str, Function] = {}
        if request.own_fix:
            module = _load("fix", os.path.join(os.path.dirname(request.file), request.own_fix))
            self._own = dict(_public_functions(module, module.__name__, torch))

    def ops(self, call: Call, *, fixed: bool) -> Any:
        """Returns a stand-in for `torch`. Its operators that have a fix run `call(name, f, args, kwargs)`.

        `f` is the fix if `fixed`, and otherwise torch's own operator.
        """
        names = [*(name for name in BUILT_IN if self._stock(name)), *self._own]
        return _Ops(self._torch, {name: self._through(call, name, fixed) for name in names})

    def _stock(self, name: str) -> Any:
        return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), self._torch)

    def _through(self, call: Call, name: str, fixed: bool) -> Function:
        stock = self._stock(name)

        def operator(*args: Any, **kwargs: Any) -> Any:
            if name in self._own:
                label = f"{name} ({self._request.own_fix})"
                return call(label, self._own[name] if fixed else stock, args, kwargs)
            operands = (*args, *kwargs.values())
            if name == "add" and sum(getattr(one, "is_sparse", False) for one in operands) < 2:
                return stock(*args, **kwargs)
            label = BUILT_IN[name]
            return call(label, getattr(load_fixes(self._request), label) if fixed else stock, args, kwargs)

        return operator


class _Ops:
    """A stand-in for a module, with some functions replaced. Names may be dotted, like `linalg.norm`."""

    def __init__(self, module: Any, replaced: dict[str, Function]) -> None:
        self._module, self._replaced = module, replaced

    def __getattr__(self, name: str) -> Any:
        if name in self._replaced:
            return self._replaced[name]
        found, prefix = getattr(self._module, name), f"{name}."
        inner = {key[len(prefix) :]: fix for key, fix in self._replaced.items() if key.startswith(prefix)}
        return _Ops(found, inner) if inner else found


def _public_functions(owner: Any, home: str, stock: Any) -> Iterator[tuple[str, Function]]:
    """Yields (name, function) for a fix.py's `__all__`, or else for the public functions that it defines.

    A class acts as a namespace: `norm` inside `class linalg` is yielded as "linalg.norm".
    """
    listed = getattr(owner, "__all__", None)
    for name in [name for name in vars(owner) if not name.startswith("_")] if listed is None else listed:
        value, module = getattr(owner, name), getattr(stock, name, None)
        if listed is None and getattr(value, "__module__", None) != home:
            continue
        if isinstance(value, type) and isinstance(module, (ModuleType, type)):
            for inner, function in _public_functions(value, home, module):
                yield f"{name}.{inner}", function
        elif callable(value) if listed else isinstance(getattr(value, "__wrapped__", value), FunctionType):
            yield name, value


def _load(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

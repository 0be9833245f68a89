"""Saves the results of each `torch.compile`d function's first calls, in an eager, compiled or float64 run.

The whole script is run once in each mode, since a call may change any state and so cannot be made twice.
"""

from __future__ import annotations

import functools
import inspect
import os
import pickle
import re
import sys
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Callable, ContextManager, Iterator

import torch
from torch import Tensor

from ..messages import Request
from ..settings import with_backend
from ..tracing.arguments import autocasts
from ..tracing.places import CallSites
from ..tracing.raw import Log
from ..tracing.record import is_in_place, switch_off_compilers
from ..tracing.wrapping import wrap_operators
from .calls import is_below_float64, tensors_in
from .judging import generator_states, nudge
from .widening import in_float64, mapped

TURNS = 3
"""How many calls are saved, for each set of shapes that a function is called with."""
MOST_CALLS = 24
MOST_ELEMENTS = 2**20
"""A larger tensor is sampled evenly, down to about this many elements."""
INPUT, GRADIENT = "before the call: ", "the gradient of "


def start(request: Request, log: Log, folder: str, name: str, backend: str = "", nudges: int = -1) -> None:
    """Replaces `torch.compile`, so that the results of compiled functions are saved in the file `name`.

    With `nudges=-1` the functions are compiled, with `backend` if given. Otherwise they run uncompiled in
    float64, and random noise the size of `nudges` rounding errors is added to each operator's result.
    """
    places = CallSites(torch, request)
    if nudges >= 0:
        switch_off_compilers(torch)
        dtypes = {(*key[:2], key[3]): values.dtype for key, values, *_ in read(folder, "eager")}
        wide = Float64(dtypes, sum(name.encode()), nudges)
        _Watch(places, log, folder, name, _uncompiled, wide.widening_off, wide)
    else:
        _Watch(places, log, folder, name, functools.partial(_compiled, torch.compile, backend), nullcontext)


def watch_eager(
    places: CallSites, log: Log, folder: str, own_calls: Callable[[], ContextManager[None]]
) -> None:
    if hasattr(torch, "compile"):
        _Watch(places, log, folder, "eager", _uncompiled, own_calls)


def _compiled(compile: Any, backend: str, model: Any, options: Any) -> Any:
    # Inductor otherwise draws other random numbers than eager does.
    __import__("torch._inductor.config")
    torch._inductor.config.fallback_random = True
    return compile(model, **with_backend(options, backend))


def _uncompiled(model: Any, options: Any) -> Any:
    return _Uncompiled(model) if isinstance(model, torch.nn.Module) else model


class _Uncompiled(torch.nn.Module):
    """A wrapper that forwards attributes to a module, as `torch.compile`'s does, but compiles nothing."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self._orig_mod = vars(self)["forward"] = model

    def __getattr__(self, name: str) -> Any:
        model = vars(self).get("forward") and self._modules["_orig_mod"]
        return model if name == "_orig_mod" else getattr(model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "training" or "_orig_mod" not in vars(self).get("_modules", ()):
            return super().__setattr__(name, value)
        return setattr(self._orig_mod, name, value)


class _Watch:
    def __init__(
        self,
        places: CallSites,
        log: Log,
        folder: str,
        name: str,
        make: Callable[[Any, Any], Any],
        own_calls: Callable[[], ContextManager[None]],
        wide: Float64 | None = None,
    ) -> None:
        self._places, self._log, self._make, self._own_calls, self._wide = (
            places,
            log,
            make,
            own_calls,
            wide,
        )
        self._file = os.path.join(folder, name)
        self._turns: Counter[object] = Counter()
        self._hooks: dict[object, list[Any]] = {}
        self._is_inside = self._has_drawn = False
        self._original = torch.compile
        torch.compile = functools.wraps(torch.compile)(lambda *given, **named: self._compile(*given, **named))

    def _compile(self, model: Any = None, **options: Any) -> Any:
        place = None if self._is_inside else self._places.current()
        if place is None or not (place.through == "" or place.through.startswith("compile in torch/nn/")):
            return self._original(model, **options)  # torch compiles some of its own functions.
        if model is None:
            return functools.partial(self._compile, **options)
        made, site = self._make(model, options), (place.file, place.line)
        backend = options.get("backend", "inductor")
        backend = backend if isinstance(backend, str) else ""
        self._log.write(type="Compiles", file=place.file, line=place.line, backend=backend)
        inner = made.forward if isinstance(made, torch.nn.Module) else made

        def watched(*arguments: Any, **keywords: Any) -> Any:
            if self._is_inside:
                return inner(*arguments, **keywords)
            return self._call(site, model, inner, arguments, keywords)

        if not isinstance(made, torch.nn.Module):
            return functools.wraps(made)(watched)
        vars(made)["forward"] = watched
        return made

    def _call(self, site: Any, model: Any, inner: Any, arguments: Any, keywords: Any) -> Any:
        given = dict(tensors_in(arguments, "arguments"), **dict(tensors_in(keywords, "keywords")))
        form = (site, *[str(one.shape) for one in given.values() if not one.is_nested])
        self._turns.update([site, form])
        for hook in self._hooks.pop(site, ()):
            hook.remove()
        is_due = self._turns[form] <= TURNS and self._turns[site, "saved"] < MOST_CALLS
        self._turns[site, "saved"] += is_due
        save = functools.partial(self._save, site, self._turns[site]) if is_due else None
        state = {**dict(_state(model, arguments)), **given} if save else {}
        versions = {name: one._version for name, one in state.items() if not one.is_inference()}
        if save:
            for name, one in given.items():
                save(f"{INPUT}{name}", one)
            self._hooks[site] = [
                one.register_hook(_untraced(functools.partial(save, f"{GRADIENT}{name}")))  # type: ignore[no-untyped-call]
                for name, one in state.items()
                if one.requires_grad and torch.is_grad_enabled()
            ]
        before, self._is_inside = generator_states(), True
        try:
            with self._wide.widening_on() if self._wide else nullcontext():
                result = inner(*arguments, **keywords)
        finally:
            self._is_inside = False
        with self._own_calls():
            self._has_drawn |= not all(map(torch.equal, before, generator_states()))
            # Of the many parameters, only those changed in place are saved. All other tensors are, as the
            # call may have overwritten any of them.
            after = {
                name: one
                for name, one in state.items()
                if not one.requires_grad or (name in versions and one._version != versions[name])
            }
            if save:
                for name, tensor in (*tensors_in(mapped(_as_tensor, result)), *after.items()):
                    save(name, tensor)
            return self._wide.narrowed(site, result) if self._wide else result

    def _save(self, site: Any, turn: int, name: str, tensor: Tensor | None) -> None:
        with suppress(Exception), self._own_calls():
            assert tensor is not None
            step = 1 + tensor.numel() // MOST_ELEMENTS
            values = tensor.detach().to_dense().reshape(-1)[:: step + (step > 1 and step % 2 == 0)]
            facts = (tuple(tensor.shape), self._has_drawn, self._wide and self._wide.dtype)
            with open(self._file, "ab") as file:
                pickle.dump(((*site, turn, name), values.cpu().clone(), *facts), file)


def read(folder: str, name: str) -> Iterator[Any]:
    """Yields the records that the run `name` saved. A crash may have cut the file short."""
    with suppress(OSError, EOFError, pickle.UnpicklingError), open(os.path.join(folder, name), "rb") as file:
        while True:
            yield pickle.load(file)


def _state(model: Any, arguments: Any) -> Iterator[tuple[str, Tensor]]:
    """Yields (name, tensor) for the tensors in the model, its arguments, and its closure and globals."""
    holders = {"": getattr(model, "__self__", model)}
    holders.update((f"arguments[{place}]", one) for place, one in enumerate(arguments))
    with suppress(TypeError, ValueError):
        variables = inspect.getclosurevars(model)
        holders.update({**variables.globals, **variables.nonlocals})
    for name, holder in holders.items():
        if isinstance(holder, torch.nn.Module):
            yield from (*holder.named_parameters(name), *holder.named_buffers(name))
        elif isinstance(holder, Tensor):
            yield name, holder


def _as_tensor(value: Any) -> Any:
    is_number = type(value) is float or (type(value) in (bool, int) and abs(value) < 2**63)
    return torch.tensor(value, dtype=torch.float64 if type(value) is float else None) if is_number else value


def _untraced(hook: Any) -> Any:
    """Wraps a gradient hook so that Dynamo does not trace it during a compiled backward pass."""
    return (
        sys.modules["torch._dynamo"].disable(lambda gradient: hook(gradient))
        if "torch._dynamo" in sys.modules
        else hook
    )


_CASTS = re.compile(r"torch\.Tensor\.(float|half|bfloat16)")
# Operators that are not run in float64. A view must stay a view, or writes through it would be lost.
_VIEWS = re.compile(
    r".*\.(__getitem__|view\w*|reshape\w*|(un)?(squeeze|flatten)|t|transpose|permute|narrow|select|unbind"
    r"|split|chunk|expand\w*|contiguous|diagonal|as_strided|manual_seed|\w*rand\w*)"
)


class Float64:
    """Runs operators in float64 inside `widening_on()`, adding noise of `nudges` rounding errors to results.

    `dtypes` maps (file, line, output name) to that output's dtype in the eager run, for `narrowed`.
    """

    def __init__(self, dtypes: dict[Any, torch.dtype], seed: int, nudges: int) -> None:
        self._nudges, self._is_on, self._generator = nudges, False, torch.Generator()
        self._generator.manual_seed(seed)
        self._dtypes = dtypes
        self.dtype = torch.float64
        """The least precise dtype that has been cast to float64 so far. It sets a rounding error's size."""
        wrap_operators(torch, self._on_operator, leaving=_VIEWS)

    def widening_on(self) -> ContextManager[None]:
        return self._switched(True)

    def widening_off(self) -> ContextManager[None]:
        return self._switched(False)

    def _on_operator(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        if not self._is_on:
            return function(*arguments, **keywords)
        with self.widening_off():
            dtypes = [one.dtype for _, one in tensors_in((arguments, keywords)) if is_below_float64(one)]
            dtypes += [getattr(torch, name) for name in autocasts(torch).values()]
            self.dtype = max([self.dtype, *dtypes], key=lambda one: torch.finfo(one).eps)
            if _CASTS.fullmatch(operator):
                return arguments[0].double()
            result = in_float64(function, arguments, keywords)
            is_new = not is_in_place(operator, function, arguments, keywords)
            return mapped(self._nudged, result) if self._nudges and is_new else result

    def narrowed(self, site: Any, result: Any) -> Any:
        """Returns `result` cast back to the dtypes that it had in the eager run, as later code expects."""
        from torch.utils._pytree import tree_map

        dtypes = {id(one): self._dtypes.get((*site, name), one.dtype) for name, one in tensors_in(result)}
        return tree_map(lambda one: one.to(dtypes[id(one)]) if id(one) in dtypes else one, result)

    def _nudged(self, value: Any) -> Any:
        if not (isinstance(value, Tensor) and value.dtype == torch.float64):
            return value
        return nudge(value, self._nudges * torch.finfo(self.dtype).eps / 2, self._generator)

    @contextmanager
    def _switched(self, on: bool) -> Iterator[None]:
        was_on, self._is_on = self._is_on, on
        try:
            yield
        finally:
            self._is_on = was_on

"""Copies an operator call with its inputs, so that it can be rerun, forward or backward, in any dtype."""

from __future__ import annotations

import ast
import inspect
import keyword
import math
import re
from contextlib import ExitStack, suppress
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch import Tensor

from ..tracing.arguments import Arguments, autocasts, span_of
from ..tracing.raw import dtype_of

WIDER = {"float16": "float64", "bfloat16": "float64", "float32": "float64", "complex64": "complex128"}
NARROW_DTYPE = re.compile(rf"torch\.({'|'.join(WIDER)})\b")
INTEGER = re.compile(r"(?<![\w.:'])(?<!e[-+])\d+(?![\w.])")
_GLOBALS = {"torch": torch, "inf": math.inf, "nan": math.nan}
_TAKEN = {*_GLOBALS, "cast", "compute", "leaf", "result", "upstream", "numpy", "zlib", "base64"}

Convert = Callable[[Tensor], Tensor]


class Call(NamedTuple):
    operator: str
    text: str
    """The call as Python source, in which each tensor is named after its parameter."""
    tensors: dict[str, Tensor]
    in_place: bool
    autocasts: dict[str, str]
    """The dtype for each device on which autocast was enabled."""
    wanted: tuple[str, ...]
    """The names of the input tensors that require a gradient."""
    upstream: dict[str, Tensor]
    """The incoming gradient of each result. It is empty for the forward pass."""

    @property
    def name(self) -> str:
        """The operator's short name, such as `mod` for `torch.Tensor.__mod__`."""
        return self.operator.rpartition(".")[2].strip("_")

    @property
    def inputs(self) -> list[Tensor]:
        return [*self.tensors.values(), *self.upstream.values()]

    def run(self, convert: Convert) -> dict[str, Tensor]:
        """Runs the call with `convert` applied to each input. `convert` must return a new tensor.

        A forward pass returns the results and also the inputs, since an in-place operator changes those. A
        backward pass returns the gradients.
        """
        inputs = {name: convert(tensor) for name, tensor in self.tensors.items()}
        if not self.upstream:
            with torch.no_grad():
                return {**self._results(inputs), **inputs}
        leaves = [inputs[name].requires_grad_() for name in self.wanted]
        with torch.enable_grad():
            if self.in_place:
                inputs = {name: one.clone() if one.requires_grad else one for name, one in inputs.items()}
            results = self._results(inputs)
            upstream = [convert(one).to(results[name].dtype) for name, one in self.upstream.items()]
            outputs = [results[name] for name in self.upstream]
            gradients = torch.autograd.grad(outputs, leaves, upstream, allow_unused=True)
        return {name: one.detach() for name, one in zip(self.wanted, gradients) if one is not None}

    def in_dtype(self, dtype: str = "float64") -> Call:
        """Returns the call with its `dtype=` arguments changed to `dtype`, and autocast off.

        The tensors are unchanged, so pass `run` a function that casts them.
        """
        text = NARROW_DTYPE.sub(lambda found: f"torch.{_widened(found[1], dtype)}", self.text)
        return self._replace(text=text, autocasts={})

    def _results(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        with ExitStack() as stack:
            for device, dtype in self.autocasts.items():
                stack.enter_context(torch.autocast(device, dtype=getattr(torch, dtype)))
            result = eval(self.text, {**_GLOBALS, **inputs})
        return dict(tensors_in(next(iter(inputs.values())) if self.name == "setitem" else result))


def capture(operator: str, function: Any, arguments: Any, keywords: Any, *, in_place: bool) -> Call:
    found = Arguments(torch)
    text = found.call(operator, arguments, keywords)
    names = _parameter_names(text, function)
    tensors = {names.get(f"t{number}", f"t{number}"): one for number, one in enumerate(found.tensors)}
    return Call(
        operator,
        re.sub(r"\bt\d+\b", lambda name: names.get(name[0], name[0]), text),
        {name: copy(tensor) for name, tensor in tensors.items()},
        in_place,
        autocasts(torch),
        tuple(name for name, one in tensors.items() if one.requires_grad and torch.is_grad_enabled()),
        {},
    )


def tensors_in(value: Any, name: str = "result") -> Iterator[tuple[str, Tensor]]:
    """Yields (expression, tensor) for each tensor in `value`, looking into tuples, lists and dicts."""
    if isinstance(value, Tensor):
        yield name, value
    elif isinstance(value, (tuple, list, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(item, f"{name}[{key!r}]")


def is_below_float64(tensor: Tensor) -> bool:
    return dtype_of(tensor) in WIDER


def is_float_or_complex(tensor: Tensor) -> bool:
    return "float" in dtype_of(tensor) or "complex" in dtype_of(tensor)


def copy(tensor: Tensor) -> Tensor:
    """Returns a detached copy with the same strides, on which the choice of kernel can depend."""
    tensor = tensor.detach()
    if tensor.is_sparse or not tensor.numel():
        return tensor.clone()
    span = span_of([tensor])
    return tensor.as_strided((len(span),), (1,), span.start).clone().as_strided(tensor.shape, tensor.stride())


def stored_order(tensor: Tensor) -> list[int]:
    """Returns the tensor's dimensions, from the outermost in memory to the innermost."""
    return sorted(range(tensor.dim()), key=lambda dim: -tensor.stride()[dim])


def widen(tensor: Tensor, dtype: str = "float64") -> Tensor:
    return (
        tensor.to(getattr(torch, _widened(dtype_of(tensor), dtype))) if is_below_float64(tensor) else tensor
    )


def dense(tensor: Tensor) -> Tensor:
    """Returns the tensor as a dense one in float64, or in complex128 if it is complex."""
    wide = widen(tensor) if is_float_or_complex(tensor) else tensor.double()
    return wide if wide.layout is torch.strided else wide.to_dense()


def _widened(narrow: str, dtype: str) -> str:
    return WIDER[narrow] if dtype == "float64" else narrow if "complex" in narrow else dtype


def _parameter_names(text: str, function: Any) -> dict[str, str]:
    node: Any = ast.parse(text, mode="eval").body
    receiver = getattr(node.func, "value", None)
    pairs = [("input", receiver), *zip(_parameters(function, receiver), node.args)]
    pairs += [(one.arg, one.value) for one in node.keywords]
    names: dict[str, str] = {}
    for name, value in pairs:
        is_free = name not in {*_TAKEN, *names.values()} and not keyword.iskeyword(name)
        if isinstance(value, ast.Name) and re.fullmatch(r"t\d+", value.id) and is_free:
            names.setdefault(value.id, name)
    return names


def _parameters(function: Any, receiver: Any) -> list[str]:
    """Returns the function's parameter names. For a built-in, they are parsed from its docstring."""
    is_method = isinstance(receiver, ast.Name) and receiver.id != "torch"
    with suppress(TypeError, ValueError):
        listed = inspect.signature(function).parameters.values()
        if inspect.isfunction(function) and all(one.kind == one.POSITIONAL_OR_KEYWORD for one in listed):
            return [one.name for one in listed][is_method:]
    documented = re.match(r"\s*[\w.]+\(([\w, ]*(?:=\w+[\w, ]*)*)", function.__doc__ or "")
    return re.findall(r"(?:^|, )([A-Za-z]\w*)", documented[1]) if documented else ["input"][is_method:]

"""Turns a recorded operator call into a few lines of Python, to rerun it or to put it in a script."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import mul

import msgspec
import numpy as np

from repro.tracing.logs import Call, Log, Pass, Tensor

_WIDER = {"float16": "float64", "bfloat16": "float64", "float32": "float64", "complex64": "complex128"}
_ON_EVERY_RELEASE = ("torch.set_default_dtype(", "torch.set_num_threads(")
# What torch raises for an unknown attribute, an unknown flag of a backend, and an unknown keyword.
_NO_SUCH_SETTING = "AttributeError, AssertionError, TypeError"
# Operators for which each element of the result, and of the gradients, is a sum of products of inputs.
_SUMS = re.compile(
    r"(?:nan)?(?:sum|mean)|cumsum|trace|(?:v|vec|tensor)?dot|inner|(?:add)?(?:mv|b?mm)|baddbmm|r?matmul"
    r"|(?:bi)?linear|einsum|conv(?:_transpose)?\dd|(?:adaptive_)?avg_pool\dd|(?:index|scatter)_add"
)
# The incoming gradients are unequal fractions. Equal ones would cancel in a softmax or a norm, and whole
# numbers would add up without rounding.
_BACKWARD = """\
outputs = result if isinstance(result, (tuple, list)) else [result]
outputs = [one for one in outputs if torch.is_tensor(one) and one.requires_grad]
weights = [((torch.arange(one.numel()) % 5 + 1).double() * 0.3).view(one.shape).to(one) for one in outputs]
result = outputs and torch.autograd.grad(outputs, [{}], weights, allow_unused=True)"""


@dataclass(frozen=True)
class Program:
    """The code for the forward or backward pass of one call. It leaves the values to compare in `result`."""

    call: Call
    pass_: Pass
    log: Log
    """The recording that holds the call's inputs."""
    sources: tuple[str, ...]
    """For each of `call.buffers`, a Python expression that gives its values as a flat tensor."""
    is_reference: bool = False

    @classmethod
    def of(cls, call: Call, pass_: Pass, log: Log) -> "Program":
        file = str(log.data_file)
        sources = (f"load({file!r}, {one.start}, {one.count}, torch.{one.dtype})" for one in call.buffers)
        return cls(call, pass_, log, tuple(sources))

    @property
    def reference(self) -> "Program":
        """The same call made in the safest way: in float64, on contiguous tensors, with one thread."""
        call = msgspec.structs.replace(self.call, text=with_scalars_rounded(self.call))
        return replace(self, call=call, is_reference=True)

    @property
    def references(self) -> tuple["Program", ...]:
        """The float64 versions of the call: one with its Python scalars rounded, and one with them as given.

        Some kernels round a scalar such as `0.1` to the tensors' dtype and some do not. Both are correct. If
        rounding changes nothing, there is only one version.
        """
        return tuple(dict.fromkeys([self.reference, replace(self, is_reference=True)]))

    @property
    def terms(self) -> "Program | None":
        """For a sum of products like `matmul`, the float64 call on the inputs' absolute values, or None.

        Its result bounds the rounding error that comes from adding the products in a different order.
        """
        dtypes = [buffer.dtype for buffer in self.call.buffers]
        if not _SUMS.fullmatch(self.call.name) or any("complex" in dtype for dtype in dtypes):
            return None
        sources = (
            one + (".double().abs()" if "float" in dtype else "")
            for one, dtype in zip(self.sources, dtypes, strict=True)
        )
        return replace(self.reference, sources=tuple(sources))

    @property
    def settings(self) -> tuple[str, ...]:
        if self.is_reference:
            return ("torch.set_default_dtype(torch.float64)", "torch.set_num_threads(1)")
        # A setting may come from the other build's run, and this build may lack it.
        return tuple(
            line if line.startswith(_ON_EVERY_RELEASE) else f"with suppress({_NO_SUCH_SETTING}): {line}"
            for line in self.call.settings
        )

    def lines(self) -> Iterator[str]:
        call, text = self.call, self.call.text
        for narrow, wide in _WIDER.items() if self.is_reference else ():
            text = text.replace(f"torch.{narrow}", f"torch.{wide}")
        if any("random." in source for source in self.sources):
            yield "random.seed(0)"
        yield from self._inputs()
        wanted = [f"t{number}" for number, tensor in enumerate(call.tensors) if tensor.grad]
        if call.in_place and "t0" in wanted:
            wanted[0] = "leaf"
            yield "leaf, t0 = t0, t0.clone()"
        yield f"result = {text}"
        name, inputs = call.operator.rpartition(".")[2], ", ".join(f"t{n}" for n in range(len(call.tensors)))
        if name == "__setitem__":
            yield "result = t0"
        if self.pass_ == "backward":
            yield from _BACKWARD.format(", ".join(wanted)).splitlines()
        elif call.in_place and name.startswith(("_foreach", "_fused")):
            yield f"result = [{inputs}]"
        elif name in ("batch_norm", "instance_norm"):
            yield f"result = [result, {inputs}]  # It updates its running statistics."

    def _inputs(self) -> Iterator[str]:
        sources, users = list(self.sources), Counter(tensor.buffer for tensor in self.call.tensors)
        for number, buffer in enumerate(self.call.buffers):
            if self.is_reference and buffer.dtype in _WIDER:
                sources[number] += f".to(torch.{_WIDER[buffer.dtype]})"
            if buffer.device != "cpu":
                sources[number] += f".to({buffer.device!r})"
            if users[number] > 1:
                yield f"shared{number} = {sources[number]}"
                sources[number] = f"shared{number}"
        for number, tensor in enumerate(self.call.tensors):
            source = sources[tensor.buffer] + _view(tensor, alone=users[tensor.buffer] == 1)
            source += (".contiguous()" if self.is_reference else "") + (
                ".requires_grad_()" if tensor.grad else ""
            )
            yield f"t{number} = {source}"


def _view(tensor: Tensor, *, alone: bool) -> str:
    packed = tuple(accumulate(tensor.shape[:0:-1], mul, initial=1))[::-1] if tensor.shape else ()
    if alone and (tensor.strides == packed or 0 in tensor.shape):
        return "" if len(tensor.shape) == 1 else f".view({tensor.shape})"
    return f".as_strided({tensor.shape}, {tensor.strides}, {tensor.offset})"


# Matches a string, which is left alone, or a number.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])(\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?![\w.])"""
)
# Operators whose integer arguments are values. Elsewhere an integer is a size, a dimension or an index.
_ARITHMETIC = re.compile(r"[ri]?(?:add|sub|f?mod|remainder|\w*div(?:ide)?)")


def with_scalars_rounded(call: Call) -> str:
    """Returns the call's text, with each number rounded to the dtype of its tensors."""
    dtypes = {buffer.dtype for buffer in call.buffers}
    if not dtypes or dtypes & {"float64", "complex128"}:
        return call.text
    dtype = next((one for one in ("float32", "float16", "bfloat16") if one in dtypes), "float32")
    has_floats = dtype in dtypes

    def rounded(token: re.Match[str]) -> str:
        if not token[1] or (token[1].isdigit() and not (has_floats and _ARITHMETIC.fullmatch(call.name))):
            return token[0]
        value = _rounded(float(token[1]), dtype)
        return token[0] if value == float(token[1]) else repr(value)

    return _TOKEN.sub(rounded, call.text)


def _rounded(value: float, dtype: str) -> float:
    with np.errstate(over="ignore"):
        narrow = np.array(value).astype(np.float16 if dtype == "float16" else np.float32)
    if dtype == "bfloat16":
        bits = int(narrow.view(np.uint32))
        narrow = np.array((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32).view(np.float32)
    return float(narrow)

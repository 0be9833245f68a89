"""Writes a short stand-alone script whose failing `assert` shows that an operator is inaccurate."""

from __future__ import annotations

import base64
import math
import re
import zlib
from contextlib import suppress
from typing import Callable, Iterator

import torch
from torch import Tensor

from ..tracing.arguments import span_of
from ..tracing.raw import bytes_of, dtype_of
from .calls import NARROW_DTYPE, Call, dense, is_below_float64, is_float_or_complex, stored_order
from .errors import MASK, Error, rms
from .judging import Judge

MOST_LINES = 24
MOST_LITERALS = 12
MOST_PACKED_BYTES = 10**6

Spell = Callable[[Tensor], str]
"""A function that writes source code for a contiguous tensor with similar values. The dtype may differ."""


def script_for(judge: Judge, found: Error, threads: int) -> str | None:
    """Returns a script with the most readable inputs that still show the error, or None if none do."""
    call = judge.call._replace(text=judge.text)
    for spell in (_random_like, _random_like_columns, _packed):
        with suppress(Exception):
            inputs = {name: _expression(one, spell) for name, one in call.tensors.items()}
            upstream = {name: _expression(one, spell) for name, one in call.upstream.items()}
            torch.manual_seed(0)
            tensors, gradients = (_evaluated(part) for part in (inputs, upstream))
            again = Judge(call._replace(tensors=tensors, upstream=gradients)).verdict(found.output, range(4))
            if again and again.is_wrong:
                source = _source(call, inputs, upstream, again, threads)
                if source.count("\n") <= MOST_LINES:
                    return source
    return None


def _evaluated(expressions: dict[str, str]) -> dict[str, Tensor]:
    names = {"torch": torch, "base64": base64, "zlib": zlib, "inf": math.inf, "nan": math.nan}
    return {name: eval(expression, names) for name, expression in expressions.items()}


def _source(call: Call, inputs: dict[str, str], upstream: dict[str, str], found: Error, threads: int) -> str:
    def cast(name: str, expression: str, tensors: dict[str, Tensor]) -> str:
        return f"cast({expression})" if is_below_float64(tensors[name]) else expression

    body = ["torch.manual_seed(0)"]
    for name, expression in inputs.items():
        is_wanted = bool(upstream) and name in call.wanted
        body.append(f"{name} = {cast(name, expression, call.tensors)}{'.requires_grad_()' * is_wanted}")
    gradients = [cast(name, expression, call.upstream) for name, expression in upstream.items()]
    body += _computation(call, found.output, gradients)
    subject = ("the gradient of " if upstream else "") + call.name
    lines = [
        "import torch",
        "",
        f"torch.set_num_threads({threads})",
        "",
        "def compute(cast):",
        *(f"    {line}" for line in body),
        "",
        "got, exact = compute(lambda t: t), compute(lambda t: t.double().contiguous())",
        *_measurement(found),
        f'assert error < {_limit(found):.0e}, f"{subject} is off by {{error:.2g}} of its size"',
    ]
    code = re.sub(r"b64decode\('.*?'\)", "", "\n".join(lines))  # Base64 may contain `inf` or `nan`.
    imports = ["import base64, zlib"] if "zlib." in code else []
    imports += ["from math import inf, nan"] if re.search(r"\b(inf|nan)\b", code) else []
    return "\n".join([*imports, *lines, ""])


def _computation(call: Call, output: str, gradients: list[str]) -> Iterator[str]:
    text = NARROW_DTYPE.sub(r"cast(torch.zeros(1, dtype=\g<0>)).dtype", call.text)
    first = next(iter(call.tensors))
    if gradients and call.in_place and first in call.wanted:
        yield f"leaf, {first} = {first}, {first}.clone()"
        output = "leaf" if output == first else output
    contexts = [
        f"torch.autocast({device!r}, dtype=torch.{dtype})" for device, dtype in call.autocasts.items()
    ]
    if contexts:
        yield f"with {', '.join(contexts)}:"
    yield (
        ("    " if contexts else "") + f"result = {text}" + (f" or {first}" if call.name == "setitem" else "")
    )
    if gradients:
        yield f"upstream = [{', '.join(gradients)}]"
        output = f"torch.autograd.grad([{', '.join(call.upstream)}], {output}, upstream)[0]"
    yield f"return {output}.double()"


def _measurement(found: Error) -> Iterator[str]:
    if found.elements == found.total:
        yield "error = ((got - exact).norm() / exact.norm()).item()"
    else:
        yield f"typical = exact[exact.abs() < {MASK:.0f}].pow(2).mean().sqrt()"
        yield "error = ((got - exact).abs() / (exact.abs() + typical)).max().item()"


def _limit(found: Error) -> float:
    """Returns the tolerance for the script's `assert`: between the allowed error and the observed one."""
    return min(math.sqrt(found.error * found.allowed), found.error / 2)


def _expression(tensor: Tensor, spell: Spell) -> str:
    order = stored_order(tensor)
    if tensor.is_contiguous():
        stored, view = tensor, ""
    elif tensor.permute(order).is_contiguous():
        stored, view = tensor.permute(order), f".permute{tuple(map(order.index, range(tensor.dim())))}"
    else:
        span = span_of([tensor])
        stored = tensor.as_strided((len(span),), (1,), span.start)
        view = f".as_strided({tuple(tensor.shape)}, {tensor.stride()})"
    values = _spelt_out(stored) or spell(stored)
    moves = [f".to(torch.{dtype_of(tensor)})"] if dtype_of(tensor) not in ("float32", "int64") else []
    moves += [f".to({str(tensor.device)!r})"] if tensor.device.type != "cpu" else []
    is_sum = not re.fullmatch(r"[\w.]+\(.*\)", values) or re.search(r"\) [+*<] ", values)
    return (f"({values})" if is_sum and (moves or view) else values) + "".join(moves) + view


def _spelt_out(tensor: Tensor) -> str:
    """Returns source code for the tensor's exact values if it is constant or tiny, or else ''."""
    values = dense(tensor).reshape(-1)
    dtype = "" if is_float_or_complex(tensor) else ", dtype=torch.int64"
    if len(values) > 1 and bool((values == values[0]).all()):
        return f"torch.full({tuple(tensor.shape)}, {_literal(values[0], tensor)}{dtype})"
    if len(values) > MOST_LITERALS:
        return ""
    listed = f"torch.tensor([{', '.join(_literal(value, tensor) for value in values)}]{dtype})"
    return listed if tensor.dim() == 1 else f"{listed}.view({tuple(tensor.shape)})"


def _literal(value: Tensor, tensor: Tensor) -> str:
    """Returns the shortest literal that gives `value` in the tensor's dtype."""
    if not is_float_or_complex(tensor):
        return str(int(value))
    shorter = (float(f"{float(value):.{digits}g}") for digits in range(1, 10))
    same = (
        one
        for one in shorter
        if float(torch.tensor(one, dtype=torch.float64).to(tensor.dtype)) == float(value)
    )
    return repr(next(same, float(value)))


def _random_like(tensor: Tensor) -> str:
    values, shape = dense(tensor).reshape(-1), tuple(tensor.shape)
    low, high = float(values.min()), float(values.max())
    if is_float_or_complex(tensor):
        mean, sizes = float(values.mean()), ", ".join(map(str, shape))
        spread = rms(values - mean)
        if low >= 0 and mean < 6 * spread:  # It may be a variance or a probability.
            return f"{low:.3g} + {2 * (mean - low):.3g} * torch.rand({sizes})"
        return (f"{mean:.4g} + " if abs(mean) > spread / 20 else "") + f"{spread:.3g} * torch.randn({sizes})"
    drawn = f"torch.randint({int(low)}, {int(high) + 1}, {shape})"
    commonest = values.cpu()[:: 1 + len(values) // 4099].mode(0)[0].item()
    share = float((values == commonest).double().mean())
    if share < 2 / (high - low + 1):
        return drawn
    return f"{drawn}.masked_fill(torch.rand({shape}) < {share:.2g}, {int(commonest)})"


def _random_like_columns(tensor: Tensor) -> str:
    """Returns source for a random tensor with `tensor`'s column means, or `_random_like` for many columns."""
    if not is_float_or_complex(tensor) or tensor.dim() < 2 or tensor.shape[-1] > MOST_LITERALS:
        return _random_like(tensor)
    columns = dense(tensor).reshape(-1, tensor.shape[-1])
    means = ", ".join(repr(float(f"{mean:.5g}")) for mean in columns.mean(0).tolist())
    return (
        f"torch.tensor([{means}]) + {rms(columns - columns.mean(0)):.3g} * torch.randn{tuple(tensor.shape)}"
    )


def _packed(tensor: Tensor) -> str:
    """Returns source code with the exact values, compressed, for an error that random values do not show."""
    if tensor.numel() > MOST_PACKED_BYTES // 4:
        raise ValueError("too large for a script")
    plain, code = (tensor.float(), "f") if is_float_or_complex(tensor) else (tensor.long(), "q")
    data = base64.b64encode(zlib.compress(bytes_of(plain))).decode()
    values = f"memoryview(zlib.decompress(base64.b64decode('{data}'))).cast('{code}').tolist()"
    return f"torch.tensor({values}).view({tuple(tensor.shape)})"

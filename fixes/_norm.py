"""Norms whose error does not grow with the length.

torch adds every term to one float32 sum, which drifts. But a vector's norm is the norm of its blocks' norms,
so here torch computes the norms of short blocks, and those are combined in float64.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from . import _stock, _usage

_BLOCK = 1024
_WIDER = {
    getattr(torch, name): getattr(torch, wider)
    for names, wider in ((("float16", "bfloat16", "float32"), "float64"), (("complex64",), "complex128"))
    for name in names
    if hasattr(torch, name)
}

# patched() replaces the public names, so torch's own are kept here.
_norm: Any = torch.norm
_linalg: Any = getattr(getattr(torch._C, "_linalg", None), "__dict__", {})
_vector_norm: Any = _linalg.get("linalg_vector_norm", _stock.functions.norm)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`torch.norm`. At any length, its error is about that of torch's own norm of 1,024 elements."""
    stock = partial(_norm, p=p, dim=dim, keepdim=keepdim, **_stock.given(dtype=dtype))
    return _corrected("norm", stock, input, 2 if p in ("fro", None) else p, dim, out, dtype)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`torch.linalg.vector_norm`. At any length, its error is about that of torch's own on 1,024 elements."""
    stock = partial(_of_linalg("vector_norm"), ord=ord, dim=dim, keepdim=keepdim, **_stock.given(dtype=dtype))
    return _corrected("vector_norm", stock, x, ord, dim, out, dtype)


def linalg_norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`torch.linalg.norm`, with vector and Frobenius norms accurate for any length. Others are unchanged."""
    stock = partial(_of_linalg("norm"), ord=ord, dim=dim, keepdim=keepdim, **_stock.given(dtype=dtype))
    is_vector = isinstance(input, Tensor) and len(_dims(input, dim)) == 1
    p = 2 if ord in ("fro", None) else ord if is_vector else None
    return _corrected("linalg_norm", stock, input, p, dim, out, dtype)


def _of_linalg(name: str) -> Any:
    return _linalg.get(f"linalg_{name}") or getattr(torch.linalg, name)


def _corrected(
    name: str, stock: Callable[..., Tensor], input: Tensor, p: Any, dim: Any, out: Tensor | None, dtype: Any
) -> Tensor:
    """Returns an accurate norm if many elements are reduced, and otherwise calls torch's own norm, `stock`.

    `p` is the order of the vector norm, or None for another kind of norm, such as a matrix's spectral norm.
    """
    dims = _dims(input, dim) if _is_ours(input, p, dtype) else ()
    if _length(input, dims) <= _BLOCK:
        return stock(input, **_stock.given(out=out))
    _usage.note(name)
    # Call torch's norm on one element, to raise its errors and to learn the dtype and the kept dimensions.
    corner = input[(slice(1),) * input.dim()]
    model = stock(corner, **_stock.given(out=None if out is None else out.new_empty(0)))
    keeps = model.dim() == input.dim()
    shape = [
        1 if axis in dims else size for axis, size in enumerate(input.shape) if keeps or axis not in dims
    ]

    values = input if dtype is None else input.to(dtype)
    is_followed = _stock.is_transformed() or _stock.is_forward_mode()
    if is_followed or (_stock.needs_grad(values) and (p <= 1 or not values.dtype.is_floating_point)):
        # Leave these gradients to torch, which has its own conventions at zero and for complex numbers.
        wide = _as_rows(values.to(_WIDER[values.dtype]), dims)
        exact = _vector_norm(wide.reshape(*wide.shape[: input.dim() - len(dims)], -1), p, -1)
    elif _stock.needs_grad(values):
        exact = _Differentiable.apply(values, p, dims)  # type: ignore[no-untyped-call]
    else:
        exact = _by_blocks(values, p, dims)
    result: Tensor = exact.to(model.dtype).reshape(shape)
    return result if out is None else out.resize_(shape).copy_(result)


def _is_ours(input: Tensor, p: object, dtype: torch.dtype | None) -> bool:
    return (
        not _stock.is_compiling()
        and _stock.is_dense(input)
        and input.numel() > _BLOCK
        and (dtype or input.dtype) in _WIDER
        and isinstance(p, (int, float))
        and abs(p) < inf
        and not any(getattr(input, "names", ()))
    )


def _dims(input: Tensor, dim: Any) -> tuple[int, ...]:
    """Returns the dimensions to reduce, or () if `dim` is invalid, so that torch raises its own error."""
    count = input.dim()
    dims = range(count) if dim is None else dim if isinstance(dim, (tuple, list)) else [dim]
    is_valid = all(isinstance(axis, int) and -count <= axis < count for axis in dims)
    return tuple(axis % count for axis in dims or range(count)) if is_valid else ()


def _length(input: Tensor, dims: Sequence[int]) -> int:
    length = 1
    for axis in dims:
        length *= input.shape[axis]
    return length


def _as_rows(values: Tensor, dims: Sequence[int]) -> Tensor:
    """Returns a view with the reduced dimensions last, merged into one if their strides allow."""
    kept = [axis for axis in range(values.dim()) if axis not in dims]
    moved = values.permute(*kept, *sorted(dims, key=values.stride, reverse=True))
    with suppress(RuntimeError):
        return moved.view(*moved.shape[: len(kept)], -1)
    return moved


def _by_blocks(values: Tensor, p: float, dims: Sequence[int]) -> Tensor:
    """Returns the norm over `dims` in float64, computed from the norms of short blocks."""
    rows, kept = _as_rows(values, dims), values.dim() - len(dims)
    if rows.element_size() < 4 and _stock.RELEASE < (2, 1):
        rows = rows.float()  # These releases may add in half precision.
    axis = max(range(kept, rows.dim()), key=rows.size)
    block = min(_BLOCK, rows.size(axis))
    parts = [_vector_norm(rows.unfold(axis, block, block), p, -1)]
    rest = rows.size(axis) % block
    if rest:
        parts.append(_vector_norm(rows.narrow(axis, rows.size(axis) - rest, rest), p, axis, True))
    norms = torch.cat(parts, axis).double().reshape(*rows.shape[:kept], -1)
    # The norm of order 0 is a count.
    return norms.sum(-1) if p == 0 else _vector_norm(norms, p, -1)


class _Differentiable(torch.autograd.Function):
    """The norm for p > 1, computed from the norms of short blocks, with a hand-written gradient.

    Autograd through the blocks' norms would lose the second derivative at a block of zeros.
    """

    @staticmethod
    def forward(context: Any, values: Tensor, p: float, dims: Sequence[int]) -> Tensor:
        shape = [1 if axis in dims else size for axis, size in enumerate(values.shape)]
        result = _by_blocks(values, p, dims).reshape(shape).to(values.dtype, copy=True)
        context.p = p
        context.save_for_backward(values, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        values, result = context.saved_tensors
        shares = values / result.masked_fill(result == 0, inf)
        if context.p > 2:
            shares = shares * shares.abs().pow(context.p - 2)
        elif context.p < 2:
            shares = shares.sign() * shares.abs().pow(context.p - 1)
        return gradient * shares, None, None

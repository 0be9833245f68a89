"""The sum of two sparse COO tensors, by a merge that reads values through their strides."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .. import _stock
from .._paths import kernels


def sparse_add(input: Tensor, other: Tensor, *, alpha: complex = 1, out: Tensor | None = None) -> Tensor:
    """`torch.add`. The sum of two sparse COO tensors is right for any strides, and is coalesced."""
    if not is_ours(input, other, out) or (out is not None and _stock.needs_grad(input, other, out)):
        stock: Tensor = _stock.functions.add(input, other, alpha=alpha, **_stock.given(out=out))
        return stock
    total = add(input, other, alpha)
    return total if out is None else store(total, out)


def is_ours(input: Any, other: Any, out: Tensor | None) -> bool:
    return (
        _stock.is_sparse(input)
        and _stock.is_sparse(other)
        and (input.shape, input.sparse_dim(), input.device) == (other.shape, other.sparse_dim(), other.device)
        and (out is None or (_stock.is_sparse(out) and out.device == input.device))
    )


def add(input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    if _stock.needs_grad(input, other):
        total: Tensor = _Add.apply(input, other, alpha)  # type: ignore[no-untyped-call]
        return total
    return _merge(input, other, alpha)


def store(total: Tensor, out: Tensor) -> Tensor:
    return out.copy_(total)


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, other: Tensor, alpha: Any) -> Tensor:
        ctx.alpha = alpha
        return _merge(input, other, alpha)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        return grad, grad if ctx.alpha == 1 else grad * ctx.alpha.conjugate(), None


def _merge(input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    left, right = input._values(), other._values()
    # Adding no rows has the release promote the dtypes and judge alpha.
    dtype = _stock.functions.add(left.new_empty(0), right.new_empty(0), alpha=alpha).dtype
    indices, values = kernels(__name__, left).merge(
        input._indices(), left.to(dtype), other._indices(), right.to(dtype), input.shape, alpha
    )
    return torch.sparse_coo_tensor(indices, values, input.shape)._coalesced_(True)

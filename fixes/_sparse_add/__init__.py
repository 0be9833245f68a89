"""Adds two sparse COO tensors correctly, even if their values are not contiguous."""

from __future__ import annotations

from functools import reduce
from operator import mul
from typing import Any, Callable, Iterable

import torch
from torch import Tensor

from .. import _stock
from .._paths import kernels, say_once
from .portable import Entries

_UNCHECKED: dict[str, Any] = (
    {"check_invariants": False} if hasattr(torch.sparse, "check_sparse_tensor_invariants") else {}
)
_TAKES_COALESCED = _stock.RELEASE >= (2, 1)


def sparse_add(input: Tensor, other: Tensor, *, alpha: complex = 1, out: Tensor | None = None) -> Tensor:
    """`torch.add`. The sum of two sparse COO tensors is right for any strides, and is coalesced."""

    def stock() -> Any:
        return _stock.functions.add(input, other, alpha=alpha, **_stock.given(out=out))

    return _stock.uncompiled(corrected)(stock, input, other, alpha, out)


def corrected(
    stock: Callable[[], Tensor],
    input: Any,
    other: Any,
    alpha: Any,
    out: Tensor | None,
    in_place: bool = False,
) -> Tensor:
    """Returns input + alpha * other, in `out` if given.

    For a call that the fix does not handle, it returns `stock()`, which runs torch's own operator.
    """
    if not _is_ours(input, other, out):
        return stock()
    if not _stock.can_branch():
        say_once(__name__, "a sparse sum cannot be fixed under vmap or a tracer, so stock's is used there.")
        return stock()
    needs_grad = _stock.needs_grad(input, other, out)
    if needs_grad and out is not None and not in_place:
        return stock()  # torch raises its own error for `out=` with gradients.

    dtype = _dtype_of_sum(input, other, alpha, out)
    alpha = alpha.item() if hasattr(alpha, "item") else alpha

    total: Tensor = (_Add.apply if needs_grad else _add)(input, other, alpha, dtype)
    return total if out is None else out.copy_(total)


def _is_ours(input: Any, other: Any, out: Tensor | None) -> bool:
    if not (_stock.is_sparse(input) and _stock.is_sparse(other)):
        return False
    shape, dims, device = tuple(input.shape), input.sparse_dim(), input.device
    return (
        (shape, dims, device) == (other.shape, other.sparse_dim(), other.device)
        and _product(shape[:dims]) < 2**63
        and (out is None or (_stock.is_sparse(out) and out.device == device))
    )


def _dtype_of_sum(input: Tensor, other: Tensor, alpha: Any, out: Tensor | None) -> torch.dtype:
    dtype = input.dtype
    is_usual = dtype in _stock.KERNEL_DTYPES and type(alpha) in (int, float) and abs(alpha) <= 2**53
    if is_usual and other.dtype is dtype and (out is None or out.dtype is dtype):
        return dtype
    # Adding empty tensors makes torch promote the dtypes, and validate alpha and the dtype of `out`.
    nothing = [tensor._values().new_empty(0) for tensor in (input, other)]
    promoted: torch.dtype = _stock.functions.add(*nothing, alpha=alpha).dtype
    if out is not None and out.dtype != promoted:
        _stock.functions.add(*nothing, out=out._values().new_empty(0))
    return promoted


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, other: Tensor, alpha: complex, dtype: torch.dtype) -> Tensor:
        ctx.alpha = alpha
        ctx.is_real = [not _is_complex(tensor) for tensor in (input, other)]
        return _add(input, other, alpha, dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = (grad, grad if ctx.alpha == 1 else grad * ctx.alpha.conjugate())
        matched = (
            each.real if real and _is_complex(each) else each for each, real in zip(grads, ctx.is_real)
        )
        return (*matched, None, None)


def _is_complex(tensor: Tensor) -> bool:
    return getattr(tensor.dtype, "is_complex", False)


def _add(input: Tensor, other: Tensor, alpha: complex, dtype: torch.dtype) -> Tensor:
    shape, dims = tuple(input.shape), input.sparse_dim()
    sizes, row_shape = shape[:dims], shape[dims:]
    left, right = _entries(input, dtype, row_shape), _entries(other, dtype, row_shape)
    if input._nnz() or other._nnz():
        path = kernels(__name__, left.values, has_kernel=dtype in _stock.KERNEL_DTYPES)
        indices, values = path.merge(left, right, sizes, alpha)
    else:
        indices, values = left.indices.clone(), left.values.clone()
    if len(row_shape) != 1:
        values = values.view(values.size(0), *row_shape)
    device = values.device
    if _TAKES_COALESCED:
        return torch.sparse_coo_tensor(indices, values, shape, device=device, is_coalesced=True, **_UNCHECKED)
    return torch.sparse_coo_tensor(indices, values, shape, device=device, **_UNCHECKED)._coalesced_(True)


def _entries(tensor: Tensor, dtype: torch.dtype, row_shape: tuple[int, ...]) -> Entries:
    # Conversions are skipped unless needed, since even one that does nothing takes a microsecond.
    values = tensor._values()
    if values.requires_grad or values.dtype is not dtype:
        values = values.detach().to(dtype)
    values = _stock.resolved(values)
    if len(row_shape) != 1:
        values = values.reshape(values.size(0), _product(row_shape))
    return Entries(tensor._indices(), values)


def _product(sizes: Iterable[int]) -> int:
    return reduce(mul, sizes, 1)

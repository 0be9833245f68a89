"""remainder and fmod with NumPy's values. Dtypes, shapes, errors and gradients are the running release's."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from .. import _stock
from .._direct import kernels_for
from .._paths import kernels
from . import portable

# From this release, stock's result is laid out like a clone of the dividend.
_FOLLOWS_STRIDES = _stock.RELEASE >= (1, 10)


def remainder(input: Tensor | float, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    """`torch.remainder`, exact for any quotient. The result has the divisor's sign, even when it is zero."""
    return _call("remainder", input, other, out)


def fmod(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    """`torch.fmod`, exact for any quotient. The result has the dividend's sign."""
    return _call("fmod", input, other, out)


def _call(name: str, input: Any, other: Any, out: Tensor | None) -> Tensor:
    function = getattr(_stock.functions, name)

    def stock() -> Any:
        return function(input, other, **_stock.given(out=out))

    return corrected(stock, input, other, out, floored=name == "remainder")


def corrected(
    stock: Callable[[], Tensor], dividend: Any, divisor: Any, out: Tensor | None, *, floored: bool
) -> Tensor:
    """Returns what `stock()` gives, with exact values. `out` is the tensor that it writes to, if any."""
    path = kernels_for(__name__, dividend) if out is None else None
    if path and _is_usual(divisor, dividend) and not _stock.needs_grad(dividend, divisor):
        return path.modulo(dividend, divisor, floored)  # type: ignore[no-any-return]
    if not _is_ours(dividend, divisor, out):
        return stock()
    if _keeps_the_dividends_form(dividend, divisor):
        contiguous = dividend.is_contiguous()
        if contiguous and not _stock.needs_grad(dividend, out) and _can_take(out, dividend, divisor):
            exact = _exact(dividend, divisor, floored)
            return exact if out is None else out.copy_(exact)
        if out is None and (contiguous or (_FOLLOWS_STRIDES and not isinstance(divisor, Tensor))):
            stock = dividend.clone  # It has the same strides and gradient, and costs less.

    # Stock decides the dtype, shape, strides, errors and gradients. No gradient depends on its result's
    # values, so they can be overwritten.
    operands = [_snapshot(operand, overwritten=out is not None) for operand in (dividend, divisor)]
    result = stock()
    if not isinstance(result, Tensor) or result.dtype not in _stock.FLOATS:
        return result
    promotes = out is not None and hasattr(torch, "result_type")
    dtype = torch.result_type(*operands) if promotes else result.dtype
    dividend, divisor = (_as_tensor(operand, dtype, result.device) for operand in operands)
    _overwrite(result.detach(), dividend, divisor, dtype, floored)
    return result


def _is_usual(divisor: Any, dividend: Tensor) -> bool:
    if type(divisor) in (int, float):
        return bool(abs(divisor) <= 2**53)
    return bool(kernels_for(__name__, divisor)) and (divisor.dtype, divisor.shape) == (
        dividend.dtype,
        dividend.shape,
    )


def _exact(dividend: Tensor, divisor: Tensor | float, floored: bool) -> Tensor:
    if _stock.is_compiling():
        return portable.modulo(dividend, divisor, floored)
    if isinstance(divisor, Tensor):
        divisor = _stock.resolved(divisor)
    result: Tensor = kernels(__name__, dividend).modulo(_stock.resolved(dividend), divisor, floored)
    return result


def _overwrite(result: Tensor, dividend: Tensor, divisor: Tensor, dtype: torch.dtype, floored: bool) -> None:
    if dtype not in _stock.KERNEL_DTYPES:
        dividend, divisor = dividend.float(), divisor.float()
    dividend = dividend.expand_as(result)
    if not result.is_contiguous() and not _stock.is_transformed():
        # Working in the result's memory order spares two transpositions.
        order = sorted(range(result.dim()), key=result.stride, reverse=True)
        divisor = divisor if divisor.dim() == 0 else divisor.expand_as(result).permute(order)
        dividend, result = dividend.permute(order), result.permute(order)
    result.copy_(_exact(dividend, divisor, floored).to(dtype))


def _is_ours(dividend: Any, divisor: Any, out: Tensor | None) -> bool:
    has_float = False
    for operand in (dividend, divisor):
        if _stock.is_dense(operand):
            has_float = has_float or operand.dtype in _stock.FLOATS
        elif _is_number(operand):
            has_float = has_float or not hasattr(operand, "__index__")
        else:
            return False
    return has_float and (out is None or _stock.is_dense(out))


def _is_number(value: Any) -> bool:
    # NumPy's scalars are known by their shape, as this package does not import NumPy.
    return isinstance(value, (int, float)) or (
        type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    )


def _keeps_the_dividends_form(dividend: Any, divisor: Any) -> bool:
    """Whether every release, without an error, gives the dividend's dtype, shape and gradient."""
    if type(dividend) is not Tensor or dividend.dtype not in _stock.KERNEL_DTYPES or _stock.is_transformed():
        return False
    if isinstance(divisor, Tensor):
        return (
            _is_like(divisor, dividend)
            and _broadcasts_to(divisor, dividend)
            and not _stock.needs_grad(divisor)
        )
    return type(divisor) in (int, float) and abs(divisor) <= 2**53


def _can_take(out: Tensor | None, dividend: Tensor, divisor: object) -> bool:
    return out is None or (
        _is_like(out, dividend)
        and out.shape == dividend.shape
        and out.is_contiguous()
        and not any(_partly_overlaps(out, operand) for operand in (dividend, divisor))
    )


def _is_like(tensor: Tensor, model: Tensor) -> bool:
    return type(tensor) is Tensor and tensor.dtype == model.dtype and tensor.device == model.device


def _broadcasts_to(tensor: Tensor, model: Tensor) -> bool:
    pairs = zip(reversed(tensor.shape), reversed(model.shape))
    return tensor.dim() <= model.dim() and all(size in (1, wanted) for size, wanted in pairs)


def _partly_overlaps(out: Tensor, operand: object) -> bool:
    return (
        isinstance(operand, Tensor) and operand is not out and _storage_start(operand) == _storage_start(out)
    )


def _storage_start(tensor: Tensor) -> int:
    return tensor.data_ptr() - int(tensor.storage_offset()) * tensor.element_size()


def _snapshot(operand: Any, *, overwritten: bool) -> Any:
    if isinstance(operand, Tensor):
        return operand.detach().clone() if overwritten else operand.detach()
    return operand if isinstance(operand, (int, float)) else operand.item()


def _as_tensor(operand: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    if not isinstance(operand, Tensor):
        is_int64 = isinstance(operand, int) and operand < 2**63
        operand = torch.tensor(operand, dtype=torch.int64 if is_int64 else torch.float64, device=device)
    converted: Tensor = operand.to(device, dtype)
    return converted

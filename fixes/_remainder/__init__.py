"""remainder and fmod that give NumPy's values, with torch's own dtypes, shapes, errors and gradients."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from .. import _stock
from .._direct import kernels_for
from .._paths import kernels
from . import portable

# From torch 1.10, the result of torch's own operator has the strides of a clone of the dividend.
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
    """Returns the result of `stock()`, the call to torch's own operator, but with exact values.

    `out` is the tensor that the call writes to, if any. `floored` means remainder rather than fmod.
    """
    path = kernels_for(__name__, dividend) if out is None else None
    if path and _is_usual(divisor, dividend) and not _stock.needs_grad(dividend, divisor):
        return path.modulo(dividend, divisor, floored)  # type: ignore[no-any-return]
    if not _is_ours(dividend, divisor, out):
        return stock()
    if _result_is_like_dividend(dividend, divisor):
        contiguous = dividend.is_contiguous()
        if contiguous and not _stock.needs_grad(dividend, out) and _can_copy_into(out, dividend, divisor):
            exact = _exact(dividend, divisor, floored)
            return exact if out is None else out.copy_(exact)
        if out is None and (contiguous or (_FOLLOWS_STRIDES and not isinstance(divisor, Tensor))):
            stock = dividend.clone  # Cheaper than torch's operator, with the same strides and gradient.

    # Run torch's own operator for its dtype, shape, strides, errors and gradients, then overwrite the values.
    # That is safe, as no gradient depends on them.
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


def _result_is_like_dividend(dividend: Any, divisor: Any) -> bool:
    """Whether the result is sure to have the dividend's dtype and shape, with a gradient of 1 for it.

    If so, every torch release also accepts the call, so torch's slower operator can be skipped.
    """
    if type(dividend) is not Tensor or dividend.dtype not in _stock.KERNEL_DTYPES or _stock.is_transformed():
        return False
    if isinstance(divisor, Tensor):
        return (
            _is_like(divisor, dividend)
            and _broadcasts_to(divisor, dividend)
            and not _stock.needs_grad(divisor)
        )
    return type(divisor) in (int, float) and abs(divisor) <= 2**53


def _can_copy_into(out: Tensor | None, dividend: Tensor, divisor: object) -> bool:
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

"""Operators whose half-precision sums stop growing or overflow. Each is computed in float32 instead.

Each fix takes torch's own operator as `stock`, and returns None for a call that needs no fixing.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from . import _stock, _usage
from ._blocks import FEW_TERMS, Operator, in_blocks, widened

_MOST_CLASSES = 65_504
"""The largest float16. Each class adds at most 1 to softmax's sum, so only more classes can overflow it."""
_NONE, _MEAN, _SUM = range(3)


def layer_norm(
    stock: Operator,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor | None:
    def call(input: Tensor, weight: Any, bias: Any) -> Tensor:
        return stock(input, normalized_shape, weight, bias, eps, cudnn_enable)

    # torch sums the parameters' gradients in their own dtype, so float32 parameters need no fix.
    halves = [one for one in (weight, bias) if one is not None and one.dtype in _stock.HALVES]
    if not (_stock.needs_grad(*halves) and input.numel() > FEW_TERMS * halves[0].numel() > 0):
        return None
    shape = halves[0].shape
    if input.shape[-len(shape) :] != shape:
        return None
    rows = input.reshape(-1, *shape)
    if _stock.model(input, lambda: call(rows[:1], weight, bias)) is None:
        return None
    _usage.note("layer_norm")
    return in_blocks(call, rows, weight, bias, keep_result=True).view(input.shape)


def adaptive_avg_pool3d(stock: Operator, input: Tensor, output_size: Any) -> Tensor | None:
    if not (input.dtype in _stock.HALVES and input.dim() in (4, 5) and input.numel()):
        return None
    model = _stock.model(input, lambda: stock(input.new_empty((0, 1, *input.shape[-3:])), output_size))
    if model is None or input.shape[-3:].numel() <= FEW_TERMS * model.shape[-3:].numel():
        return None
    _usage.note("adaptive_avg_pool3d")
    volumes = input.reshape(-1, *input.shape[-3:])
    return in_blocks(lambda part: stock(part, output_size), volumes).view(input.shape[:-3] + model.shape[-3:])


def log_softmax(stock: Operator, input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor | None:
    # Only the last dimension needs the fix. Along any other, torch already adds in float32.
    if dtype is not None or _overflowing_dims(input, dim) != [input.dim() - 1]:
        return None
    rows = input.reshape(-1, input.shape[-1])
    if _stock.model(input, lambda: stock(rows[:1, :1], 1)) is None:
        return None
    _usage.note("log_softmax")
    return in_blocks(lambda part: stock(part, 1), rows).view(input.shape)


def logsumexp(stock: Operator, input: Tensor, dim: Any, keepdim: bool = False) -> Tensor | None:
    dims = _overflowing_dims(input, dim)
    corner = (slice(1),) * input.dim()
    if not dims or _stock.model(input, lambda: stock(input[corner], dim)) is None:
        return None
    _usage.note("logsumexp")
    kept = [axis for axis in range(input.dim()) if axis not in dims]
    rows = input.permute(*kept, *dims).reshape(-1, _length(input, dims))
    shape = [1 if axis in dims else size for axis, size in enumerate(input.shape) if keepdim or axis in kept]
    return in_blocks(lambda part: stock(part, 1), rows).view(shape)


def nll_loss(
    stock: Operator,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
) -> Tensor | None:
    if input.dtype not in _stock.HALVES or reduction == _NONE or target.numel() <= FEW_TERMS:
        return None
    _usage.note("nll_loss")
    return _reduced(
        stock(input, target, weight, _NONE, ignore_index), target, weight, reduction, ignore_index
    )


def cross_entropy(
    stock: Operator,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    *smoothing: float,
) -> Tensor | None:
    def call(input: Tensor, target: Tensor, weight: Any) -> Tensor:
        return stock(input, target, weight, _NONE, ignore_index, *smoothing)

    has_many_classes = bool(_overflowing_dims(input, min(1, input.dim() - 1)))
    has_many_rows = reduction != _NONE and target.numel() > FEW_TERMS
    if input.dtype not in _stock.HALVES or not (has_many_classes or has_many_rows) or _is_widened(input):
        return None
    _usage.note("cross_entropy")
    is_usual = input.dim() == 2 and not target.is_floating_point() and not any(smoothing)
    logs = log_softmax(torch.log_softmax, input, 1) if is_usual else None
    if logs is not None:
        losses = torch.nn.functional.nll_loss(
            logs, target, weight, ignore_index=ignore_index, reduction="none"
        )
    elif has_many_classes and target.is_floating_point() and target.dtype != input.dtype:
        losses = call(input.to(torch.promote_types(input.dtype, target.dtype)), target, weight)
    else:
        losses = widened(call, input, target, weight) if has_many_classes else call(input, target, weight)
    return _reduced(losses, target, weight, reduction, ignore_index)


def _reduced(losses: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int) -> Tensor:
    if reduction == _NONE:
        return losses
    total = losses.sum(dtype=torch.float32)
    if reduction == _SUM:
        return total.to(losses.dtype)
    if target.is_floating_point():
        count: Any = losses.numel()
    else:
        classes = target.long()  # In uint8, -100 would equal 156.
        counted = classes != ignored
        count = counted.sum() if weight is None else weight.float()[classes[counted]].sum()
    return torch.div(total, count).to(losses.dtype)


def _is_widened(input: Tensor) -> bool:
    """Whether autocast makes torch compute the loss in float32 anyway, so that no fix is needed."""
    zero = input.new_zeros(1, 1)
    return _stock.model(input, lambda: torch.nn.functional.nll_loss(zero, zero[0].long())) is None


def _overflowing_dims(input: Tensor, dim: Any) -> list[int]:
    """Returns `dim` as a list if a float16 sum along it is long enough to overflow.

    Returns [] otherwise, and for an invalid `dim`.
    """
    dims = dim if isinstance(dim, (tuple, list)) else [dim]
    count = input.dim()
    if input.dtype != torch.float16 or not all(
        isinstance(one, int) and -count <= one < count for one in dims
    ):
        return []
    found = [one % count for one in dims]
    return found if input.numel() and _length(input, found) > _MOST_CLASSES else []


def _length(input: Tensor, dims: Sequence[int]) -> int:
    return torch.Size([input.shape[axis] for axis in dims]).numel()

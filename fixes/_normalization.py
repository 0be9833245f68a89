"""Accurate batch_norm and group_norm for channels-last inputs, including those of shape (N, C).

torch adds all of a channel's values to one float32 sum, which drifts. Here short blocks are summed, after
subtracting the channel's mean so that nothing cancels, and the blocks' sums are added in float64. Each fix
returns None for a call that it leaves to torch's own `stock`.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor

from . import _stock, _usage
from ._blocks import Operator, blocks, differentiable, is_plain, widened

_SHORT = 1024
"""torch's own batch_norm is accurate for up to this many values in a channel."""
_JOINED_ROW_WIDTH = 64
"""With few channels, rows are joined into one of up to this many values, to fill torch's SIMD loops."""


def batch_norm(
    stock: Operator,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor | None:
    def call(input: Tensor, weight: Any, bias: Any, mean: Any = None, variance: Any = None) -> Tensor:
        return stock(input, weight, bias, mean, variance, training, momentum, eps, cudnn_enabled)

    if not (training and _has_channels_last(input) and input.numel() > _SHORT * input.shape[1]):
        return None
    running = [None if one is None else one.clone() for one in (running_mean, running_var)]
    model = _stock.model(input, lambda: call(_corner(input), weight, bias, *running))
    if model is None:
        return None
    _usage.note("batch_norm")
    if not is_plain():
        return widened(call, input, weight, bias, running_mean, running_var)
    norm = _Norm(input, 1, input.shape[1], eps)
    if running_mean is not None and running_var is not None:
        # Written through .data, since torch does not bump their version counters either.
        unbiased = norm.variance * norm.count / (norm.count - 1)
        for old, new in ((running_mean.data, norm.mean), (running_var.data, unbiased)):
            old.copy_((1 - momentum) * old.double() + momentum * new[0])
    return norm.applied(call, model, input, weight, bias)


def group_norm(
    stock: Operator,
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor | None:
    def call(input: Tensor, weight: Any, bias: Any) -> Tensor:
        return stock(input, num_groups, weight, bias, eps, cudnn_enabled)

    if not _has_channels_last(input) or input.is_contiguous():
        return None
    model = _stock.model(input, lambda: call(_corner(input), weight, bias))
    if model is None:
        return None
    _usage.note("group_norm")
    if not is_plain():
        return widened(call, input, weight, bias)
    return _Norm(input, len(input), num_groups, eps).applied(call, model, input, weight, bias)


def _has_channels_last(input: Tensor) -> bool:
    is_narrow = input.dtype == torch.float32 or input.dtype in _stock.HALVES
    return is_narrow and input.dim() > 1 and input.numel() > 0 and _channels_last(input).is_contiguous()


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, *range(2, tensor.dim()), 1)


def _corner(input: Tensor) -> Tensor:
    return input[(slice(2), slice(None), *[slice(2)] * (input.dim() - 2))].clone()


class _Norm:
    """Computes an input's mean and variance accurately, and normalizes by them, forward and backward.

    Every statistic has the shape (samples, channels). For batch_norm, the whole batch counts as one sample.
    """

    def __init__(self, input: Tensor, samples: int, groups: int, eps: float) -> None:
        self._samples, self._channels, self._groups = samples, input.shape[1], groups
        self.count = input.numel() // (samples * self._channels)
        rows = self._rows(input.detach())
        (total,) = self._sums(lambda values: [values], [rows], [])
        self._centre = (total / self.count).float()
        first, second = (
            one / self.count for one in self._sums(_deviations_and_squares, [rows], [self._centre])
        )
        own_mean = self._centre.double() + first
        self.mean = self._group_mean(own_mean)
        self.variance = self._group_mean(second - first * first + (own_mean - self.mean) ** 2).clamp(min=0)
        self._scale = (self.variance + eps).rsqrt()

    def applied(self, stock: Operator, model: Tensor, input: Tensor, weight: Any, bias: Any) -> Tensor:
        result = differentiable(stock, self._forward, self._backward, input, weight, bias, unread=2)
        return result.contiguous() if model.is_contiguous() else result

    def _forward(self, input: Tensor, weight: Any, bias: Any) -> Tensor:
        slope = self._scale if weight is None else self._scale * weight.double()
        offset = (0 if bias is None else bias.double()) - self.mean * slope
        return self._filled(input, _affine, [self._rows(input)], [slope, offset])

    def _backward(self, gradient: Tensor, wanted: Sequence[bool], input: Tensor, weight: Any, _: Any) -> Any:
        both, shift = [self._rows(gradient), self._rows(input)], self._centre.double() - self.mean
        of_bias, products = self._sums(_products, both, [self._centre])
        of_weight = (products + shift * of_bias) * self._scale
        of_input = None
        if wanted[0]:
            gain = torch.ones_like(shift) if weight is None else weight.double().expand_as(shift)
            slope = -self._group_mean(gain * of_weight) * self._scale**2 / self.count
            offset = slope * shift - self._group_mean(gain * of_bias) * self._scale / self.count
            of_input = self._filled(
                input, _input_gradient, both, [self._centre, gain * self._scale, slope, offset]
            )
        return of_input, of_weight.sum(0), of_bias.sum(0)

    def _group_mean(self, values: Tensor) -> Tensor:
        grouped = values.reshape(self._samples, self._groups, -1)
        return grouped.mean(2, keepdim=True).expand_as(grouped).reshape(values.shape)

    def _rows(self, tensor: Tensor) -> Tensor:
        return _channels_last(tensor).reshape(self._samples, self.count, self._channels)

    def _sums(self, terms: Callable[..., Any], tensors: Sequence[Tensor], figures: Sequence[Tensor]) -> Any:
        totals = tensors[0].new_zeros((2, self._samples, self._channels), dtype=torch.float64)
        for (samples, _), arguments in self._parts(tensors, figures):
            sums = torch.stack([term.sum(1) for term in terms(*arguments)]).double()
            totals[: len(sums), samples] += sums.view(*sums.shape[:2], -1, self._channels).sum(2)
        return totals[: len(sums)]

    def _filled(
        self, like: Tensor, formula: Operator, tensors: Sequence[Tensor], figures: Sequence[Tensor]
    ) -> Tensor:
        result = _channels_last(like).new_empty(_channels_last(like).shape)
        rows = result.view(self._samples, self.count, self._channels)
        for place, arguments in self._parts(tensors, figures):
            part = rows[place].view(arguments[0].shape)
            part.copy_(formula(*arguments))
        return result.permute(0, like.dim() - 1, *range(1, like.dim() - 1))

    def _parts(
        self, tensors: Sequence[Tensor], figures: Sequence[Tensor]
    ) -> Iterator[tuple[tuple[slice, slice], list[Tensor]]]:
        """Splits `tensors` into blocks, and yields ((sample slice, row slice), data) for each block.

        `data` lists the block of each tensor in float32, followed by the per-channel statistics in `figures`,
        shaped to broadcast against those blocks.
        """
        first, places = tensors[0], []
        most = max(1, min(_JOINED_ROW_WIDTH // self._channels, self.count))
        whole = self.count // most
        for part in blocks(first, whole, whole * most * self._channels):
            places.append((slice(part.start * most, min(part.stop, whole) * most), most))
        if self.count % most:
            places.append((slice(whole * most, None), 1))
        wide = [one.float().unsqueeze(1).repeat(1, 1, most) for one in figures]
        for samples in blocks(first, self._samples, first.numel()):
            for rows, joined in places:
                width, parts = joined * self._channels, [one[samples, rows] for one in tensors]
                values = [one.reshape(len(one), -1, width).float() for one in parts]
                yield (samples, rows), [*values, *(one[samples, :, :width] for one in wide)]


def _deviations_and_squares(values: Tensor, centre: Tensor) -> Iterator[Tensor]:
    distances = values - centre
    yield distances
    yield distances.mul_(distances)


def _products(gradient: Tensor, values: Tensor, centre: Tensor) -> Iterator[Tensor]:
    yield gradient
    yield (values - centre).mul_(gradient)


def _affine(values: Tensor, slope: Tensor, offset: Tensor) -> Tensor:
    return torch.addcmul(offset, values, slope)


def _input_gradient(
    gradient: Tensor, values: Tensor, centre: Tensor, gain: Tensor, slope: Tensor, offset: Tensor
) -> Tensor:
    return _affine(values - centre, slope, offset).addcmul_(gradient, gain)

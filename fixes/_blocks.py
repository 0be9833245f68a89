"""Computes an operator in a wider dtype one block at a time, so that no whole tensor is widened."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor

from . import _stock
from ._wider import in_wider_dtype

FEW_TERMS = 16
"""A sum of at most this many terms is left to torch's own operator, even in half precision."""
# Elements in a block. A CPU thread's share fits in its core's cache. A GPU needs more to be kept busy.
_FOR_A_THREAD, _FOR_A_GPU = 2**17, 2**23

Operator = Callable[..., Tensor]
Backward = Callable[..., Sequence[Any]]


def blocks(like: Tensor, count: int, elements: int, least: int = 1) -> Iterator[slice]:
    """Yields slices that split `count` rows into blocks, of a size that suits the device of `like`.

    `elements` is the total number of elements in all rows. Each block but the last has at least `least` rows.
    """
    room = _FOR_A_GPU if like.is_cuda else _FOR_A_THREAD * torch.get_num_threads()
    step = max(least, room * count // elements)
    return (slice(start, start + step) for start in range(0, count, step))


def differentiable(
    stock: Operator, forward: Operator, backward: Backward, *tensors: Any, unread: int | None = None
) -> Tensor:
    """Returns `forward(*tensors)`, with `backward(gradient, needs_grad_flags, *tensors)` as its gradient.

    Under a tracer or transform, and for second derivatives, torch's own operator `stock` runs in a wider
    dtype instead. `tensors[unread]` is not saved for the backward pass, which must not need its values. So
    the caller may change that tensor in place before then, as torch's own operator allows.
    """
    if not is_plain():
        return widened(stock, *tensors)
    if not _stock.needs_grad(*tensors):
        return forward(*tensors)
    parts = (stock, forward, backward, unread)
    result: Tensor = _Differentiable.apply(parts, *tensors)  # type: ignore[no-untyped-call]
    return result


def is_plain() -> bool:
    """Returns whether no tracer, transform or forward-mode AD is active. Those need torch's own operators."""
    return not (_stock.is_transformed() or _stock.is_forward_mode())


def widened(operator: Operator, *tensors: Any) -> Tensor:
    """Runs the operator on whole tensors in a wider dtype. The result has the first tensor's dtype."""
    wide = torch.float32 if tensors[0].dtype in _stock.HALVES else torch.float64
    result: Tensor = in_wider_dtype(operator, wide, tensors, {})
    return result


def in_blocks(operator: Operator, input: Tensor, *shared: Any, keep_result: bool = False) -> Tensor:
    """Runs a half-precision operator in float32, in blocks along the input's first dimension.

    The operator must treat each `input[i]` separately. With `keep_result`, the forward pass stays in half
    precision, and only the gradients are computed in float32.
    """

    def parts(*tensors: Tensor) -> Iterator[slice]:
        # Some kernels split work only along the first dimension, so a block needs a row for each thread.
        least = torch.get_num_threads()
        return blocks(input, len(input), max(one.numel() for one in tensors), least)

    def forward(input: Tensor, *shared: Any) -> Any:
        result: Any = None
        for part in parts(input):
            wide = operator(*(_float32_leaf(one, False) for one in (input[part], *shared)))
            result = input.new_empty((len(input), *wide.shape[1:])) if result is None else result
            result[part] = wide
        return result

    def backward(gradient: Tensor, wanted: Sequence[bool], input: Tensor, *shared: Any) -> list[Any]:
        leaves = [_float32_leaf(one, is_wanted) for one, is_wanted in zip(shared, wanted[1:])]
        of_input = torch.empty_like(input) if wanted[0] else None
        for part in parts(input, gradient):
            leaf = _float32_leaf(input[part], wanted[0])
            with torch.enable_grad():
                operator(leaf, *leaves).backward(gradient[part].float())  # type: ignore[no-untyped-call]
            if of_input is not None:
                of_input[part] = leaf.grad
        return [of_input, *(getattr(leaf, "grad", None) for leaf in leaves)]

    return differentiable(operator, operator if keep_result else forward, backward, input, *shared)


def _float32_leaf(tensor: Tensor | None, is_wanted: bool) -> Any:
    return None if tensor is None else tensor.detach().float().requires_grad_(is_wanted)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, parts: tuple[Operator, Operator, Backward, int | None], *tensors: Any
    ) -> Tensor:
        context.stock, forward, context.gradients, unread = parts
        # Save memory: expanded zeros replace the tensor whose values no gradient needs.
        context.unread = {
            place: one.new_zeros(1).expand(one.shape).detach().requires_grad_(one.requires_grad)
            for place, one in enumerate(tensors)
            if place == unread and one is not None
        }
        context.save_for_backward(*(None if place == unread else one for place, one in enumerate(tensors)))
        # Detached, since autograd forbids in-place changes, as by ReLU(inplace=True), to a view made here.
        return forward(*tensors).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        tensors = [context.unread.get(place, one) for place, one in enumerate(context.saved_tensors)]
        wanted = context.needs_input_grad[1:]
        if torch.is_grad_enabled() or not is_plain() or _is_batched(gradient):
            with torch.enable_grad():
                # Fresh views keep the gradients apart, in case one tensor was computed from another.
                tensors = [one if one is None else one.view_as(one) for one in tensors]
                result = widened(context.stock, *tensors)
            leaves = [one for one, is_wanted in zip(tensors, wanted) if is_wanted]
            found = iter(torch.autograd.grad(result, leaves, gradient, create_graph=torch.is_grad_enabled()))
            return (None, *(next(found) if is_wanted else None for is_wanted in wanted))
        found_all = zip(context.gradients(gradient, wanted, *tensors), tensors, wanted)
        return (None, *(new.to(one.dtype) if is_wanted else None for new, one, is_wanted in found_all))


def _is_batched(gradient: Tensor) -> bool:
    """Whether the gradient comes from `autograd.grad(is_grads_batched=True)`, which `is_plain` misses."""
    check = getattr(getattr(torch._C, "_functorch", None), "is_legacy_batchedtensor", None)
    return bool(check and check(gradient))

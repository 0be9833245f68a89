"""An exact multinomial. Its cumulative weights are 64-bit integers, so the order of addition cannot matter.

What a user draws with a given random seed depends on `portable.invert`, and on the uniform numbers that
`portable.sample` requests. So the results of those two must never change.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, Callable

import torch
from torch import Tensor

from .. import _stock
from .._direct import kernels_for
from .._paths import kernels, say_once
from .errors import NoDistributionError, explain


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: torch.Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`torch.multinomial`, with exact probabilities and the same draws for any thread count.

    Each category owns a part of [0, 1), and each draw picks a point there with one uniform float64. With n
    categories, the part for probability p has a length within (1 + n p) / 2**62 of p. A zero weight is never
    drawn. Without replacement, asking for more draws than there are positive weights raises an error.
    """
    draws = _draw_by_fast_path(input, num_samples, replacement, generator) if out is None else None
    if draws is not None:
        return draws
    options = _stock.given(generator=generator, out=out)
    stock = partial(_stock.functions.multinomial, input, num_samples, replacement, **options)
    return _stock.uncompiled(corrected)(stock, input, num_samples, replacement, generator, out)


def corrected(
    stock: Callable[[], Tensor],
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    generator: torch.Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns the fixed multinomial's draws, or torch's own, `stock()`, for a call that it cannot handle."""
    draws = _draw_by_fast_path(input, num_samples, replacement, generator) if out is None else None
    if draws is not None:
        return draws
    if not _is_ours(input, num_samples, replacement, generator, out):
        return stock()
    if input.dim() > 2:
        raise RuntimeError("prob_dist must be 1 or 2 dim")  # The oldest releases let it pass.
    if not _stock.can_branch():
        say_once(__name__, "multinomial cannot be fixed under vmap or a tracer, so stock's is used there.")
        return stock()
    count = operator.index(num_samples)
    weights = _stock.resolved(input.detach())
    if weights.dtype not in _stock.KERNEL_DTYPES and not weights.is_cuda:
        weights = weights.float()
    if weights.dim() == 1:
        weights = weights.unsqueeze(0)
    path = kernels(__name__, weights)
    try:
        draws = path.sample(weights, count, not replacement, generator)
    except NoDistributionError:
        raise explain(weights, count, replacement) from None
    if input.dim() == 1:
        draws = draws.squeeze_(0)
    return draws if out is None else out.resize_(draws.shape).copy_(draws)


def _draw_by_fast_path(weights: Any, count: Any, replacement: Any, generator: Any) -> Tensor | None:
    """Draws straight from the C++ kernel, or returns None unless this is a plain call on CPU weights."""
    path = kernels_for(__name__, weights)
    if not (path and type(count) is int and count > 0 and type(replacement) is bool):
        return None
    if generator is not None and not isinstance(generator, torch.Generator):
        return None
    dims = weights.dim()
    draws: Tensor | None = None
    try:
        if dims == 1 and (replacement or count == 1):
            draws = path.sample_vector(weights, count, generator)
        elif 0 < dims < 3 and (replacement or count <= weights.size(-1)):
            draws = path.sample(weights, count, not replacement, generator)
    except NoDistributionError:
        raise explain(weights, count, replacement) from None
    return draws


def _is_ours(input: Tensor, count: Any, replacement: object, generator: object, out: Tensor | None) -> bool:
    return (
        _stock.is_dense(input)
        and input.dtype in _stock.FLOATS
        and input.dim() > 0
        and 0 not in input.shape
        and not any(getattr(input, "names", ()))
        and isinstance(replacement, bool)
        and _is_count(count)
        and (replacement or count <= input.size(-1))
        and (generator is None or isinstance(generator, torch.Generator))
        and (out is None or (_stock.is_dense(out) and (out.dtype, out.device) == (torch.int64, input.device)))
    )


def _is_count(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and operator.index(value) > 0
    except TypeError:
        return False

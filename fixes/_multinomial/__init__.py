"""Sampling by an inverse CDF kept in 64-bit fixed point, where the order of addition cannot matter.

Seeded results rest on `portable.invert`, and on how many uniforms are taken here. Neither may change.
"""

from __future__ import annotations

import operator
from typing import Any, Callable

import torch
from torch import Tensor

from .. import _stock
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
    """`torch.multinomial`, exact, and the same for any thread count.

    Among n categories, one of probability p gets a share of the unit interval within (1 + n p) / 2**62 of
    p, and each draw picks from that interval with one float64 uniform. A zero weight is never drawn.
    Without replacement, asking for more draws than there are positive weights raises.
    """
    options = _stock.given(generator=generator, out=out)

    def stock() -> Any:
        return _stock.functions.multinomial(input, num_samples, replacement, **options)

    return _stock.uncompiled(corrected)(stock, input, num_samples, replacement, generator, out)


def corrected(
    stock: Callable[[], Tensor],
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    generator: torch.Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The draws. A call that is not ours is left to `stock()`."""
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
        draws = (_draw if replacement or count == 1 else _draw_distinct)(path, weights, count, generator)
    except NoDistributionError:
        raise explain(weights, count, replacement) from None
    if input.dim() == 1:
        draws = draws.squeeze_(0)
    return draws if out is None else out.resize_(draws.shape).copy_(draws)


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


def _draw(path: Any, weights: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    options = _stock.given(generator=generator)
    uniforms = torch.rand(weights.size(0), count, dtype=torch.float64, device=weights.device, **options)
    draws: Tensor = path.invert(weights, uniforms)
    return draws


def _draw_distinct(path: Any, weights: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """Draws with replacement and discards repeats, which is sampling without replacement.

    Each round removes what it drew and scales the rest anew, so even the smallest weight gets its turn.
    """
    rows, categories = weights.shape
    is_double = weights.dtype == torch.float64
    left = weights.new_empty(weights.shape, dtype=torch.float64 if is_double else torch.float32).copy_(
        weights
    )
    chosen = weights.new_empty((rows, count), dtype=torch.int64)
    active = torch.arange(rows, device=weights.device)
    filled = torch.zeros_like(active)
    needed = count
    while True:
        # A round reads every weight, so it should draw plenty, yet not so many that most are repeats.
        batch = min(2 * needed - 1, 64 + categories // 16)
        path.take_new(_draw(path, left, batch, generator), left, chosen, active, filled)
        needed = count - int(filled.min())
        if needed == 0:
            return chosen
        if left.size(0) > 1 and int(filled.max()) == count:
            unfinished = (filled < count).nonzero().squeeze(1)
            left, active, filled = left[unfinished], active[unfinished], filled[unfinished]

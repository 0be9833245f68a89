"""How far a tensor is from its float64 value, beside how far it may be."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Sequence

import torch
from torch import Tensor

Bars = Sequence[Sequence[float]]
"""Pairs of a relative error and a multiple of what is allowed. An error that reaches both of any is wrong."""

MASK = 8192.0
"""Elements of this size are judged apart from the others, since a mask of -1e4 or -1e9 would hide them."""
FAR_OFF, FAR_OFF_TIMES = 0.1, 20
"""One element is wrong if it is off by this share, and by this multiple of what is allowed."""
CANCELLED, CANCELLED_ERROR = 1e-3, 1e-4
"""Where this much is allowed, the true values have cancelled, as the gradient of a bias before a norm does.
An error then counts only if it would be this large without the cancelling."""


class Error(NamedTuple):
    output: str
    error: float
    allowed: float
    """Both are root mean squares, as shares of the true values'."""
    is_wrong: bool
    elements: int
    """How many they are measured on: all, those beside a mask, or the few that are far off."""
    total: int
    not_finite: int

    @property
    def rank(self) -> tuple[bool, float]:
        return self.is_wrong, self.error


class Truth(NamedTuple):
    """All in float64."""

    values: Tensor
    slack: Tensor | None
    """How far each element moves when the inputs are moved by their own rounding."""
    dtype: torch.dtype
    """The coarsest that takes part."""
    floor: float
    """No error up to this counts."""
    scale: float
    """What errors are measured against if the true values are all zero."""


def measure(output: str, got: Tensor, truth: Truth, bars: Bars) -> Error | None:
    """None if no element has a true value that the dtype can hold."""
    info, size = torch.finfo(truth.dtype), truth.values.abs().reshape(-1)
    off = (got - truth.values).abs().reshape(-1)
    allowed = size * (info.eps / 2) + truth.floor
    if truth.slack is not None:
        allowed += truth.slack.reshape(-1)
    parts = [(off, allowed, size)]
    if len(size) and not (float(size.max()) < MASK and math.isfinite(allowed.sum())):
        usable = (size <= info.max) & (allowed < math.inf)
        chosen = (usable, usable & (size < MASK))
        parts = [(off[some], allowed[some], size[some]) for some in chosen]
    errors = [one for part in parts if len(part[0]) for one in _errors(*part, truth, bars)]
    found = next((one for one in errors if one.is_wrong), errors[0] if errors else None)
    return found and found._replace(output=output, total=len(size))


def rms(tensor: Tensor) -> float:
    return float(tensor.norm()) / math.sqrt(max(tensor.numel(), 1))


def _errors(off: Tensor, allowed: Tensor, size: Tensor, truth: Truth, bars: Bars) -> Iterator[Error]:
    """That of all these elements, and then that of any few which it hides."""
    typical, not_finite = rms(size), 0
    if not math.isfinite(off.sum()):
        # A NaN counts as a total loss, so that it is excused where the true value is anyone's guess.
        is_finite = off < math.inf
        not_finite = len(off) - int(is_finite.long().sum())
        off = torch.where(is_finite, off, size + (typical or truth.scale))
    if typical <= 1e-6 * rms(off):
        typical = max(typical, truth.scale) or 1.0
        allowed = allowed + typical * torch.finfo(truth.dtype).eps / 2
    error, may = (rms(one) / (typical or 1.0) for one in (off, allowed))
    fewest = CANCELLED_ERROR / (torch.finfo(truth.dtype).eps / 2) if may >= CANCELLED else 0
    is_wrong = any(error >= least and error >= max(times, fewest) * may for least, times in bars)
    yield Error("", error, may, is_wrong, len(off), 0, not_finite)
    if not is_wrong and float(off.max()) > FAR_OFF * typical:
        # A few tries can leave one element's allowance small by chance, so it gets the typical one too.
        size, allowed = size + typical, allowed + rms(allowed)
        far = (off >= FAR_OFF * size) & (off >= max(FAR_OFF_TIMES, fewest) * allowed)
        if far.any():
            error, may = (rms(one[far]) / rms(size[far]) for one in (off, allowed))
            yield Error("", error, may, True, int(far.long().sum()), 0, not_finite)

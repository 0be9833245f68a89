"""Measures how far a tensor is from its float64 value, and how far it is allowed to be."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Sequence

import torch
from torch import Tensor

Thresholds = Sequence[Sequence[float]]
"""Pairs of (relative error, multiple of the allowed error). A result that reaches both of a pair is wrong."""

MASK = 8192.0
"""The error is also measured without elements this large, as a mask of -1e4 would hide errors in the rest."""
FAR_OFF, FAR_OFF_TIMES = 0.1, 20
"""A single element is wrong if it is off by 10% or more, and by 20 times its allowed error or more."""
CANCELLED, CANCELLED_ERROR = 1e-3, 1e-4
"""An allowed relative error of `CANCELLED` or more means that the result's terms nearly cancel.

One example is the gradient of a bias before a normalization. An error then counts only if it would still
reach `CANCELLED_ERROR` without the cancellation.
"""


class Error(NamedTuple):
    output: str
    error: float
    allowed: float
    """`error` and `allowed` are root mean squares, relative to that of the true values."""
    is_wrong: bool
    elements: int
    """How many elements `error` covers: all of them, those smaller than `MASK`, or a few that are far off."""
    total: int
    not_finite: int

    @property
    def rank(self) -> tuple[bool, float]:
        return self.is_wrong, self.error


class Truth(NamedTuple):
    """The float64 reference for one output, with the quantities from which its allowed error is computed."""

    values: Tensor
    slack: Tensor | None
    """How much each element changes when the inputs are perturbed by one rounding error."""
    dtype: torch.dtype
    """The least precise dtype in the call."""
    floor: float
    """An absolute error that is always allowed."""
    scale: float
    """The magnitude that errors are relative to if the true values are all zero."""


def measure(output: str, got: Tensor, truth: Truth, thresholds: Thresholds) -> Error | None:
    """Returns the error of `got`, or None if no element can be compared, as when all overflow the dtype."""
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
    errors = [one for part in parts if len(part[0]) for one in _errors(*part, truth, thresholds)]
    found = next((one for one in errors if one.is_wrong), errors[0] if errors else None)
    return found and found._replace(output=output, total=len(size))


def rms(tensor: Tensor) -> float:
    return float(tensor.norm()) / math.sqrt(max(tensor.numel(), 1))


def _errors(
    off: Tensor, allowed: Tensor, size: Tensor, truth: Truth, thresholds: Thresholds
) -> Iterator[Error]:
    """Yields the error over all elements. If that passes but some are far off, also yields their error.

    `off`, `allowed` and `size` hold each element's absolute error, allowed error and true magnitude.
    """
    typical, not_finite = rms(size), 0
    if not math.isfinite(off.sum()):
        # A NaN counts as an error of about 100%, so it is excused where the allowed error is as large.
        is_finite = off < math.inf
        not_finite = len(off) - int(is_finite.long().sum())
        off = torch.where(is_finite, off, size + (typical or truth.scale))
    if typical <= 1e-6 * rms(off):
        typical = max(typical, truth.scale) or 1.0
        allowed = allowed + typical * torch.finfo(truth.dtype).eps / 2
    error, may = (rms(one) / (typical or 1.0) for one in (off, allowed))
    fewest = CANCELLED_ERROR / (torch.finfo(truth.dtype).eps / 2) if may >= CANCELLED else 0
    is_wrong = any(error >= least and error >= max(times, fewest) * may for least, times in thresholds)
    yield Error("", error, may, is_wrong, len(off), 0, not_finite)
    if not is_wrong and float(off.max()) > FAR_OFF * typical:
        # An element's allowed error comes from a few random perturbations and can be small by chance, so the
        # typical one is added.
        size, allowed = size + typical, allowed + rms(allowed)
        far = (off >= FAR_OFF * size) & (off >= max(FAR_OFF_TIMES, fewest) * allowed)
        if far.any():
            error, may = (rms(one[far]) / rms(size[far]) for one in (off, allowed))
            yield Error("", error, may, True, int(far.long().sum()), 0, not_finite)

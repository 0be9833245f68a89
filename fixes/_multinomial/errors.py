"""Errors for weights that cannot be drawn from. The kernels only detect them, and `explain` finds why."""

from __future__ import annotations

import math

from torch import Tensor


class NoDistributionError(Exception):
    """A row has a negative, infinite or NaN weight, or none that is positive."""


def explain(weights: Tensor, count: int, replacement: bool) -> RuntimeError:
    """Returns the error for invalid weights, worded as torch's own, because callers match on its text."""
    if not bool(((weights >= 0) & (weights < math.inf)).all()):
        if count == 1 or not replacement:
            return RuntimeError("probability tensor contains either `inf`, `nan` or element < 0")
        cause = "encountering probability entry " + ("= infinity or NaN" if (weights >= 0).all() else "< 0")
    else:
        fewest = int((weights > 0).sum(-1).min())
        cause = "sum of probabilities <= 0"
        if fewest:
            cause = (
                "with replacement=False, not enough non-negative category to sample: "
                f"{count} draws from a row with only {fewest} above zero"
            )
    return RuntimeError(f"invalid multinomial distribution ({cause})")

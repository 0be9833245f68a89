"""A 95% interval for an error rate whose samples are independent only from one trial to the next."""

import math
from collections.abc import Sequence

_Z = 1.959964


def error_rate_interval(trials: Sequence[Sequence[int]]) -> tuple[float, float] | None:
    """From each trial's (errors, total). None for a single trial, which says nothing about the spread.

    It is Wilson's interval on Korn and Graubard's effective sample size: the number of independent
    samples that would vary as much as the trials do.
    """
    counted = [(errors, total) for errors, total in trials if total]
    if len(counted) < 2:
        return None
    samples = sum(total for _, total in counted)
    rate = sum(errors for errors, _ in counted) / samples
    if rate in (0, 1):
        # Nothing shows how samples hang together, so a whole trial must count as one.
        return _wilson(rate, len(counted))
    freedom = len(counted) - 1
    scatter = sum((errors - rate * total) ** 2 for errors, total in counted)
    variance = scatter * len(counted) / freedom / samples**2 * (_student_t(freedom) / _Z) ** 2
    effective = rate * (1 - rate) / variance if variance else samples
    return _wilson(rate, min(effective, samples))


def _wilson(rate: float, samples: float) -> tuple[float, float]:
    pull = _Z**2 / samples
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (max(centre - reach, 0.0) if rate > 0 else 0.0, min(centre + reach, 1.0) if rate < 1 else 1.0)


def _student_t(freedom: int) -> float:
    """The 97.5th percentile, by the Cornish-Fisher series, which is within 0.2% from 3 degrees of freedom."""
    series = _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
    return {1: 12.706, 2: 4.303}.get(freedom, series)

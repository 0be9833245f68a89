"""Tests whether a measurement differs between two builds. They run in turns, so a busy machine slows both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from statistics import NormalDist, fmean, variance

FEWEST_ROUNDS = 3
MOST_ROUNDS = 60
# A comparison is tested after every round, and a search has several, so each test must be far surer than 99%.
SURE = 0.999
SHOWN = 0.95
TRIMMED = 0.2
# What is known of the noise beforehand counts as this many rounds.
PRIOR_ROUNDS = 3


@dataclass(frozen=True)
class PairedComparison:
    differences: Sequence[float]
    """The second build's value minus the first's, for each round. A round is one run of each."""
    noise: float
    """The standard deviation of one run, as the search has seen it so far."""
    least: float
    """The smallest difference that is worth reporting."""
    most_rounds: int = MOST_ROUNDS

    @cached_property
    def estimate(self) -> float:
        return fmean(self._kept) if self.differences else 0.0

    def margin(self, confidence: float) -> float:
        """Returns the half-width of the confidence interval around `estimate`.

        It uses Yuen's method for trimmed means, so a few outliers cannot widen it. The variance is pooled
        with `noise`, which gets the weight of `PRIOR_ROUNDS` rounds.
        """
        kept, rounds = self._kept, len(self.differences)
        if rounds < 2:
            return inf
        winsorised = [min(max(one, kept[0]), kept[-1]) for one in self.differences]
        squares = variance(winsorised) * (rounds - 1) * rounds / len(kept) + PRIOR_ROUNDS * 2 * self.noise**2
        freedom = len(kept) - 1 + PRIOR_ROUNDS
        return _student(confidence, freedom) * sqrt(squares / freedom / len(kept))

    @property
    def differs(self) -> bool:
        size = abs(self.estimate)
        enough = len(self.differences) >= min(FEWEST_ROUNDS, self.most_rounds)
        return enough and size >= self.least and size > self.margin(SURE)

    @property
    def is_level(self) -> bool:
        """Whether the builds count as equal: enough rounds rule out a difference of 1.5 times `least`."""
        enough = len(self.differences) >= FEWEST_ROUNDS
        return enough and not self.differs and abs(self.estimate) + self.margin(SHOWN) < 1.5 * self.least

    @property
    def is_over(self) -> bool:
        return self.differs or self.is_level or len(self.differences) >= self.most_rounds

    @cached_property
    def _kept(self) -> list[float]:
        cut = int(TRIMMED * len(self.differences))
        return sorted(self.differences)[cut : len(self.differences) - cut]


def _student(confidence: float, freedom: int) -> float:
    """Returns the two-sided quantile of Student's t, by Fisher's expansion."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))

"""How often a bug shows, and how many passes it takes to believe that a build is free of it."""

from dataclasses import dataclass
from math import exp, lgamma

# For each boundary. With two of them the whole answer is still well over 95% sure.
ACCEPTED_MISS = 0.01
# Before any run: the share of bugs that show every time.
DETERMINISTIC_PRIOR = 0.8


@dataclass(frozen=True)
class Rate:
    """Counts from builds that have the bug. Beyond `may_be_certain`, every rate starts equally likely."""

    shown: int
    hidden: int
    may_be_certain: bool

    @property
    def estimate(self) -> float:
        return self.shown / (self.shown + self.hidden)

    def miss(self, passes: int) -> float:
        """The chance that a build with the bug would pass this many runs in a row."""
        chance = exp(
            _log_beta(self.shown + 1, self.hidden + 1 + passes) - _log_beta(self.shown + 1, self.hidden + 1)
        )
        if self.hidden or not self.may_be_certain:
            return chance
        by_luck = (1 - DETERMINISTIC_PRIOR) / (self.shown + 1)
        return chance * by_luck / (by_luck + DETERMINISTIC_PRIOR)

    def passes_needed(self, most: int) -> int:
        return next((passes for passes in range(1, most) if self.miss(passes) <= ACCEPTED_MISS), most)


def _log_beta(a: int, b: int) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)

"""How often a flaky bug shows, and how many passing runs it takes to believe that a build is free of it."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, lgamma, prod

from repro.model.findings import Findings
from repro.model.question import Question

# The accepted chance that a build next to a bad one passes by luck. A bad range has two such neighbours, so
# the answer is still well over 95% sure.
ACCEPTED_MISS = 0.01
# The share of bugs that are assumed, before any run, to show every time.
DETERMINISTIC_PRIOR = 0.8


@dataclass(frozen=True)
class Rate:
    """How many runs showed the bug (`shown`) and how many did not (`hidden`), on builds that have it.

    The prior on the failure rate is uniform. With `may_be_certain`, a rate of exactly 100% gets the prior
    probability `DETERMINISTIC_PRIOR`.
    """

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


@dataclass(frozen=True)
class Chance:
    """Estimates how often the bug shows, and how likely it is that a build passed only by luck."""

    question: Question
    findings: Findings

    @cached_property
    def flaky(self) -> bool:
        return any(0 < one.bad_runs < len(one.runs) for one in self.findings.judgements.values())

    @cached_property
    def rate(self) -> Rate:
        """Returns how often the bug shows, counted over all builds that have it."""
        bad, judgements = self.findings.having("bad"), self.findings.judgements
        hidden = sum(len(judgements[place].runs) - judgements[place].bad_runs for place in bad)
        return Rate(sum(map(self.trials, bad)) - hidden, hidden, may_be_certain=not self.question.runs)

    def rate_at(self, place: int) -> Rate:
        """Returns how often the bug shows on one bad build.

        A flaky bug's rate may differ between releases, so only this build's runs are used. For a bug that has
        shown on every run, the runs of all bad builds are pooled.
        """
        judgement = self.findings.judgements[place]
        own = Rate(judgement.bad_runs, len(judgement.runs) - judgement.bad_runs, may_be_certain=False)
        return own if self.flaky else self.rate

    def trials(self, place: int) -> int:
        """Returns how many of a build's runs count as independent tries.

        Forks may only repeat their parent's outcome, so they count only once a build has had mixed results.
        """
        judgement = self.findings.judgements[place]
        return len(judgement.runs) if self.flaky else judgement.fresh_runs

    def lucky_places(self) -> set[int]:
        """Returns the builds next to a bad one that have too few runs to rule out a flaky bug."""
        return {other for other, miss in self._misses() if self.flaky and miss > ACCEPTED_MISS}

    @property
    def confidence(self) -> float:
        """Returns the chance that no build next to a bad one passed by luck."""
        return prod(1 - miss for _, miss in self._misses())

    def _misses(self) -> list[tuple[int, float]]:
        sides = [pair for edge in self.findings.edges for pair in (edge, edge[::-1])]
        bad = self.findings.having("bad")
        return [(other, self.rate_at(one).miss(self.trials(other))) for one, other in sides if one in bad]


def _log_beta(a: int, b: int) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def rarest_ruled_out(passes: int) -> float:
    """Returns the lowest rate at which a bug would have shown in `passes` runs, 19 times in 20."""
    return float(1 - 0.05 ** (1 / passes))

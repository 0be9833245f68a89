"""Which point to try inside a gap whose two ends behave differently."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log2

from repro.search.prior import RUN_COST, Prior

# The share of bugs older than the oldest release.
ALWAYS_THERE = 0.2
# Installing ahead pays only for a point that will probably be wanted.
LIKELY = 0.7


@dataclass(frozen=True)
class OpenRange:
    left: int
    """-1 when nothing older has been tried."""
    right: int
    candidates: Sequence[int]
    ends_bug: bool = False


@dataclass(frozen=True)
class Split:
    place: int
    following: int | None = None
    """The next, if the change is on the likelier side."""
    is_likely: bool = False


def split(prior: Prior, gap: OpenRange, cost: Callable[[int], float]) -> Split:
    """At the point that tells most for its cost."""
    for suspect in prior.suspects:
        for place in (suspect, suspect - 1):
            if gap.left < suspect <= gap.right and place in gap.candidates:
                return Split(place)
    best, share_before = _best(prior, gap, cost)
    left, right = (gap.left, best) if share_before > 0.5 else (best, gap.right)
    rest = [place for place in gap.candidates if left < place < right]
    following = _best(prior, OpenRange(left, right, rest, gap.ends_bug), cost)[0] if rest else None
    return Split(best, following, max(share_before, 1 - share_before) >= LIKELY)


def _best(prior: Prior, gap: OpenRange, cost: Callable[[int], float]) -> tuple[int, float]:
    changed_at = range(gap.left + 1, gap.right + 1)
    weights = [prior.weight(place, ends_bug=gap.ends_bug) for place in changed_at]
    if gap.left < 0:
        weights[0] = max(1.0, ALWAYS_THERE * sum(weights))
    total = sum(weights)
    share = {place: weight / total for place, weight in zip(changed_at, accumulate(weights), strict=True)}
    best = max(gap.candidates, key=lambda place: _entropy(share[place]) / (RUN_COST + cost(place)))
    return best, share[best]


def _entropy(share: float) -> float:
    return -share * log2(share) - (1 - share) * log2(1 - share)

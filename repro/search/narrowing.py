"""Which build to try inside a gap whose two ends behave differently."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log2

from repro.search.question import Question
from repro.search.survey import RUN_COST, Costs

# How likely a patch release is to be the change, when a minor release is 1. Fixes are what patches are for.
PATCH_BRINGS_BUG = 0.1
PATCH_FIXES_BUG = 0.35
# The share of bugs older than the oldest release.
ALWAYS_THERE = 0.2
# Installing ahead pays only for a build that will probably be wanted.
LIKELY = 0.7


@dataclass(frozen=True)
class Gap:
    left: int
    """-1 when nothing older has been tried."""
    right: int
    candidates: Sequence[int]
    ends_bug: bool = False


def split(question: Question, gap: Gap, costs: Costs) -> tuple[int, int | None]:
    """The build that tells most for its cost, and the one likely to follow it."""
    for suspect in question.suspects:
        for build in (suspect, suspect - 1):
            if gap.left < suspect <= gap.right and build in gap.candidates:
                return build, None
    best, share_before = _best(question, gap, costs)
    if max(share_before, 1 - share_before) < LIKELY:
        return best, None
    left, right = (gap.left, best) if share_before > 0.5 else (best, gap.right)
    rest = [build for build in gap.candidates if left < build < right]
    return best, _best(question, Gap(left, right, rest, gap.ends_bug), costs)[0] if rest else None


def _best(question: Question, gap: Gap, costs: Costs) -> tuple[int, float]:
    patch = PATCH_FIXES_BUG if gap.ends_bug else PATCH_BRINGS_BUG
    changed_at = range(gap.left + 1, gap.right + 1)
    weights = [1.0 if question.starts_series(build) else patch for build in changed_at]
    if gap.left < 0:
        weights[0] = max(1.0, ALWAYS_THERE * sum(weights))
    total = sum(weights)
    share = {build: weight / total for build, weight in zip(changed_at, accumulate(weights), strict=True)}
    best = max(gap.candidates, key=lambda build: _entropy(share[build]) / (RUN_COST + costs(build)))
    return best, share[best]


def _entropy(share: float) -> float:
    return -share * log2(share) - (1 - share) * log2(1 - share)

"""Chooses which releases to try.

A bug may exist in only a few releases, so widely spaced ones are tried first, and then the gaps are filled.
"""

from bisect import bisect, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil, inf

from repro.model.findings import BugEvidence
from repro.model.obstacle import Obstacle
from repro.search.prior import RUN_COST, Known, Prior

MAX_RELEASES_TRIED = 40
WHOLE_WHEEL_COST = 4.0
# How likely a patch release is to bring or fix a bug, relative to a minor release. Patches are mostly fixes.
PATCH_BRINGS_BUG = 0.1
PATCH_FIXES_BUG = 0.35


@dataclass(frozen=True)
class ReleasePrior(Prior):
    series: tuple[int, ...]
    """For each build, a number for its minor release, which 1.7.0 and 1.7.1 share. A nightly has its own."""
    expensive: frozenset[int] = frozenset()
    """The indices of the releases that are slow to install, because the whole wheel must be downloaded."""

    open_ended = True
    follows_cache = False

    def cost(self, place: int, known: Known) -> float:
        """Returns a release's install cost as if the cache were empty.

        Which releases are run can change the answer, and the answer must not depend on what is cached.
        """
        return WHOLE_WHEEL_COST if place in self.expensive else 1.0

    @cached_property
    def positions(self) -> tuple[float, ...]:
        """Returns how many minor releases each build is after the oldest. A patch counts as a quarter."""
        return tuple(
            one + (0 if self.starts_series(place) else 0.25) for place, one in enumerate(self.series)
        )

    @cached_property
    def coarse_gap(self) -> int:
        """Returns the spacing of a rough scan, in minor releases: an eighth of the searched range.

        For PyPI's releases that is four, or about a year.
        """
        return ceil((self.series[-1] + 1) / 8)

    def starts_series(self, place: int) -> bool:
        return place == 0 or self.series[place] != self.series[place - 1]

    def first_looks(self) -> tuple[int, ...]:
        return (len(self.series) - 1,)

    def where_to_look(self, known: Known) -> Iterable[int]:
        evidence = known.findings.bug_evidence
        return (
            ()
            if evidence == BugEvidence.FOUND
            else _Picker(self, known).picks(self.coarse_gap if evidence == BugEvidence.PARTIAL else 0)
        )

    def where_to_check(self, known: Known) -> Iterable[int]:
        """Returns more releases to double-check a bad range, as good ones may hide between two bad ones."""
        bad, testable, picker = known.findings.having("bad"), known.findings.testable, _Picker(self, known)
        if not bad:
            return ()
        if bad == testable:
            return picker.picks(self.coarse_gap)
        # To say "present since it could first be tested", the older releases must be sampled too.
        before = list(picker.picks(self.coarse_gap, range(bad[0]))) if bad[0] == testable[0] else []
        return before or picker.picks(2.5 * self.coarse_gap, range(bad[0], bad[-1]))

    def last_resorts(self, known: Known) -> Iterable[int]:
        """Returns the last release of each X.Y series that has proved testable, unless it has been tried.

        Earlier patches are skipped: a bug that came with 1.7.1 is assumed to be in the last 1.7.x too.
        """
        ran = {self.series[place] for place in known.findings.testable}
        last = {series: place for place, series in enumerate(self.series) if series in ran}
        return known.untried(reversed(last.values()))

    def likely_fix(self, place: int) -> int | None:
        later = range(place + 1, len(self.series))
        return next((one for one in later if self.starts_series(one)), None)

    def is_exhausted(self, known: Known) -> bool:
        return next(_Picker(self, known).picks(), None) is None

    def weight(self, place: int, *, ends_bug: bool) -> float:
        return 1.0 if self.starts_series(place) else PATCH_FIXES_BUG if ends_bug else PATCH_BRINGS_BUG


class _Picker:
    """Picks untried X.Y.0 releases to fill the gaps between tried ones, weighing chance against cost.

    The search uses them to find the bug, and to check a bad range for good releases.
    """

    def __init__(self, prior: ReleasePrior, known: Known) -> None:
        self._prior, self._known, self._judged = prior, known, known.findings.judgements
        self._reached = [place for place, judgement in self._judged.items() if judgement.obstacle is None]
        self._only_mistakes = all(
            judgement.obstacle == Obstacle.MISTAKE for judgement in self._judged.values()
        )

    def picks(self, widest_gap: float = 0, within: range | None = None) -> Iterator[int]:
        """Yields releases to try, until the tried ones are at most `widest_gap` minor releases apart."""
        tried = sorted([*self._judged, *self._known.findings.waiting])
        while len(tried) < MAX_RELEASES_TRIED:
            scores = {
                place: chance / (RUN_COST + self._prior.cost(place, self._known))
                for place in self._candidates(tried)
                if (within is None or place in within)
                and (chance := self._chance_of_bug(place, tried, widest_gap))
            }
            if not scores:
                return
            best = max(scores, key=lambda place: (scores[place], place))
            yield best
            insort(tried, best)

    def _candidates(self, tried: list[int]) -> Iterator[int]:
        """Yields each untried X.Y.0, or its first available patch. Regressions often live only in X.Y.0."""
        series = self._prior.series
        headed = set()
        for place in range(len(series)):
            if place in self._known.unavailable:
                continue
            is_head = series[place] not in headed
            headed.add(series[place])
            if is_head and place not in tried:
                yield place

    def _chance_of_bug(self, place: int, tried: list[int], widest_gap: float) -> float:
        """Scores how likely a release is to show a bug that all of `tried` missed. 0 means skip it."""
        after, positions = bisect(tried, place), self._prior.positions
        sides = tried[max(after - 1, 0) : after + 1]
        distances = [ceil(abs(positions[place] - positions[side])) for side in sides]
        if len(sides) < 2:
            # The ends come first: many bugs are older than the oldest release.
            return len(self._prior.series) * min(distances, default=1)
        width = positions[sides[1]] - positions[sides[0]]
        return _weight_of_bad_ranges(*distances) if width > max(widest_gap, self._gap_to_skip(*sides)) else 0

    def _gap_to_skip(self, left: int, right: int) -> float:
        coarse, behaviours = self._prior.coarse_gap, self._known.findings.behaviours
        if not self._reached:
            return (4 if self._only_mistakes else 1) * coarse + 0.5
        if any(side in self._reached or side not in self._judged for side in (left, right)):
            return 0
        outside = right < self._reached[0] or left > self._reached[-1]
        if (
            outside
            and self._judged[left].obstacle != Obstacle.ENVIRONMENT
            and behaviours[left] == behaviours[right]
        ):
            return inf  # The API had not arrived yet, or has left.
        return coarse


@cache
def _weight_of_bad_ranges(before: int, after: int) -> float:
    """Scores how likely a release is to have a bug that the nearest tried release on each side lacks.

    Those two are `before` and `after` minor releases away. The score sums 1 / length over every range between
    them that includes this release, since long-lived bugs are rarer.
    """
    return sum(1 / (older + 1 + newer) for older in range(before) for newer in range(after))

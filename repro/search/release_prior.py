"""The prior for releases: bugs come and go anywhere, so the minor releases are tried from coarse to fine."""

from bisect import bisect, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil, inf

from repro.model.findings import Lead
from repro.model.obstacle import Obstacle
from repro.search.prior import RUN_COST, Known, Prior

MAX_SURVEY = 40
WHOLE_WHEEL_COST = 4.0
# How likely a patch release is to be the change, when a minor release is 1. Fixes are what patches are for.
PATCH_BRINGS_BUG = 0.1
PATCH_FIXES_BUG = 0.35


@dataclass(frozen=True)
class ReleasePrior(Prior):
    series: tuple[int, ...]
    """For each point, the number of its minor release. Points that are not releases have one each."""
    dear: frozenset[int] = frozenset()
    """Points that take a whole wheel."""

    open_ended = True
    follows_cache = False

    def cost(self, place: int, known: Known) -> float:
        """As from an empty cache. Any look may reveal another change, so the cache must not choose them."""
        return WHOLE_WHEEL_COST if place in self.dear else 1.0

    @cached_property
    def positions(self) -> tuple[float, ...]:
        """Where each point lies, in minor releases."""
        return tuple(
            one + (0 if self.starts_series(place) else 0.25) for place, one in enumerate(self.series)
        )

    @cached_property
    def coarse_gap(self) -> int:
        """Four minor releases, of PyPI's thirty or so: about a year."""
        return ceil((self.series[-1] + 1) / 8)

    def starts_series(self, place: int) -> bool:
        return place == 0 or self.series[place] != self.series[place - 1]

    def first_looks(self) -> tuple[int, ...]:
        return (len(self.series) - 1,)

    def where_to_look(self, known: Known) -> Iterable[int]:
        lead = known.findings.lead
        return (
            ()
            if lead == Lead.FOUND
            else _Tour(self, known).picks(self.coarse_gap if lead == Lead.IN_SIGHT else 0)
        )

    def where_to_check(self, known: Known) -> Iterable[int]:
        """Two bad releases years apart may have good ones between them."""
        bad, testable, tour = known.findings.having("bad"), known.findings.testable, _Tour(self, known)
        if not bad:
            return ()
        if bad == testable:
            return tour.picks(self.coarse_gap)
        # "Since it could first be tested" needs a look at what lies before.
        before = list(tour.picks(self.coarse_gap, range(bad[0]))) if bad[0] == testable[0] else []
        return before or tour.picks(2.5 * self.coarse_gap, range(bad[0], bad[-1]))

    def last_resorts(self, known: Known) -> Iterable[int]:
        """The last patch of each minor release that ran. A bug that a patch brings lasts until then."""
        ran = {self.series[place] for place in known.findings.testable}
        last = {series: place for place, series in enumerate(self.series) if series in ran}
        return known.untried(reversed(last.values()))

    def likely_fix(self, place: int) -> int | None:
        later = range(place + 1, len(self.series))
        return next((one for one in later if self.starts_series(one)), None)

    def is_exhausted(self, known: Known) -> bool:
        return next(_Tour(self, known).picks(), None) is None

    def weight(self, place: int, *, ends_bug: bool) -> float:
        return 1.0 if self.starts_series(place) else PATCH_FIXES_BUG if ends_bug else PATCH_BRINGS_BUG


class _Tour:
    def __init__(self, survey: ReleasePrior, known: Known) -> None:
        self._survey, self._known, self._judged = survey, known, known.findings.judgements
        self._reached = [place for place, judgement in self._judged.items() if judgement.obstacle is None]
        self._hopeless = all(judgement.obstacle == Obstacle.MISTAKE for judgement in self._judged.values())

    def picks(self, widest_gap: float = 0, within: range | None = None) -> Iterator[int]:
        """Points to try in turn, until no more than `widest_gap` minor releases lie between two that were."""
        tried = sorted([*self._judged, *self._known.findings.waiting])
        while len(tried) < MAX_SURVEY:
            scores = {
                place: promise / (RUN_COST + self._survey.cost(place, self._known))
                for place in self._candidates(tried)
                if (within is None or place in within)
                and (promise := self._promise(place, tried, widest_gap))
            }
            if not scores:
                return
            best = max(scores, key=lambda place: (scores[place], place))
            yield best
            insort(tried, best)

    def _candidates(self, tried: list[int]) -> Iterator[int]:
        """Each X.Y.0, as regressions often live only there, or else its first patch that can be had."""
        series = self._survey.series
        headed = set()
        for place in range(len(series)):
            if place in self._known.unavailable:
                continue
            is_head = series[place] not in headed
            headed.add(series[place])
            if is_head and place not in tried:
                yield place

    def _promise(self, place: int, tried: list[int], widest_gap: float) -> float:
        """How likely it is to show a bug that the points tried have missed. 0 where the gap needs no look."""
        after, positions = bisect(tried, place), self._survey.positions
        sides = tried[max(after - 1, 0) : after + 1]
        distances = [ceil(abs(positions[place] - positions[side])) for side in sides]
        if len(sides) < 2:
            # The ends come first: many bugs are older than the oldest release.
            return len(self._survey.series) * min(distances, default=1)
        width = positions[sides[1]] - positions[sides[0]]
        return _lifetimes_within(*distances) if width > max(widest_gap, self._gap_to_skip(*sides)) else 0

    def _gap_to_skip(self, left: int, right: int) -> float:
        coarse, behaviours = self._survey.coarse_gap, self._known.findings.behaviours
        if not self._reached:
            return (4 if self._hopeless else 1) * coarse + 0.5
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
def _lifetimes_within(before: int, after: int) -> float:
    """The weight of all bad ranges that hold one release and fit between two others. Long ones are rarer."""
    return sum(1 / (older + 1 + newer) for older in range(before) for newer in range(after))

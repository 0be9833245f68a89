"""Where to look when there is no edge to follow: minor releases, from coarse to fine."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterator
from functools import cache
from math import ceil, inf

from repro.criteria.failures import same_failure
from repro.criteria.obstacles import obstacle_in
from repro.model.obstacle import Obstacle
from repro.search.question import MAX_SURVEY, History, Question

# In slim installs.
RUN_COST = 0.15

Costs = Callable[[int], float]


def coarse_gap(question: Question) -> int:
    """Four minor releases, of PyPI's thirty or so: about a year."""
    return ceil((question.series[-1] + 1) / 8)


@cache
def _lifetimes_within(before: int, after: int) -> float:
    """The weight of all bad ranges that hold one release and fit between two others. Long ones are rarer."""
    return sum(1 / (older + 1 + newer) for older in range(before) for newer in range(after))


class Survey:
    def __init__(self, question: Question, history: History, unavailable: Collection[int]) -> None:
        self._question, self._history, self._unavailable = question, history, unavailable
        obstacles = {build: {obstacle_in(run) for run in runs} for build, runs in history.items()}
        self._testable = sorted(build for build, found in obstacles.items() if None in found)
        self._hopeless = not self._testable and all(Obstacle.MISTAKE in found for found in obstacles.values())

    def is_complete(self) -> bool:
        if self._question.commits:
            return all(end in self._history or end in self._unavailable for end in (0, self._question.newest))
        return next(self.picks(lambda build: 1.0), None) is None

    def picks(self, costs: Costs, widest_gap: float = 0, within: range | None = None) -> Iterator[int]:
        """Builds to try in turn, until no more than `widest_gap` minor releases lie between two that were."""
        tried = sorted(self._history)
        while len(tried) < MAX_SURVEY:
            scores = {
                build: promise / (RUN_COST + costs(build))
                for build in self._candidates(tried, costs)
                if (within is None or build in within)
                and (promise := self._promise(build, tried, widest_gap))
            }
            if not scores:
                return
            best = max(scores, key=lambda build: (scores[build], build))
            yield best
            tried.insert(bisect(tried, best), best)

    def _candidates(self, tried: list[int], costs: Costs) -> Iterator[int]:
        """Each X.Y.0, as regressions often live only there, and patch releases that are free."""
        series = self._question.series
        touched = {series[build] for build in tried}
        headed = set()
        for build in range(len(series)):
            if build in self._unavailable:
                continue
            is_head = series[build] not in headed
            headed.add(series[build])
            if build not in tried and (is_head or (series[build] not in touched and not costs(build))):
                yield build

    def _promise(self, build: int, tried: list[int], widest_gap: float) -> float:
        """How likely it is to show a bug that the builds tried have missed. 0 where the gap needs no look."""
        place = bisect(tried, build)
        sides = tried[max(place - 1, 0) : place + 1]
        distances = [ceil(abs(self._position(build) - self._position(side))) for side in sides]
        if len(sides) < 2:
            # The ends come first: many bugs are older than the oldest release.
            return len(self._question.series) * min(distances, default=1)
        width = self._position(sides[1]) - self._position(sides[0])
        return _lifetimes_within(*distances) if width > max(widest_gap, self._gap_to_skip(*sides)) else 0

    def _gap_to_skip(self, left: int, right: int) -> float:
        if not self._testable:
            return (4 if self._hopeless else 1) * coarse_gap(self._question) + 0.5
        if any(side in self._testable or side not in self._history for side in (left, right)):
            return 0
        first, second = self._history[left][0], self._history[right][0]
        outside = right < self._testable[0] or left > self._testable[-1]
        if outside and obstacle_in(first) != Obstacle.ENVIRONMENT and same_failure(first, second):
            return inf  # The API had not arrived yet, or has left.
        return coarse_gap(self._question)

    def _position(self, build: int) -> float:
        return self._question.series[build] + (0 if self._question.starts_series(build) else 0.25)

"""The search: given what is known so far, what to run next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from math import log2

from repro.model.findings import Probe
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.search.prior import MAX_UNTESTABLE_RUN, RUN_COST, Known, Prior
from repro.search.sampling import Sampling

LOOKS_BEFORE_FETCHING_AHEAD = 8
# The share of bugs older than the oldest release.
ALWAYS_THERE = 0.2
# Installing ahead pays only for a build that will probably be wanted.
LIKELY = 0.7


@dataclass(frozen=True)
class Step:
    """What the search wants run now, and what can be prepared meanwhile."""

    probes: tuple[Probe, ...] = ()
    """The runs to make now, one request for each build, in any order. An empty tuple ends the search."""
    likely_next: tuple[int, ...] = ()
    """The indices of the builds that are worth installing while those runs are made."""
    ahead: tuple[Probe, ...] = ()
    """The runs that will probably be requested next.

    They may be made now, but their results must be withheld until the search asks for them.
    """

    def __bool__(self) -> bool:
        return bool(self.probes)


@dataclass(frozen=True)
class OpenRange:
    """A range still to be bisected: the indices of its two ends, and of the untried builds between."""

    left: int
    """-1 when nothing older has been tried."""
    right: int
    candidates: Sequence[int]
    ends_bug: bool = False


@dataclass(frozen=True)
class Split:
    """The build to try next in a bisection, and a guess at which build will be tried after it."""

    place: int
    following: int | None = None
    """The build to try after `place`, if the change turns out to be in the likelier half."""
    is_likely: bool = False


def next_step(question: Question, prior: Prior, known: Known, width: int = 1) -> Step:
    """Returns which builds to run next, and how often.

    `width` is how many builds can run at once. It affects only the work that is done ahead of time.
    """
    search = _Search(question, prior, known, width)
    return (
        search.settle_doubtful_runs()
        or search.check_what_was_given()
        or search.retry_named_bad()
        or search.grant_requests()
        or (question.is_hurried and search.narrow_edges())
        or search.look_for_the_bug()
        or search.rule_out_luck()
        or search.try_likely_fix()
        or search.narrow_edges()
        or search.check_inside_ranges()
        or search.confirm_edges()
        or search.look_where_the_reporter_may_have_been()
    )


class _Search:
    def __init__(self, question: Question, prior: Prior, known: Known, width: int) -> None:
        self.question, self.prior, self.known, self.width = question, prior, known, width
        self.findings, self.judgements = known.findings, known.findings.judgements
        self.sampling = Sampling(question, known)

    def settle_doubtful_runs(self) -> Step:
        return _step(probe for probe in self.findings.reruns if probe.place not in self.known.unavailable)

    def check_what_was_given(self) -> Step:
        question = self.question
        given = [question.bad, question.reported, *self.prior.first_looks(), question.good, question.worked]
        step = self._look_at([*given, *self.findings.waiting])
        if step and question.good is not None and question.bad is not None:
            # Hints are usually right, and then the search goes on between them.
            left, right = sorted((question.good, question.bad))
            between = self._gap(left, right, ends_bug=left == question.bad)
            return Step(step.probes, tuple(self._split(gap).place for gap in between))
        return step or self._look_at(range(question.newest, -1, -1) if question.exhaustive else ())

    def retry_named_bad(self) -> Step:
        return _step(self.sampling.for_passing_bad())

    def grant_requests(self) -> Step:
        return _step(probe for request in self.findings.requests for probe in self.sampling.more(request))

    def look_for_the_bug(self) -> Step:
        return self._look_in_turn(self.prior.where_to_look(self.known))

    def rule_out_luck(self) -> Step:
        return self._repeat_neighbours_of_bad() if self.sampling.chance.flaky else Step()

    def try_likely_fix(self) -> Step:
        """If the reporter's release has the bug, tries the release that is likeliest to have fixed it.

        The search would try that release later anyway. If it is good, the newer ones need no bisecting.
        """
        reported = self.question.reported
        if reported is None or reported not in self.findings.having("bad"):
            return Step()
        fix = self.prior.likely_fix(reported)
        is_open = fix is not None and any(left < fix < right for left, right in self.findings.edges)
        return self._look_at([fix] if is_open else [])

    def narrow_edges(self) -> Step:
        picks = [self._split(gap) for gap in self._gaps()]
        probes = self._look_at(pick.place for pick in picks).probes
        following = {pick.following: pick.is_likely for pick in picks if pick.following is not None}
        # An idle core loses nothing by a guess, as long as that needs no install.
        ready = [place for place in following if not self.known.cost(place)]
        likely = tuple(place for place, is_likely in following.items() if is_likely)
        return Step(probes, likely, self._look_at(ready[: max(0, self.width - len(probes))]).probes)

    def check_inside_ranges(self) -> Step:
        return self._look_in_turn(self.prior.where_to_check(self.known)) or self._look_for_temporary_fix()

    def _look_for_temporary_fix(self) -> Step:
        """Looks for good releases between bad ones, as a reported bug may be fixed and later come back.

        It tries the likeliest fix after the reporter's release, and after the start of each bad range.
        """
        bad = self.findings.having("bad") if self.question.claims else []
        noticed = [self.question.reported, *(right for _, right in self.findings.edges)]
        fixes = (self.prior.likely_fix(place) for place in noticed if place is not None and place in bad)
        return self._look_at(place for place in fixes if place is not None and place < bad[-1])

    def confirm_edges(self) -> Step:
        sides = (side for edge in self.findings.edges for side in edge)
        again = _step(probe for side in sides for probe in self.sampling.to_confirm(side))
        return again or self._repeat_neighbours_of_bad()

    def look_where_the_reporter_may_have_been(self) -> Step:
        claims, findings = self.question.claims, self.findings
        if claims is None or findings.edges or findings.having("bad") or self.question.reported is not None:
            return Step()
        return self._look_in_turn(self.prior.last_resorts(self.known))

    def _repeat_neighbours_of_bad(self) -> Step:
        return _step(probe for edge in self.findings.edges for probe in self.sampling.for_edge(*edge))

    def _gaps(self) -> Iterator[OpenRange]:
        for left, right in self.findings.edges:
            yield from self._gaps_between(left, right)
        if self.findings.testable and self.prior.open_ended:
            yield from self._gaps_beyond(self.findings.testable[0], self.findings.testable[-1])

    def _gaps_between(self, left: int, right: int) -> list[OpenRange]:
        """Returns the range to bisect next between two builds that differ, in a list of at most one.

        Untestable builds split the range into parts. The parts that touch `left` or `right` go first, since
        only a change there can be pinned down without finding another testable build.
        """
        untestable = [place for place in self.judgements if left < place < right]
        ends_bug = self.judgements[left].verdict == "bad"
        parts = [self._gap(*ends, ends_bug) for ends in pairwise([left, *untestable, right])]
        outer = sorted(parts[0] + parts[-1], key=lambda gap: len(gap.candidates))
        inner = [gap for part in parts[1:-1] for gap in part] if len(untestable) < MAX_UNTESTABLE_RUN else []
        return (outer or sorted(inner, key=lambda gap: len(gap.candidates)))[-1:]

    def _gaps_beyond(self, first: int, last: int) -> Iterator[OpenRange]:
        """Yields the ranges to bisect outside `first` and `last`, the oldest and newest testable builds.

        It looks beyond either one if that one is bad. It also looks beyond `last` if no build is bad, since
        whatever makes the newer builds untestable may be the bug.
        """
        if self.judgements[first].verdict == "bad":
            older = [place for place in self.judgements if place < first and not self._is_broken(place)]
            yield from self._gap(max(older, default=-1), first)
        newer = [place for place in self.judgements if place > last]
        if newer and (self.judgements[last].verdict == "bad" or not self.findings.having("bad")):
            yield from self._gap(last, next((one for one in newer if not self._is_broken(one)), newer[-1]))

    def _gap(self, left: int, right: int, ends_bug: bool = False) -> list[OpenRange]:
        candidates = list(self.known.untried(range(left + 1, right)))
        return [OpenRange(left, right, candidates, ends_bug)] if candidates else []

    def _split(self, gap: OpenRange) -> Split:
        return split(self.prior, gap, lambda place: self.prior.cost(place, self.known))

    def _is_broken(self, place: int) -> bool:
        """Returns whether a problem with the machine or the install stopped a build's runs.

        Unlike a missing API, that says nothing about the neighbouring builds.
        """
        return self.judgements[place].obstacle == Obstacle.ENVIRONMENT

    def _look_in_turn(self, places: Iterable[int]) -> Step:
        picks = list(islice(places, self.width + 1))
        # Run further points ahead only if they are installed, so that a needless run wastes no install.
        ready = [place for place in picks[1 : self.width] if not self.known.cost(place)]
        # The first few builds tried often show the bug, and then what was fetched ahead is wasted.
        has_looked_long = len(self.judgements) >= LOOKS_BEFORE_FETCHING_AHEAD
        following = [place for place in picks[1:] if place not in ready and has_looked_long]
        return Step(self._look_at(picks[:1]).probes, tuple(following[:1]), self._look_at(ready).probes)

    def _look_at(self, places: Iterable[int | None]) -> Step:
        return _step(map(self.sampling.first_look, self.known.untried(places)))


def _step(probes: Iterable[Probe]) -> Step:
    by_place: dict[int, Probe] = {}
    for probe in probes:
        by_place.setdefault(probe.place, probe)
    return Step(tuple(by_place.values()))


def split(prior: Prior, gap: OpenRange, cost: Callable[[int], float]) -> Split:
    """Chooses the build at which to bisect a range.

    A suspect commit or its parent comes first. Otherwise it picks the build with the most expected
    information (the entropy of its verdict) per unit of cost.
    """
    for suspect in prior.suspects:
        for place in (suspect, suspect - 1):
            if gap.left < suspect <= gap.right and place in gap.candidates:
                return Split(place)
    best, share_before = _most_informative(prior, gap, cost)
    left, right = (gap.left, best) if share_before > 0.5 else (best, gap.right)
    rest = [place for place in gap.candidates if left < place < right]
    following = (
        _most_informative(prior, OpenRange(left, right, rest, gap.ends_bug), cost)[0] if rest else None
    )
    return Split(best, following, max(share_before, 1 - share_before) >= LIKELY)


def _most_informative(prior: Prior, gap: OpenRange, cost: Callable[[int], float]) -> tuple[int, float]:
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

"""The search: given the evidence so far, what to run next. It keeps no state, so resuming is free."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from repro.criteria.obstacles import obstacle_in
from repro.model.obstacle import Obstacle
from repro.search.bugs import SameFailure
from repro.search.narrowing import Gap, split
from repro.search.question import Evidence
from repro.search.repeats import Probe, Repeats
from repro.search.survey import Costs, coarse_gap
from repro.search.verdicts import Assessment

# After this many untestable builds between two that differ, the rest are left untested.
MAX_UNTESTABLE_RUN = 12
LOOKS_BEFORE_FETCHING_AHEAD = 8


@dataclass(frozen=True)
class Step:
    probes: tuple[Probe, ...] = ()
    """Each is on another build, and none depends on another's result. None at all ends the search."""
    likely_next: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.probes)


def next_step(seen: Assessment, evidence: Evidence, costs: Costs, width: int = 1) -> Step:
    """`width` is how many builds can run at once."""
    search = _Search(seen, evidence, costs, width)
    return (
        search.check_what_was_given()
        or search.repeat_passing_bad()
        or search.check_output_is_stable()
        or search.look_for_the_bug()
        or search.rule_out_luck()
        or search.narrow_edges()
        or search.check_inside_ranges()
        or search.confirm_boundaries()
    )


class _Search:
    def __init__(self, seen: Assessment, evidence: Evidence, costs: Costs, width: int) -> None:
        self.seen, self.question, self.evidence = seen, seen.question, evidence
        self.costs, self.width = costs, width
        self.repeats = Repeats(seen, evidence)

    def check_what_was_given(self) -> Step:
        question = self.question
        given = [
            question.bad,
            question.reported,
            None if question.commits else question.newest,
            question.good,
        ]
        # Builds with runs but no verdict are waiting for a seeded run.
        step = self._look_at([*given, *self.evidence.history])
        if step and question.good is not None and question.bad is not None:
            # Hints are usually right, and then the search goes on between them.
            left, right = sorted((question.good, question.bad))
            between = self._gap(left, right, ends_bug=left == question.bad)
            return Step(step.probes, tuple(split(question, gap, self.costs)[0] for gap in between))
        return step or (self._look_at(range(question.newest, -1, -1)) if question.exhaustive else step)

    def repeat_passing_bad(self) -> Step:
        return _step(self.repeats.for_passing_bad())

    def check_output_is_stable(self) -> Step:
        """Output that differs only between processes would otherwise send the search after false edges."""
        printed = {build: one.output for build, one in self.seen.judgements.items() if one.output is not None}
        return _step(self.repeats.to_confirm(max(printed))) if len(set(printed.values())) > 1 else Step()

    def look_for_the_bug(self) -> Step:
        seen, question = self.seen, self.question
        differs = any(True for _ in seen.edges())
        if question.commits:
            return Step() if differs else self._look_at(islice(self._untried(self._commits_to_try()), 1))
        doubtful = isinstance(seen.bug, SameFailure) and seen.bug.doubtful
        if seen.having("bad") and not doubtful:
            return Step()
        # Outputs that differ are an answer in sight, but they can change and change back.
        in_sight = seen.outputs is not None and len({seen.behaviour(b) for b in seen.having("good")}) > 1
        return self._survey(coarse_gap(question) if in_sight and not question.asserts else 0)

    def rule_out_luck(self) -> Step:
        if not self.seen.flaky:
            return Step()
        return _step(probe for edge in self.seen.edges() for probe in self.repeats.for_edge(*edge))

    def narrow_edges(self) -> Step:
        picks = [split(self.question, gap, self.costs) for gap in self._gaps()]
        step = self._look_at(build for build, _ in picks)
        return Step(step.probes, tuple(following for _, following in picks if following is not None))

    def check_inside_ranges(self) -> Step:
        """Two bad releases years apart may have good ones between them."""
        bad = self.seen.having("bad")
        if not bad or self.question.commits:
            return Step()
        coarse = coarse_gap(self.question)
        if bad == self.seen.testable:
            return self._survey(coarse)
        # "Since it could first be tested" needs a look at what lies before.
        before = self._survey(coarse, range(bad[0])) if bad[0] == self.seen.testable[0] else Step()
        return before or self._survey(2.5 * coarse, range(bad[0], bad[-1]))

    def confirm_boundaries(self) -> Step:
        edges = list(self.seen.edges())
        again = _step(probe for edge in edges for build in edge for probe in self.repeats.to_confirm(build))
        return again or _step(probe for edge in edges for probe in self.repeats.for_edge(*edge))

    def _commits_to_try(self) -> Iterator[int]:
        """The best suspect and its parent, then the testable commit nearest to each end."""
        for suspect in self.question.suspects[:1]:
            yield from (suspect, max(suspect - 1, 0))
        every = range(self.question.newest + 1)
        for inwards in (reversed(every), every):
            for build in islice(inwards, MAX_UNTESTABLE_RUN):
                if build in self.seen.testable:
                    break
                yield build

    def _gaps(self) -> Iterator[Gap]:
        seen, testable = self.seen, self.seen.testable
        for left, right in seen.edges():
            yield from self._gaps_between(left, right)
        if not testable or self.question.commits:
            return
        first, last = testable[0], testable[-1]
        if seen.judgements[first].verdict == "bad":
            older = [build for build in seen.judgements if build < first and not self._is_broken(build)]
            yield from self._gap(max(older, default=-1), first)
        newer = [build for build in seen.judgements if build > last]
        # Where testing stops being possible matters beside the bug, and when it may be the bug.
        if newer and (seen.judgements[last].verdict == "bad" or not seen.having("bad")):
            yield from self._gap(last, next((b for b in newer if not self._is_broken(b)), newer[-1]))

    def _gaps_between(self, left: int, right: int) -> list[Gap]:
        """Untestable builds cut a gap up. Its outer parts come first, since a change may be found there."""
        untestable = [build for build in self.seen.judgements if left < build < right]
        ends_bug = self.seen.judgements[left].verdict == "bad"
        parts = [self._gap(*ends, ends_bug) for ends in pairwise([left, *untestable, right])]
        outer = sorted(parts[0] + parts[-1], key=lambda gap: len(gap.candidates))
        inner = [gap for part in parts[1:-1] for gap in part] if len(untestable) < MAX_UNTESTABLE_RUN else []
        return (outer or sorted(inner, key=lambda gap: len(gap.candidates)))[-1:]

    def _gap(self, left: int, right: int, ends_bug: bool = False) -> list[Gap]:
        candidates = list(self._untried(range(left + 1, right)))
        return [Gap(left, right, candidates, ends_bug)] if candidates else []

    def _is_broken(self, build: int) -> bool:
        """A broken build says nothing about its neighbours, unlike one that lacks an API."""
        return obstacle_in(self.seen.judgements[build].example) == Obstacle.ENVIRONMENT

    def _survey(self, widest_gap: float, within: range | None = None) -> Step:
        picks = list(islice(self.seen.survey.picks(self.costs, widest_gap, within), self.width + 1))
        # More than one at a time only when a needless one wastes no install.
        now = picks[:1] + [build for build in picks[1 : self.width] if not self.costs(build)]
        # The first few looks often find the bug, and then what was fetched ahead is wasted.
        long_survey = len(self.seen.judgements) >= LOOKS_BEFORE_FETCHING_AHEAD
        following = [build for build in picks if build not in now and long_survey]
        return Step(self._look_at(now).probes, tuple(following[:1]))

    def _look_at(self, builds: Iterable[int | None]) -> Step:
        return _step(map(self.repeats.first_look, self._untried(builds)))

    def _untried(self, builds: Iterable[int | None]) -> Iterator[int]:
        for build in builds:
            if (
                build is not None
                and build not in self.seen.judgements
                and build not in self.evidence.unavailable
            ):
                yield build


def _step(probes: Iterable[Probe]) -> Step:
    by_build: dict[int, Probe] = {}
    for probe in probes:
        by_build.setdefault(probe.build, probe)
    return Step(tuple(by_build.values()))

"""How many times to run at a point."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from repro.model.findings import MOST_RUNS, Probe
from repro.model.question import Question
from repro.search.chance import Chance
from repro.search.prior import Known

RUNS_BEFORE_REJECTING_BAD = 60
# Enough to estimate a rate by.
ENOUGH_FAILURES = 5
ENOUGH_RANDOM_FAILURES = 8
MOST_FRESH_RUNS = 30


class Sampling:
    def __init__(self, question: Question, known: Known) -> None:
        self._question, self._findings, self._unavailable = question, known.findings, known.unavailable
        self._judgements = known.findings.judgements
        self._shown = sum(judgement.bad_runs for judgement in self._judgements.values())
        self.chance = Chance(question, known.findings)

    def first_look(self, place: int) -> Probe:
        """Repeats are nearly free, and show at once if a failure or an output comes only sometimes."""
        return self._within_limits(self._first_look(place))

    def for_passing_bad(self) -> list[Probe]:
        """A `--bad` that passes may be a bug that shows only sometimes."""
        place = self._question.bad
        if place is None or place not in self._findings.having("good") or self._question.traits.counts_errors:
            return []
        wanted = self._question.runs or RUNS_BEFORE_REJECTING_BAD
        return self.more(_in_earnest(place, wanted - len(self._judgements[place].runs)))

    def for_edge(self, left: int, right: int) -> Iterator[Probe]:
        """Pass often enough beside the bug for that not to be luck."""
        chance = self.chance
        for bad, other in ((left, right), (right, left)):
            if self._judgements[bad].verdict != "bad" or not self._findings.by_chance:
                continue
            lacking = chance.rate_at(bad).passes_needed(MOST_RUNS) - chance.trials(other)
            passes = Probe(other, lacking, enough=1, fresh_every=MOST_RUNS if chance.flaky else 1)
            failures = ENOUGH_FAILURES - self._judgements[bad].bad_runs if chance.flaky else 0
            estimate = self.more(Probe(bad, MOST_RUNS, enough=failures)) if failures > 0 else []
            yield from estimate or self.more(passes)

    def to_confirm(self, place: int) -> list[Probe]:
        """One side of a change, again in fresh processes."""
        judgement = self._judgements[place]
        if judgement.wanted:
            return self.more(judgement.wanted)
        if judgement.fresh_runs < 2:
            return self.more(Probe(place))
        if judgement.verdict != "bad" or not self._findings.by_chance:
            return []
        if not self.chance.flaky and (lacking := self._failures_to_rule_out_luck(place)):
            return self.more(Probe(place, lacking, reuses_kernels=True))
        if judgement.bad_when_fresh:
            return []
        patience = min(MOST_FRESH_RUNS, ceil(4 / self.chance.rate_at(place).estimate))
        return self.more(Probe(place, patience - judgement.fresh_runs, enough=1, fresh_every=1))

    def more(self, probe: Probe) -> list[Probe]:
        """As much of the probe as may still be run."""
        probe = self._within_limits(probe)
        return [probe] if probe.runs > 0 and probe.place not in self._unavailable else []

    def _failures_to_rule_out_luck(self, place: int) -> int:
        """A slow script has had no free repeats, so a few failures in a row may still be a coin's."""
        example = self._judgements[place].example
        if self._question.traits.counts_errors or example.outcome == "timeout":
            return 0
        return max(0, (ENOUGH_RANDOM_FAILURES if example.random else ENOUGH_FAILURES) - self._shown)

    def _first_look(self, place: int) -> Probe:
        question = self._question
        if self.chance.flaky:
            return Probe(place, self.chance.rate.passes_needed(MOST_RUNS), enough=1)
        if question.traits.counts_errors and not question.runs:
            return Probe(place)
        if self._shown < ENOUGH_FAILURES and not self._findings.seeded:
            if question.runs:
                return _in_earnest(place, question.runs)
            if place in (question.bad, question.reported):
                return replace(_in_earnest(place, RUNS_BEFORE_REJECTING_BAD), seconds=1.5)
            if place == question.newest != question.good:
                return Probe(place, RUNS_BEFORE_REJECTING_BAD, seconds=1.5, enough=ENOUGH_FAILURES)
            if any(judgement.example.random for judgement in self._judgements.values()):
                return Probe(place, 30, seconds=1.5, enough=ENOUGH_FAILURES)
        return Probe(place, 8, seconds=0.15, enough=ENOUGH_FAILURES)

    def _within_limits(self, probe: Probe) -> Probe:
        done = len(self._judgements[probe.place].runs) if probe.place in self._judgements else 0
        return replace(
            probe,
            runs=min(probe.runs, (self._question.runs or MOST_RUNS) - done),
            fresh_every=1 if self._findings.fresh_only else probe.fresh_every,
            timeout=self._findings.timeout,
        )


def _in_earnest(place: int, runs: int) -> Probe:
    """Spread over several fresh processes, in case it is the process that decides."""
    return Probe(place, runs, enough=ENOUGH_FAILURES, fresh_every=max(ceil(runs / 5), ENOUGH_FAILURES))

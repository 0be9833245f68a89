"""Decides how many times to run the target on each build."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from repro.model.findings import MOST_RUNS, Probe
from repro.model.question import Question
from repro.search.chance import Chance
from repro.search.prior import Known

RUNS_BEFORE_REJECTING_BAD = 60
# This many bad runs are enough to estimate a bug's rate.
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
        """Returns the request for a build's first runs.

        It usually asks for repeats, which are nearly free and show at once if a failure or output is flaky.
        """
        return self._within_limits(self._first_look(place))

    def for_passing_bad(self) -> list[Probe]:
        """Returns more runs for a `--bad` release that has passed so far, in case the bug is flaky."""
        place = self._question.bad
        if place is None or place not in self._findings.having("good") or self._question.traits.counts_errors:
            return []
        wanted = self._question.runs or RUNS_BEFORE_REJECTING_BAD
        return self.more(_across_processes(place, wanted - len(self._judgements[place].runs)))

    def for_edge(self, left: int, right: int) -> Iterator[Probe]:
        """Yields requests for more runs, to make sure that a build next to a bad one did not pass by luck.

        For a flaky bug the bad build is repeated first, to learn how often it fails.
        """
        chance = self.chance
        for bad, other in ((left, right), (right, left)):
            if self._judgements[bad].verdict != "bad" or not self._findings.may_be_flaky:
                continue
            lacking = chance.rate_at(bad).passes_needed(MOST_RUNS) - chance.trials(other)
            passes = Probe(other, lacking, enough=1, fresh_every=MOST_RUNS if chance.flaky else 1)
            failures = ENOUGH_FAILURES - self._judgements[bad].bad_runs if chance.flaky else 0
            estimate = self.more(Probe(bad, MOST_RUNS, enough=failures)) if failures > 0 else []
            yield from estimate or self.more(passes)

    def to_confirm(self, place: int) -> list[Probe]:
        """Returns a request for the runs still needed to trust the verdict of a build next to a change.

        The build needs two runs in fresh processes. A bad one is also repeated to tell whether the bug is
        flaky, and whether it shows without forking.
        """
        judgement = self._judgements[place]
        if judgement.wanted:
            return self.more(judgement.wanted)
        if judgement.fresh_runs < 2:
            return self.more(Probe(place))
        if judgement.verdict != "bad" or not self._findings.may_be_flaky:
            return []
        if not self.chance.flaky and (lacking := self._failures_to_rule_out_luck(place)):
            return self.more(Probe(place, lacking, reuses_kernels=True))
        if judgement.bad_when_fresh:
            return []
        most_runs = min(MOST_FRESH_RUNS, ceil(4 / self.chance.rate_at(place).estimate))
        return self.more(Probe(place, most_runs - judgement.fresh_runs, enough=1, fresh_every=1))

    def more(self, probe: Probe) -> list[Probe]:
        """Cuts a request down to the runs still allowed on its build. The list is empty if none is left."""
        probe = self._within_limits(probe)
        return [probe] if probe.runs > 0 and probe.place not in self._unavailable else []

    def _failures_to_rule_out_luck(self, place: int) -> int:
        """Returns how many more bad runs are needed to believe that the bug shows every time.

        A slow script gets few repeats at first, so a flaky bug could have shown in all of them by chance.
        """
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
                return _across_processes(place, question.runs)
            if place in (question.bad, question.reported):
                return replace(_across_processes(place, RUNS_BEFORE_REJECTING_BAD), seconds=1.5)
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


def _across_processes(place: int, runs: int) -> Probe:
    """Returns a request for runs spread over several fresh processes, in case only some have the bug."""
    return Probe(place, runs, enough=ENOUGH_FAILURES, fresh_every=max(ceil(runs / 5), ENOUGH_FAILURES))

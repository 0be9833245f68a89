"""How many times to run a build."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

from repro.search.bugs import AnyFailure, Bug, SameFailure, SameOutput
from repro.search.question import Evidence
from repro.search.verdicts import Assessment

RUNS_BEFORE_REJECTING_BAD = 60
MOST_RUNS = 400
# Enough to estimate a rate by.
ENOUGH_FAILURES = 5
ENOUGH_RANDOM_FAILURES = 8
MOST_FRESH_RUNS = 30
FRESH_RUNS_FOR_OUTPUT = 3


@dataclass(frozen=True)
class Probe:
    """Run a build, then repeat until one of the limits is reached."""

    build: int
    runs: int = 1
    seconds: float | None = None
    """For the repeats, when they are only worth having if cheap."""
    enough: int | None = None
    """Stop when this many runs have shown the bug."""
    fresh_every: int = MOST_RUNS
    """The first run, and every so many after it, start a fresh process. The others are forks."""
    bug: Bug | None = None
    seed: int | None = None


class Repeats:
    def __init__(self, seen: Assessment, evidence: Evidence) -> None:
        self._seen, self._evidence, self._question = seen, evidence, seen.question

    def first_look(self, build: int) -> Probe:
        """Repeats are nearly free, and show at once if a failure or an output comes only sometimes."""
        return self._completed(self._first_look(build))

    def for_passing_bad(self) -> Iterator[Probe]:
        """A `--bad` that passes may be a bug that shows only sometimes."""
        build = self._question.bad
        if build is not None and build in self._seen.having("good") and not self._question.counts_errors:
            wanted = self._question.runs or RUNS_BEFORE_REJECTING_BAD
            yield from self._more(_in_earnest(build, wanted - len(self._seen.judgements[build].runs)))

    def for_edge(self, left: int, right: int) -> Iterator[Probe]:
        """Pass often enough beside the bug for that not to be luck."""
        seen = self._seen
        for bad, other in ((left, right), (right, left)):
            if seen.judgements[bad].verdict != "bad" or isinstance(seen.bug, SameOutput):
                continue
            lacking = seen.rate_at(bad).passes_needed(MOST_RUNS) - seen.trials(other)
            passes = Probe(other, lacking, enough=1, fresh_every=MOST_RUNS if seen.flaky else 1)
            failures = ENOUGH_FAILURES - seen.judgements[bad].bad_runs if seen.flaky else 0
            estimate = self._more(Probe(bad, MOST_RUNS, enough=failures)) if failures > 0 else []
            yield from estimate or self._more(passes)

    def to_confirm(self, build: int) -> list[Probe]:
        """One side of a boundary, again in fresh processes."""
        seen, judgement = self._seen, self._seen.judgements[build]
        fresh = judgement.fresh_runs
        if seen.outputs and judgement.example.passed:
            # Forks share their hash seed, so only fresh processes show that the order of a set varies.
            return self._more(Probe(build, 4, seconds=1)) if len(fresh) < FRESH_RUNS_FOR_OUTPUT else []
        if len(fresh) < 2:
            return self._more(Probe(build))
        if (
            judgement.verdict == "bad"
            and not seen.flaky
            and (lacking := self._failures_to_rule_out_luck(build))
        ):
            return self._more(Probe(build, lacking))
        if judgement.verdict == "bad" and seen.bug and not any(map(seen.bug.shows, fresh)):
            patience = min(MOST_FRESH_RUNS, ceil(4 / seen.rate_at(build).estimate))
            return self._more(Probe(build, patience - len(fresh), enough=1, fresh_every=1))
        return []

    def _failures_to_rule_out_luck(self, build: int) -> int:
        """A slow script has had no free repeats, so a few failures in a row may still be a coin's."""
        example = self._seen.judgements[build].example
        if self._question.counts_errors or example.outcome == "timeout":
            return 0
        shown = sum(judgement.bad_runs for judgement in self._seen.judgements.values())
        return max(0, (ENOUGH_RANDOM_FAILURES if example.random else ENOUGH_FAILURES) - shown)

    def _first_look(self, build: int) -> Probe:
        seen, question = self._seen, self._question
        if seen.flaky:
            return Probe(build, seen.rate.passes_needed(MOST_RUNS), enough=1)
        if question.counts_errors and not question.runs:
            return Probe(build)
        shown = sum(judgement.bad_runs for judgement in seen.judgements.values())
        if shown < ENOUGH_FAILURES and not (seen.outputs and seen.outputs.seed is not None):
            if question.runs:
                return _in_earnest(build, question.runs)
            if build in (question.bad, question.reported):
                return replace(_in_earnest(build, RUNS_BEFORE_REJECTING_BAD), seconds=1.5)
            if build == question.newest != question.good:
                return Probe(build, RUNS_BEFORE_REJECTING_BAD, seconds=1.5, enough=ENOUGH_FAILURES)
            if any(judgement.example.random for judgement in seen.judgements.values()):
                return Probe(build, 30, seconds=1.5, enough=ENOUGH_FAILURES)
        return Probe(build, 8, seconds=0.15, enough=ENOUGH_FAILURES)

    def _more(self, probe: Probe) -> list[Probe]:
        probe = self._completed(probe)
        return [probe] if probe.runs > 0 and probe.build not in self._evidence.unavailable else []

    def _completed(self, probe: Probe) -> Probe:
        seen = self._seen
        done = len(seen.judgements[probe.build].runs) if probe.build in seen.judgements else 0
        doubtful = isinstance(seen.bug, SameFailure) and seen.bug.doubtful
        any_will_do = seen.bug is None or isinstance(seen.bug, SameOutput) or doubtful
        return replace(
            probe,
            runs=min(probe.runs, (self._question.runs or MOST_RUNS) - done),
            fresh_every=1 if seen.forks_mislead else probe.fresh_every,
            bug=AnyFailure() if any_will_do else seen.bug,
            seed=seen.outputs.seed if seen.outputs else None,
        )


def _in_earnest(build: int, runs: int) -> Probe:
    """Spread over several fresh processes, in case it is the process that decides."""
    return Probe(build, runs, enough=ENOUGH_FAILURES, fresh_every=max(ceil(runs / 5), ENOUGH_FAILURES))

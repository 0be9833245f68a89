"""How many times to run a build."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

from repro.bisection.bugs import AnyFailure, Bug, SameFailure, SameOutput
from repro.bisection.question import Evidence
from repro.bisection.verdicts import Assessment

RUNS_BEFORE_REJECTING_BAD = 60
MOST_RUNS = 400
# Enough to estimate a rate by.
ENOUGH_FAILURES = 5
MOST_FRESH_RUNS = 30


@dataclass(frozen=True)
class Probe:
    """Run a build once in a fresh process, then repeat until one of the limits is reached."""

    build: int
    runs: int = 1
    seconds: float | None = None
    """For the repeats, when they are only worth having if cheap."""
    bug: Bug | None = None
    enough: int | None = None
    """Stop when this many runs have shown the bug."""
    seed: int | None = None
    fork: bool = True


class Repeats:
    def __init__(self, seen: Assessment, evidence: Evidence) -> None:
        self._seen, self._evidence, self._question = seen, evidence, seen.question

    def first_look(self, build: int) -> Probe:
        """Repeats are nearly free, and show at once if a failure or an output comes only sometimes."""
        seen, question = self._seen, self._question
        if question.counts_errors and not question.runs:
            return self._probe(build, 1)
        if seen.flaky:
            return self._probe(build, seen.rate.passes_needed(MOST_RUNS), enough=1)
        settled = seen.rate.shown >= ENOUGH_FAILURES or (seen.outputs and seen.outputs.seed is not None)
        if not settled:
            if question.runs:
                return self._probe(build, question.runs, enough=ENOUGH_FAILURES)
            if build in (question.bad, question.reported):
                return self._probe(build, RUNS_BEFORE_REJECTING_BAD, seconds=5, enough=ENOUGH_FAILURES)
            if build == question.newest:
                return self._probe(build, RUNS_BEFORE_REJECTING_BAD, seconds=1.5, enough=ENOUGH_FAILURES)
            if any(judgement.example.random for judgement in seen.judgements.values()):
                return self._probe(build, 30, seconds=1.5, enough=ENOUGH_FAILURES)
        return self._probe(build, 8, seconds=0.15, enough=2)

    def for_passing_bad(self) -> Iterator[Probe]:
        """A `--bad` that passes may be a bug that shows only sometimes."""
        build = self._question.bad
        judgement = self._seen.judgements.get(build) if build is not None else None
        if (
            build is not None
            and judgement
            and judgement.verdict == "good"
            and not self._question.counts_errors
        ):
            wanted = self._question.runs or RUNS_BEFORE_REJECTING_BAD
            yield from self._more(build, wanted - len(judgement.runs), enough=ENOUGH_FAILURES)

    def for_edge(self, left: int, right: int) -> Iterator[Probe]:
        """Pass often enough beside the bug for that not to be luck."""
        judgements = self._seen.judgements
        for bad, other in ((left, right), (right, left)):
            if judgements[bad].verdict == "bad" and not isinstance(self._seen.bug, SameOutput):
                needed = self._seen.rate_at(bad).passes_needed(MOST_RUNS)
                lacking = ENOUGH_FAILURES - judgements[bad].bad_runs
                estimate = (
                    list(self._more(bad, MOST_RUNS, enough=lacking))
                    if self._seen.flaky and lacking > 0
                    else []
                )
                yield from estimate or self._more(other, needed - len(judgements[other].runs), enough=1)

    def to_confirm(self, build: int) -> Iterator[Probe]:
        """One side of a boundary, again in fresh processes."""
        seen, judgement = self._seen, self._seen.judgements[build]
        fresh = [run for run in judgement.runs if not run.forked]
        if seen.outputs and judgement.example.passed:
            # Forks share their hash seed, so only fresh processes show that the order of a set varies.
            if len(fresh) < 3:
                yield from self._more(build, 4, seconds=1)
        elif len(fresh) < 2:
            yield from self._more(build, 1)
        elif judgement.verdict == "bad" and seen.bug and not any(map(seen.bug.shows, fresh)):
            patience = min(MOST_FRESH_RUNS, ceil(4 / seen.rate_at(build).estimate))
            for probe in self._more(build, patience - len(fresh), enough=1):
                yield replace(probe, fork=False)

    def _more(
        self, build: int, runs: int, *, seconds: float | None = None, enough: int | None = None
    ) -> Iterator[Probe]:
        probe = self._probe(build, runs, seconds=seconds, enough=enough)
        if probe.runs > 0 and build not in self._evidence.unavailable:
            yield probe

    def _probe(
        self, build: int, runs: int, *, seconds: float | None = None, enough: int | None = None
    ) -> Probe:
        seen = self._seen
        judged = len(seen.judgements[build].runs) if build in seen.judgements else 0
        room = (self._question.runs or MOST_RUNS) - judged
        doubtful = isinstance(seen.bug, SameFailure) and seen.bug.doubtful
        bug = AnyFailure() if seen.bug is None or isinstance(seen.bug, SameOutput) or doubtful else seen.bug
        seed = seen.outputs.seed if seen.outputs else None
        return Probe(build, min(runs, room), seconds, bug, enough, seed, fork=not seen.forks_mislead)

"""Detects when forked repeats behave differently from fresh processes.

Forks share a hash seed and a memory layout, and skip Python's shutdown, which matters to a few bugs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import comb

from repro.criteria.obstacles import is_real_failure
from repro.criteria.reported.wording import is_in
from repro.model.claims import Claims
from repro.model.findings import Probe
from repro.model.observation import History, Observation

# Whether each run failed: a fresh process first, then its forks.
Family = list[bool]
_FRESH_RUNS_AT_ONCE = 10
_CHANCE = 0.001
# To check a failure seen only in forks, fresh processes are run until this many failures would be expected at
# the forks' rate, but no more than this many runs.
_FAILURES_AWAITED, _MOST_FRESH_RUNS = 10, 400


class Forks:
    """Checks forks against fresh processes. A failure seen only in forks may be caused by forking."""

    def __init__(self, history: History, claims: Claims | None) -> None:
        self._history, self._claims = history, claims.to_check if claims else ()
        failures = [(place, run) for place, runs in history.items() for run in runs if is_real_failure(run)]
        self._fresh_kinds = {_kind(run) for _, run in failures if not run.forked or self._is_pasted(run)}
        self._doubted = [(place, run) for place, run in failures if _kind(run) not in self._fresh_kinds]
        self._places = dict(self._doubted)
        runs = [run for place in self._places for run in history[place]]
        self._forks = sum(run.forked for run in runs)
        self._fresh = len(runs) - self._forks

    @cached_property
    def are_misleading(self) -> bool:
        builds = [_families(runs) for runs in self._history.values()]
        count = len(self._doubted)
        only_forks_fail = comb(self._forks, count) / comb(self._forks + self._fresh, count) < _CHANCE
        # A reported crash may need a certain memory layout, so forks that have it are never dismissed.
        if any(claim.kind == "crash" for claim in self._claims):
            only_forks_fail &= not any(run.outcome == "signal" for _, run in self._doubted)
        return (
            only_forks_fail or any(map(_only_fresh_runs_fail, builds)) or _forks_follow_their_parent(builds)
        )

    @property
    def undecided(self) -> tuple[int, ...]:
        return () if self.are_misleading else tuple(self._places)

    def evidence(self) -> History:
        """Returns the runs to judge. Forked runs are dropped if forks behave unlike fresh processes.

        Until that is settled, a build where only forked runs failed is made untestable rather than good.
        """
        history = self._history
        if self.are_misleading:
            return {place: [run for run in runs if not run.forked] for place, runs in history.items()}
        doubted = {
            place: [self._doubt(run, one) for run in history[place]] for place, one in self._places.items()
        }
        return {**history, **doubted}

    def reruns(self, timeout: float | None) -> Iterator[Probe]:
        for place in self.undecided[:1]:
            if self._fresh < min(_MOST_FRESH_RUNS, _FAILURES_AWAITED * self._forks / len(self._doubted)):
                yield Probe(place, _FRESH_RUNS_AT_ONCE, enough=1, fresh_every=1, timeout=timeout)

    def _is_pasted(self, run: Observation) -> bool:
        """Whether the report pastes this error, which shows that it happens without forking too."""
        pasted = (one for claim in self._claims if claim.kind == "error" for one in claim.complaints)
        return any(is_in(one, run.error) for one in pasted)

    def _doubt(self, run: Observation, failure: Observation) -> Observation:
        if _kind(run) in self._fresh_kinds:
            return run
        why = f"only forked repeats failed, and no fresh process: {failure.headline}"
        return replace(run, outcome="skipped", name="", message=why, line=None, place="", part="")


def _kind(run: Observation) -> tuple[str, str]:
    return run.outcome, run.name


def _families(runs: Sequence[Observation]) -> list[Family]:
    families: list[Family] = []
    for run in runs:
        if not (run.forked and families):
            families.append([])
        families[-1].append(is_real_failure(run))
    return families


def _only_fresh_runs_fail(families: Sequence[Family]) -> bool:
    forks = [failed for family in families for failed in family[1:]]
    return (
        len(families) >= 2 and all(family[0] for family in families) and len(forks) >= 20 and not any(forks)
    )


def _forks_follow_their_parent(builds: Sequence[Sequence[Family]]) -> bool:
    """Whether forks just repeat their parent's outcome, and so are not independent tries.

    That is so if one build's fresh processes both pass and fail, no fork differs from its parent, and some
    failing parent has at least three forks.
    """
    families = [family for build in builds for family in build]
    varies = any(len({family[0] for family in build}) > 1 for build in builds)
    follows = any(len(family) >= 4 and all(family) for family in families)
    return varies and follows and all(len(set(family)) == 1 for family in families)

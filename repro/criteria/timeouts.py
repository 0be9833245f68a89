"""Distinguishes a hang from a run that only needed a little longer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

from repro.criteria.likeness import is_crash
from repro.model.findings import Probe
from repro.model.observation import History, Observation

# A busy machine can slow a run several times over, so a hang must outlast the slowest run by this factor.
HANG_FACTOR = 5
# When this many builds time out and none finishes, the limit itself may be too short.
POINTS_BEFORE_DOUBT = 3


@dataclass(frozen=True)
class Timeouts:
    history: History

    @cached_property
    def slowest(self) -> float:
        """The seconds taken by the slowest run that ended by itself."""
        runs = (run for runs in self.history.values() for run in runs)
        return max((run.seconds for run in runs if not is_crash(run)), default=0.0)

    @cached_property
    def cut_short(self) -> dict[int, list[Observation]]:
        """The timed-out runs that may have been only slow, by build index.

        Their limit was less than `HANG_FACTOR` times the slowest finished run.
        """
        found = {place: list(filter(self._is_cut_short, runs)) for place, runs in self.history.items()}
        return {place: runs for place, runs in found.items() if runs}

    @property
    def timeout(self) -> float | None:
        """A longer time limit for further runs, once the user's has proved too tight. Otherwise None."""
        return ceil(2 * HANG_FACTOR * self.slowest) if self.cut_short else None

    def evidence(self) -> History:
        """Returns the runs without those that were cut short. A build with no others becomes untestable."""
        kept = dict(self.history)
        for place, (first, *_) in self.cut_short.items():
            why = f"{first.message}, but it can take {self.slowest:.3g} s to finish; raise --timeout"
            others = [run for run in kept[place] if not self._is_cut_short(run)]
            kept[place] = others or [replace(first, outcome="skipped", message=why, line=None)]
        return kept

    def reruns(self) -> Iterator[Probe]:
        """Yields requests to repeat timed-out runs with a longer limit."""
        for place, short in self.cut_short.items():
            tight = max(run.limit or 0 for run in short)
            owed = len(short) - sum((run.limit or 0) > tight for run in self.history[place])
            if owed > 0:
                yield Probe(place, owed, enough=1, timeout=self.timeout)
        if not self.cut_short:
            yield from self._to_see_one_finish()

    def _to_see_one_finish(self) -> Iterator[Probe]:
        runs = [(place, run) for place, runs in self.history.items() for run in runs]
        hangs = [(place, run.limit) for place, run in runs if run.outcome == "timeout" and run.limit]
        limits, places = {limit for _, limit in hangs}, {place for place, _ in hangs}
        finished = any(run.passed or run.deliberate for _, run in runs)
        if not finished and len(limits) == 1 and len(places) >= POINTS_BEFORE_DOUBT:
            yield Probe(max(places), timeout=HANG_FACTOR * limits.pop())

    def _is_cut_short(self, run: Observation) -> bool:
        return run.outcome == "timeout" and run.limit is not None and run.limit < HANG_FACTOR * self.slowest

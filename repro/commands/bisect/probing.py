"""Carries out a search's steps, and holds what they have shown. It does not know what the bug is."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from repro.axes.axis import Axis
from repro.commands.documents import problem
from repro.errors import NoAnswerError
from repro.model.findings import Findings, Probe
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import Cost, Problem
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.session import CancelledError
from repro.search.prior import Known
from repro.search.steps import Step

# After this many failed installs in a row the network is taken to be down, and only cached builds are used.
INSTALL_FAILURES_IN_A_ROW = 3


class Probing:
    def __init__(self, axis: Axis, runner: Runner, one_run: Repeats) -> None:
        self.axis, self.runner, self.one_run = axis, runner, one_run
        self.width = 1 if axis.one_at_a_time else runner.width_for([one_run.job])
        self.history: dict[int, list[Observation]] = {place: [] for place in range(len(axis.points))}
        recalled = (runner.recall(point, one_run) for point in axis.points)
        # Runs that the search has not asked for yet. It would take another path if it saw them early.
        self.held = {place: runs for place, runs in enumerate(recalled) if runs}
        self.recalled = set(self.held)
        if axis.prior.follows_cache:
            self.reveal(self.recalled)
        runner.say_what_was_reused()
        self.unavailable: set[int] = set()
        self.prefetched: set[int] = set()
        self.problems: list[Problem] = []
        self.failures_in_a_row = 0
        self._aside: list[int] = []
        self.started, self.spent_before = time.monotonic(), runner.executor.spent()

    def known(self, findings: Findings) -> Known:
        return Known(findings, self.unavailable, self._costs().__getitem__)

    def cost(self) -> Cost:
        installs, downloaded = self.runner.executor.spent()
        made = sum(map(len, [*self.history.values(), *self.held.values()])) - self.runner.reused
        return Cost(
            installs=installs - self.spent_before[0],
            runs=made + sum(self._aside),
            downloaded_bytes=downloaded - self.spent_before[1],
            seconds=round(time.monotonic() - self.started, 1),
        )

    def take(self, step: Step, trial_for: Callable[[Probe], Repeats]) -> None:
        costs = self._costs()
        revealed = self.reveal(probe.place for probe in step.probes)
        now = [probe for probe in step.probes if probe.place not in revealed]
        if not now:
            return
        self._prefetch(step, costs)
        tasks = [partial(self._probe, probe.place, trial_for(probe), costs) for probe in now]
        ahead = [probe for probe in step.ahead if probe.place not in self.held]
        tasks += [partial(self._run_ahead, probe.place, trial_for(probe)) for probe in ahead]
        self.runner.in_parallel(tasks, self.width)

    def aside(self, point: Point, trial: Repeats) -> list[Observation]:
        """Runs that check the answer, and are no part of the search."""
        runs = list(self.runner.observe(point, trial))
        self._aside.append(len(runs))
        return runs

    def reveal(self, places: Iterable[int]) -> set[int]:
        revealed = self.held.keys() & places
        for place in revealed:
            self.history[place] += self.held.pop(place)
        return revealed

    def _run_ahead(self, place: int, trial: Repeats) -> None:
        """A failure is left for when the point is really needed."""
        point = self.axis.points[place]
        with suppress(NoAnswerError), self.runner.progress.task(f"Running on {point.label}"):
            self.held[place] = list(self.runner.observe(point, trial))

    def _probe(self, place: int, trial: Repeats, costs: Sequence[float]) -> None:
        point = self.axis.points[place]
        if place in self.unavailable:
            return
        try:
            with self.runner.progress.task(f"Running on {point.label}"):
                for run in self.runner.observe(point, trial):
                    self.history[place].append(run)
        except CancelledError:
            raise
        except NoAnswerError as error:
            self._do_without(place, point, error, costs)
        else:
            self.failures_in_a_row = 0 if costs[place] else self.failures_in_a_row

    def _do_without(self, place: int, point: Point, error: NoAnswerError, costs: Sequence[float]) -> None:
        self.problems.append(problem(error, build=point.build))
        self.unavailable.add(place)
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= INSTALL_FAILURES_IN_A_ROW:
            self.unavailable.update(
                other
                for other, cost in enumerate(costs)
                if cost and not self.history[other] and other not in self.held
            )

    def _prefetch(self, step: Step, costs: Sequence[float]) -> None:
        """Fetch likely next builds while these run, but never gamble on a dearer one."""
        usual = min(filter(None, costs), default=0)
        for place in set(step.likely_next) - self.prefetched:
            if self.width > 1 and place not in self.held and 0 < costs[place] <= 2 * usual:
                self.prefetched.add(place)
                self.runner.prefetch(self.axis.points[place], self.one_run.job)

    def _costs(self) -> list[float]:
        return [self.runner.executor.install_cost(point.build) for point in self.axis.points]

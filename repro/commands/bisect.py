"""`repro bisect`: ask the search what to run, run it, and stop when it has no more questions."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial

from repro.commands.bisect_document import add_confirmation, bisect_document
from repro.commands.bisect_plan import BisectPlan, question_for
from repro.commands.documents import problem
from repro.commands.journal import Journal, fingerprint
from repro.commands.lab import Lab
from repro.commands.probing import ProbeTrial
from repro.commands.trials import ReproducerTrial
from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import BisectResult, Cost, Problem
from repro.running.neighbours import local_sources
from repro.running.session import CancelledError
from repro.search.explain import detail_of
from repro.search.question import Evidence
from repro.search.repeats import Probe
from repro.search.search import Step, next_step
from repro.search.verdicts import Assessment, assess, judge
from repro.targets.model import Reproducer, Target

__all__ = ["BisectPlan", "bisect_target"]

# After this many failed installs in a row the network is taken to be down, and only cached builds are used.
INSTALL_FAILURES_IN_A_ROW = 3


def bisect_target(
    target: Target, builds: Sequence[Build], lab: Lab, plan: BisectPlan, journal: Journal | None = None
) -> BisectResult:
    """`builds` are oldest first."""
    bisection = _Bisection(target, builds, lab, plan, journal or Journal())
    with lab.progress.task("Searching"):
        seen = bisection.search()
    result = bisect_document(
        target, builds, plan, seen, bisection.problems, bisection.cost(), lab.executor.machine()
    )
    if plan.confirm_full and result.changes:
        try:
            with lab.progress.task("Repeating on whole wheels"):
                result = add_confirmation(result, bisection.disagreeing_whole_wheels(seen))
        except NoAnswerError as error:
            result = replace(result, notes=(*result.notes, f"Not confirmed on whole wheels: {error}"))
        result = replace(result, cost=bisection.cost())
    return result


class _Bisection:
    def __init__(
        self, target: Target, builds: Sequence[Build], lab: Lab, plan: BisectPlan, journal: Journal
    ) -> None:
        self.target, self.builds, self.lab, self.plan, self.journal = target, builds, lab, plan, journal
        self.question = question_for(target, builds, plan)
        self.job = lab.job_for(target)
        self.key = fingerprint(
            asdict(self.job), local_sources(self.job), getattr(target, "default_size", None)
        )
        self.width = 1 if self.question.commits else lab.width_for([target])
        self.history = {index: journal.past(build, self.key) for index, build in enumerate(builds)}
        self.unavailable: set[int] = set()
        self.problems: list[Problem] = []
        self.prefetched: set[int] = set()
        self.failures_in_a_row = 0
        self.new_runs: list[Observation] = []
        self.started, self.spent_before = time.monotonic(), lab.executor.spent()

    def search(self) -> Assessment:
        announced = None
        while True:
            evidence = Evidence(
                {index: runs for index, runs in self.history.items() if runs}, self.unavailable
            )
            seen = assess(self.question, evidence)
            costs = [self.lab.executor.install_cost(build) for build in self.builds]
            expected = [0 if index in self.prefetched else cost for index, cost in enumerate(costs)]
            step = next_step(seen, evidence, expected.__getitem__, self.width)
            if not step:
                return seen
            if not announced and (announced := self._newest_so_far(seen)):
                self.lab.progress.notice(announced)
            self._prefetch(step, costs)
            self.lab.in_parallel((partial(self._probe, probe, costs) for probe in step.probes), self.width)

    def disagreeing_whole_wheels(self, seen: Assessment) -> list[str]:
        """Repeat each side of each boundary that ran slim."""
        disagreeing = []
        for index in sorted({side for edge in seen.edges() for side in edge}):
            slim, build = seen.judgements[index], self.builds[index]
            if slim.example.runtime.slim:
                runs = 5 * len(slim.runs) if slim.verdict == "bad" else len(slim.runs)
                probe = Probe(
                    index, runs if seen.flaky else 1, bug=seen.bug, enough=1, seed=slim.example.seed
                )
                found = list(self._perform(probe, full=True))
                self.new_runs += found
                whole = judge(found, seen.bug, seen.outputs, build=index)
                if (whole.verdict, whole.output) != (slim.verdict, slim.output):
                    disagreeing.append(build.label)
        return disagreeing

    def cost(self) -> Cost:
        installs, downloaded = self.lab.executor.spent()
        return Cost(
            installs=installs - self.spent_before[0],
            runs=len(self.new_runs),
            downloaded_bytes=downloaded - self.spent_before[1],
            seconds=round(time.monotonic() - self.started, 1),
        )

    def _probe(self, probe: Probe, costs: Sequence[float]) -> None:
        index, build = probe.build, self.builds[probe.build]
        if index in self.unavailable:
            return
        try:
            with self.lab.progress.task(f"Running on {build.label}"):
                for run in self._perform(probe):
                    self.journal.record(build, self.key, run)
                    self.history[index].append(run)
                    self.new_runs.append(run)
        except CancelledError:
            raise
        except NoAnswerError as error:
            self.journal.complete = False
            self.problems.append(problem(error, build=build))
            self.unavailable.add(index)
            self.failures_in_a_row += 1
            if self.failures_in_a_row >= INSTALL_FAILURES_IN_A_ROW:
                self.unavailable.update(
                    other for other, cost in enumerate(costs) if cost and not self.history[other]
                )
        else:
            if costs[index]:
                self.failures_in_a_row = 0

    def _perform(self, probe: Probe, *, full: bool = False) -> Iterator[Observation]:
        job, target = replace(self.job, full=full), self.target
        subject = None
        if isinstance(target, Reproducer):
            size, devices = target.default_size, (job.device or "cpu",)
            subject = ReproducerTrial(
                job, target.size_name, size, (size,), devices, implementations=("stock",)
            )
        return self.lab.executor.perform(self.builds[probe.build], ProbeTrial(job, probe, subject))

    def _prefetch(self, step: Step, costs: Sequence[float]) -> None:
        """Fetch likely next builds while these run, but never gamble on a dearer one."""
        usual = min(filter(None, costs), default=0)
        for index in set(step.likely_next) - self.prefetched:
            if self.width > 1 and 0 < costs[index] <= 2 * usual:
                self.prefetched.add(index)
                self.lab.prefetch(self.builds[index], self.job)

    def _newest_so_far(self, seen: Assessment) -> str | None:
        judgement = seen.judgements.get(self.question.newest)
        if judgement is None:
            return None
        return f"On the newest, {self.builds[-1].label}: {detail_of(judgement)}"

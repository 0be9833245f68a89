"""Runs one target on every given build, with any repeats that its verdicts need, for `run` and `shrink`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.commands.loop import RunRequest, RunRequester
from repro.criteria.assess import assess
from repro.criteria.criterion import Criterion
from repro.criteria.forks import Forks
from repro.criteria.timeouts import Timeouts
from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.question import Question
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep


class Table(RunRequester):
    """One target's runs on a fixed list of builds. Unlike a bisection, it runs every one of them."""

    def __init__(
        self,
        points: Sequence[Point],
        runner: Runner,
        run_plan: Repeats | Sweep,
        question: Question,
        given: Criterion | None,
    ) -> None:
        """`points` are the builds, oldest first. `given` says what the bug is, or is None to infer that."""
        super().__init__(points, runner)
        self.run_plan, self.question, self.given = run_plan, question, given
        self.history = {place: self._recalled(point) for place, point in enumerate(points)}
        self._has_begun = False
        self._finished: set[int] = set()

    @property
    def seen(self) -> dict[int, list[Observation]]:
        return {place: runs for place, runs in self.history.items() if place not in self.failures}

    def requests(self) -> Sequence[RunRequest]:
        if not self._has_begun:
            self._has_begun = True
            return [RunRequest(place, self.run_plan) for place in self.history]
        if isinstance(self.run_plan, Sweep):
            return []
        steps = (self._after_time_outs, self._after_forks_failed, self._to_compare_outputs)
        return next(filter(None, ([*step(self.run_plan)] for step in steps)), [])

    def execute(self, request: RunRequest) -> None:
        runs = self.history[request.place]
        done = list(runs) if request.run_plan is self.run_plan else []
        for run in self.runner.observe(self.points[request.place], request.run_plan, done):
            runs.append(run)
            self.after_run(request)
        self._finished.add(request.place)

    def stop(self, why: str) -> None:
        """After an early stop, marks as failed each build with no runs, or with checks still to run."""
        for place, runs in self.seen.items():
            if not runs or (isinstance(self.run_plan, Sweep) and place not in self._finished):
                self.failures[place] = NoAnswerError(f"it was not run to its end, as {why}")

    def after_run(self, request: RunRequest) -> None:
        """Called after each run, so that a subclass can advance a progress bar."""

    def _after_time_outs(self, run_plan: Repeats) -> Iterator[RunRequest]:
        """Yields reruns with a longer limit for the time-outs that may not be hangs."""
        for probe in Timeouts(self.seen).reruns():
            left = max(1, run_plan.runs - sum(run.outcome != "timeout" for run in self.history[probe.place]))
            yield RunRequest(probe.place, replace(run_plan, runs=left, timeout=probe.timeout))

    def _after_forks_failed(self, run_plan: Repeats) -> Iterator[RunRequest]:
        timeouts = Timeouts(self.seen)
        for probe in Forks(timeouts.evidence(), self.question.claims).reruns(timeouts.timeout):
            fresh = replace(run_plan, runs=probe.runs, fresh_every=1, timeout=probe.timeout)
            yield RunRequest(probe.place, replace(fresh, job=replace(run_plan.job, keep=None)))

    def _to_compare_outputs(self, run_plan: Repeats) -> Iterator[RunRequest]:
        """Yields the reruns that confirm a difference in output between builds.

        A difference counts only if each build prints the same again in a fresh process. The reruns use a
        fixed random seed if the target needs one.
        """
        if not self.question.compares_output:
            return
        criterion, findings = assess(self.question, self.seen, self.given)
        unsure = {side for edge in findings.edges for side in edge if findings.judgements[side].wanted}
        again = Repeats(replace(run_plan.job, seed=criterion.seed, keep=None), timeout=findings.timeout)
        yield from (RunRequest(place, again) for place in sorted(findings.waiting or unsure))

    def _recalled(self, point: Point) -> list[Observation]:
        runs = self.runner.recall(point, self.run_plan) if self.runner.settings.resume else []
        if isinstance(self.run_plan, Sweep):
            return list(runs)
        # Stored runs of a bisection may be too many, or have a random seed or a longer time limit.
        usual = (None, self.run_plan.job.limits.timeout)
        return [run for run in runs if run.seed is None and run.limit in usual][: self.run_plan.runs]

"""What `run` does with one target on one build.

Each trial is a generator that yields jobs, is sent their observations, and returns its findings. The same
steps can so be played against a bench, or replayed from a journal.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

from repro.criteria.obstacles import obstacle_in
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Check, Verdict
from repro.running.bench import Bench
from repro.running.job import CheckCall, Job
from repro.running.trial import Trial
from repro.search.bugs import AnyFailure, Matching
from repro.search.explain import detail_of
from repro.search.verdicts import judge

Implementation = Literal["stock", "fixed"]


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    detail: str
    example: Observation
    bad_runs: int = 0
    checks: list[Check] = field(default_factory=list)


Steps = Generator[Job, Observation, Findings]


class _Stepped(Trial):
    def play(self, bench: Bench, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        assert isinstance(self, ScriptTrial | ReproducerTrial)
        return play(self, bench, done)


@dataclass(frozen=True)
class ScriptTrial(_Stepped):
    runs: int = 1
    match: str | None = None

    def steps(self) -> Steps:
        seen = [(yield self.job)]
        while len(seen) < self.runs and seen[-1].outcome not in ("timeout", "broken", "skipped"):
            seen.append((yield self.job))
        judgement = judge(seen, AnyFailure() if self.match is None else Matching(self.match))
        return Findings(judgement.verdict, detail_of(judgement), judgement.example, judgement.bad_runs)


@dataclass(frozen=True)
class ReproducerTrial(_Stepped):
    size_name: str
    default_size: int
    sizes: tuple[int, ...]
    devices: tuple[str, ...]
    seeds: int = 1
    implementations: tuple[Implementation, ...] = ("stock", "fixed")

    def steps(self) -> Steps:
        listing = yield self.job
        if not listing.passed:
            return Findings("untestable", listing.headline, listing)
        checks: list[Check] = []
        deciding: list[tuple[Check, Observation]] = []
        # The verdict belongs to the default size, whichever sizes were asked for.
        sizes = dict.fromkeys([*self.sizes, self.default_size])
        for device, name, size, implementation in product(
            self.devices, listing.value, sizes, self.implementations
        ):
            decides = size == self.default_size and implementation == "stock"
            if size in self.sizes or decides:
                check = Check(name=name, implementation=implementation, device=device, size=size)
                check, last = yield from self._measure(check)
                if (
                    implementation == "fixed"
                    and last.outcome == "exception"
                    and checks[-1].errors is not None
                ):
                    # Stock got through, so whatever is missing is the fix's own fault.
                    check = replace(check, skipped=None, crashed=last.headline)
                checks += [check] * (size in self.sizes)
                deciding += [(check, last)] * decides
        return Findings(*self._verdict(deciding), listing, checks=checks)

    def _measure(self, check: Check) -> Generator[Job, Observation, tuple[Check, Observation]]:
        """The check filled in, and its last run."""
        results = []
        for seed in range(self.seeds):
            call = CheckCall(check.name, check.size, check.device, seed)
            run = yield replace(self.job, kind="check", check=call, fixed=check.implementation == "fixed")
            if not run.passed:
                if obstacle_in(run):
                    return replace(check, skipped=run.headline), run
                return replace(check, crashed=run.headline), run
            results.append(run.value)
        measured = replace(
            check,
            errors=sum(result["errors"] for result in results),
            total=sum(result["total"] for result in results),
            trials=tuple((result["errors"], result["total"]) for result in results),
            figures=results[0]["figures"] or None,
        )
        return measured, run

    def _verdict(self, deciding: Sequence[tuple[Check, Observation]]) -> tuple[Verdict, str]:
        at = f"{self.size_name} {self.default_size:,}"
        faults = [
            f"{check.name} ({check.device}): "
            + (check.crashed or f"{check.errors:,} of {check.total:,} wrong")
            for check, _ in deciding
            if check.failed
        ]
        if faults:
            return "bad", f"{'; '.join(faults)}, at {at}"
        # A check that chose to skip leaves the verdict to the others. One that was stopped might have failed.
        for check, run in deciding:
            if run.outcome == "broken" or obstacle_in(run) not in (None, Obstacle.ENVIRONMENT):
                return "untestable", f"{check.name}: {run.headline}"
        if any(check.errors is not None for check, _ in deciding):
            return "good", f"no errors at {at}"
        return "untestable", str(deciding[0][0].skipped) if deciding else "CHECKS is empty"


RunTrial = ScriptTrial | ReproducerTrial


def play(trial: RunTrial, bench: Bench, done: Sequence[Observation] = ()) -> Iterator[Observation]:
    """Run the steps that are left after those done."""
    steps = trial.steps()
    try:
        job = next(steps)
        for observation in done:
            job = steps.send(observation)
        fork = False
        while True:
            observation = bench.run(job, fork=fork)
            yield observation
            job, fork = steps.send(observation), True
    except StopIteration:
        return


def replay(trial: RunTrial, observations: Sequence[Observation]) -> Findings | None:
    """None while there are steps left."""
    steps = trial.steps()
    try:
        next(steps)
        for observation in observations:
            steps.send(observation)
    except StopIteration as end:
        findings: Findings = end.value
        return findings
    return None

"""`repro shrink`: try smaller and smaller scripts, and keep those that still show the same bug."""

import re
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from repro.builds.model import Source
from repro.commands.documents import build_fields
from repro.commands.lab import Lab
from repro.criteria.failures import is_crash, is_raised_by_library, same_failure
from repro.criteria.masking import mask_output
from repro.criteria.obstacles import is_real_failure, obstacle_in
from repro.errors import NoAnswerError, UsageError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import ShrinkResult
from repro.running.executor import LocalExecutor
from repro.running.sandbox import sandbox_problem
from repro.search.bugs import Matching
from repro.search.outputs import SEED
from repro.shrinking import Candidate, origins_of, shrink
from repro.targets.model import Reproducer, Script, Target
from repro.targets.script import metadata_block
from repro.targets.syntax import parse

LINE_LIMIT = 2_000
# A candidate that draws random numbers must show the bug this often, or a lucky one could be kept.
_CONFIRMATIONS = 3
_DESTRUCTIVE = re.compile(r"\b(?:rmtree|unlink|rmdir|subprocess|os\.(?:remove|system|rename|replace))\b")


@dataclass(frozen=True)
class ShrinkPlan:
    bad: Build
    good: Build | None = None
    match: str | None = None
    runs: int = 1


def shrinkable(target: Target) -> Script:
    """Refuse at once what cannot be shrunk."""
    if isinstance(target, Reproducer):
        raise UsageError(
            f"{target.name} is a reproducer, not a script. For smaller cases use `repro run --sizes`."
        )
    if target.source.count("\n") > LINE_LIMIT:
        raise UsageError(
            f"{target.name} is longer than the limit of {LINE_LIMIT:,} lines. Cut it by hand first."
        )
    if parse(target.source) is None:
        raise UsageError(
            f"{target.name} has a syntax error, or syntax newer than repro's Python. Correct it."
        )
    if _DESTRUCTIVE.search(target.source) and (problem := sandbox_problem()):
        raise UsageError(
            f"{target.name} removes files or starts programs, which is unsafe to edit without a sandbox "
            f"({problem}). Take those lines out."
        )
    return target


def shrink_script(script: Script, source: Source, lab: Lab, plan: ShrinkPlan) -> ShrinkResult:
    with ExitStack() as stack:
        return _Shrinking(script, source, lab, plan, stack).result()


class _Shrinking:
    def __init__(self, script: Script, source: Source, lab: Lab, plan: ShrinkPlan, stack: ExitStack) -> None:
        self.script, self.plan, self.progress = script, plan, lab.progress
        self.started, self.run_count = time.monotonic(), 0
        executor = LocalExecutor(source, lab.progress)
        self.benches = {
            build: stack.enter_context(executor.bench(build)) for build in (plan.bad, plan.good) if build
        }
        self.job = lab.job_for(script)
        # An edit could turn the path that it removes into that path's parent.
        self.job = replace(self.job, sandbox=self.job.sandbox or bool(_DESTRUCTIVE.search(script.source)))
        self.patience = self.job.limits.timeout
        self.original = Candidate(script.source, origins_of(script.source))
        self.notes: list[str] = []
        self.matching = Matching(plan.match) if plan.match else None
        self.wrong_line: str | None = None
        self.on_good: Observation | None = None
        with self.progress.task(f"Running on {plan.bad.label}"):
            self.bug = self._first_look()
        self.runs_of = {script.source: self.bug}
        self.places = self._places(self.bug, self.original)

    def result(self) -> ShrinkResult:
        kept = [self.original]
        status: Literal["finished", "interrupted", "never"] = "never"
        if self._shows(self.bug, self.original):
            self._check_good()
            try:
                self._reduce(kept)
                self._verify(kept)
                status = "finished"
            except KeyboardInterrupt:
                status = "interrupted"
        best, good = self._text(kept[-1]), self.plan.good
        return ShrinkResult(
            target=self.script.name,
            status=status,
            script=best,
            lines_before=_count_lines(self.script.source),
            lines_after=_count_lines(best),
            detail=self._detail(self.runs_of[kept[-1].source]),
            verified=status == "finished",
            bad=build_fields(self.plan.bad, [self.bug]),
            good=build_fields(good, [self.on_good] if self.on_good else []) if good else None,
            notes=tuple(self.notes),
            runs=self.run_count,
            seconds=round(time.monotonic() - self.started, 1),
        )

    def _first_look(self) -> Observation:
        """The run of the whole script that candidates are compared with."""
        for attempt in range(self.plan.runs):
            run = self._run(self.plan.bad, self.original, fork=attempt > 0)
            if self.matching.shows(run) if self.matching else is_real_failure(run):
                return run
        if obstacle_in(run):
            raise NoAnswerError(
                f"The script cannot get as far as a bug on {self.plan.bad.label}: {run.headline}. "
                "Choose another --torch, or name this error with --match."
            )
        if self.plan.good and not self.matching:
            # Nothing fails, so the bug may be in what is printed.
            self.job = replace(self.job, seed=SEED)
            run, again = (self._run(self.plan.bad, self.original) for _ in range(2))
            good = self._run(self.plan.good, self.original)
            steady = set(mask_output(again)) - set(mask_output(good)) if good.passed else set()
            self.wrong_line = next((line for line in mask_output(run) if line in steady), None)
        return run

    def _check_good(self) -> None:
        good = self.plan.good
        if good is None:
            return
        with self.progress.task(f"Running on {good.label}"):
            run = self.on_good = self._run(good, self.original)
        if self._shows(run, self.original):
            raise UsageError(
                f"The bug is in --good {good.label} too. `repro bisect` finds a release without it."
            )
        if not run.passed and not (is_crash(self.bug) and run.outcome == "exception" and self._is_there(run)):
            raise UsageError(
                f"The script fails on --good {good.label}: {run.headline}. Name another release."
            )

    def _reduce(self, kept: list[Candidate]) -> None:
        if self.bug.outcome != "timeout":
            # An edit can make a loop endless.
            slowest = max(run.seconds for run in (self.bug, self.on_good) if run)
            self.patience = min(self.patience, 5 + 5 * slowest)
        judges_itself = not (is_crash(self.bug) or is_raised_by_library(self.bug))
        cautious = judges_itself and self.plan.good is None
        if cautious:
            self.notes.append(
                "Code that the script's check depends on was left alone. With --good it shrinks too."
            )
        shown = lines = _count_lines(self.script.source)
        with self.progress.task("Shrinking", total=lines) as advance:
            for candidate in shrink(self.script.source, self._holds, keep_evidence=cautious):
                kept.append(candidate)
                lines = _count_lines(candidate.source)
                advance(max(0, shown - lines))
                shown = min(shown, lines)

    def _verify(self, kept: list[Candidate]) -> None:
        """Candidates ran in forks. Go back, in growing steps, to one that holds in a fresh process."""
        step = 1
        with self.progress.task("Checking in a fresh process"):
            while len(kept) > 1 and not self._holds(kept[-1], fork=False):
                del kept[max(1, len(kept) - step) :]
                step *= 2
        if step > 1:
            self.notes.append(
                "A smaller script did not hold in a fresh process. If the bug is flaky, use --runs."
            )

    def _holds(self, candidate: Candidate, *, fork: bool = True) -> bool:
        if fork and self.places and not self.places & set(candidate.origins.values()):
            return False
        for _ in range(_CONFIRMATIONS):
            runs = (self._run(self.plan.bad, candidate, fork=fork) for _ in range(self.plan.runs))
            bad = next((run for run in runs if self._shows(run, candidate) or not run.passed), None)
            if bad is None or not self._shows(bad, candidate) or not self._is_good(candidate, fork):
                return False
            self.runs_of[candidate.source] = bad
            if not fork or not bad.random or self.job.seed is not None or bad.outcome != "exception":
                break
        self.places |= self._places(self.runs_of[candidate.source], candidate)
        return True

    def _is_good(self, candidate: Candidate, fork: bool) -> bool:
        if self.plan.good is None or self.on_good is None:
            return True
        for _ in range(self.plan.runs):
            run = self._run(self.plan.good, candidate, fork=fork)
            as_before = run.passed or _alike(self.on_good, run)
            if not as_before or self._shows(run, candidate):
                return False
        return True

    def _shows(self, run: Observation, candidate: Candidate) -> bool:
        if self.wrong_line is not None:
            return run.passed and self.wrong_line in mask_output(run)
        if self.matching and (self.bug.passed or not self.matching.shows(run)):
            return run.passed and self.matching.shows(run)
        same_place = not self.places or candidate.origins.get(run.line or 0) in self.places
        return not run.passed and same_place and _alike(self.bug, run)

    def _is_there(self, run: Observation) -> bool:
        """Whether a good build refuses, with an error, the very call that crashes the bad one."""
        return self.original.origins.get(run.line or 0) in self.places

    def _places(self, run: Observation, candidate: Candidate) -> set[int]:
        """The original statements at which the failure may stay. An error may move out to its caller."""
        lines = (run.line, None if run.deliberate else run.top_line)
        return {candidate.origins[line] for line in lines if line in candidate.origins}

    def _run(self, build: Build, candidate: Candidate, *, fork: bool = False) -> Observation:
        self.run_count += 1
        limits = replace(self.job.limits, timeout=self.patience) if fork else self.job.limits
        return self.benches[build].run(replace(self.job, source=candidate.source, limits=limits), fork=fork)

    def _text(self, candidate: Candidate) -> str:
        # Comments are lost on the way, but this one says what to install.
        return ("" if candidate is self.original else metadata_block(self.script.source)) + candidate.source

    def _detail(self, run: Observation) -> str:
        if self.wrong_line is not None:
            return f"prints {self.wrong_line}"
        if self.matching and run.passed and self.matching.shows(run):
            return f"prints a match for {self.matching.pattern}"
        return replace(run, line=None).headline or "passes"


def _alike(one: Observation, other: Observation) -> bool:
    """Lines are left out, as they move. Within one release, an error's class does not."""
    return one.name == other.name and same_failure(replace(one, line=None), other)


def _count_lines(source: str) -> int:
    return sum(bool(line.strip()) for line in source.split("\n"))

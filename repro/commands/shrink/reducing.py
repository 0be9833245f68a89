"""Tries smaller and smaller scripts, and keeps those that still show the bug."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Literal

from repro.commands.criterion import given_criterion
from repro.commands.documents import build_fields
from repro.commands.options import ShrinkOptions
from repro.commands.shrink.baseline import GoodAndBad, find_baseline
from repro.criteria.failure import FailureAnywhere
from repro.criteria.likeness import is_crash, is_raised_by_library
from repro.errors import UsageError
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import BuildFields, ShrinkResult
from repro.running.job import Job
from repro.running.runner import Runner
from repro.shrinking import Candidate, origins_of, shrink
from repro.targets.model import Script
from repro.targets.script import metadata_block

# A smaller script that draws random numbers must show the bug this many times, to rule out luck.
_CONFIRMATIONS = 3

_RunFunctions = Mapping[Point, Callable[[Job, bool], Observation]]


def reduce(script: Script, sides: GoodAndBad, runner: Runner, options: ShrinkOptions) -> ShrinkResult:
    with ExitStack() as stack:
        run_at = {
            point: stack.enter_context(runner.holding(point)) for point in {sides.bad, sides.good} if point
        }
        return _Reducing(script, sides, runner, run_at, options).result()


class _Reducing:
    def __init__(
        self, script: Script, sides: GoodAndBad, runner: Runner, run_at: _RunFunctions, options: ShrinkOptions
    ) -> None:
        self.script, self.sides, self.runner, self.run_at = script, sides, runner, run_at
        self.runs, self.fork_timeout = options.runs or 1, runner.settings.limits.timeout
        self.started = time.monotonic()
        self.notes: list[str] = []
        self.job = runner.job_for(script)

        with runner.progress.task("Running the whole script"):
            given, is_named_bad = (
                given_criterion(script, options),
                bool(options.torch or options.env or options.good),
            )
            self.baseline = find_baseline(
                script, self.job, sides, runner, given, runs=self.runs, is_named_bad=is_named_bad
            )
        runner.say_what_was_reused()
        self.run_count = self.baseline.runs
        self.bug, self.on_good = (
            self.baseline.bad.example,
            self.baseline.good.example if self.baseline.good else None,
        )
        self.criterion = self.baseline.criterion.for_shrinking(self.bug, self.on_good)
        self.original = Candidate(script.source, origins_of(script.source))
        self.runs_of = {script.source: self.bug}
        self.places = _places(self.bug, self.original)

    def result(self) -> ShrinkResult:
        kept = [self.original]
        status: Literal["finished", "interrupted", "never"] = "never"
        if self.baseline.bad.verdict == "bad":
            self._check_good()
            steps = (partial(step, kept) for step in (self._reduce, self._verify))
            status = "finished" if all(map(self.runner.budget.attempt, steps)) else "interrupted"

        best, last, good = self._text(kept[-1]), self.runs_of[kept[-1].source], self.sides.good
        return ShrinkResult(
            target=self.script.name,
            complete=status != "interrupted",
            status=status,
            criterion=(self.baseline.criterion if status == "never" else self.criterion).statement,
            claims=self.baseline.claims,
            script=best,
            untrusted=self.script.untrusted,
            lines_before=_count_lines(self.script.source),
            lines_after=_count_lines(best),
            detail=self.criterion.detail(replace(last, line=None), self.baseline.bad.verdict),
            verified=status == "finished",
            bad=BuildFields(**build_fields(self.sides.bad, [self.bug])),
            good=BuildFields(**build_fields(good, [self.on_good])) if good and self.on_good else None,
            notes=tuple(self.notes),
            runs=self.run_count,
            seconds=round(time.monotonic() - self.started, 1),
        )

    def _check_good(self) -> None:
        good, judgement = self.sides.good, self.baseline.good
        if good is None or judgement is None:
            return
        if judgement.verdict == "bad":
            raise UsageError(
                f"The bug is in --good {good.label} too. `repro bisect` finds a release without it."
            )
        run = judgement.example
        refuses_the_crash = (
            is_crash(self.bug)
            and run.outcome == "exception"
            and self._fails_at_same_statement(run, self.original)
        )
        if not (run.passed or refuses_the_crash):
            raise UsageError(
                f"The script fails on --good {good.label}: {run.headline}. Name another release."
            )

    def _reduce(self, kept: list[Candidate]) -> None:
        if self.bug.outcome != "timeout":
            # An edit can make a loop endless.
            slowest = max(run.seconds for run in (self.bug, self.on_good) if run)
            self.fork_timeout = min(self.fork_timeout, 5 + 5 * slowest)
        judges_itself = not (is_crash(self.bug) or is_raised_by_library(self.bug))
        cautious = judges_itself and self.sides.good is None
        if cautious:
            self.notes.append(
                "Code that the script's check depends on was left alone. With --good it shrinks too."
            )
        self._shrink(kept, cautious=cautious)
        if judges_itself and len(kept) > 1:
            self._redo_if_other_bug(kept)

    def _redo_if_other_bug(self, kept: list[Candidate]) -> None:
        """Shrinks again from the start if the shrunk script seems to show a different bug than the original.

        A script's assertion fails for any wrong number, so an edit can make it fail on an unrelated
        difference between the two releases. The second attempt leaves alone the code that the assertion
        depends on.
        """
        from repro.commands.shrink.slipping import changes_in, slip_between

        good, bad = self.sides.good, self.sides.bad
        if good is None or self.on_good is None:
            return
        scripts = (self.script, replace(self.script, source=kept[-1].source))
        with self.runner.progress.task("Checking that it is the same bug"):
            slip = slip_between(*(changes_in(one, good, bad, self.runner, self.on_good) for one in scripts))
        if slip and slip.is_likely:
            self.notes.append(f"{slip.note} So code that the script's check depends on was left alone.")
            del kept[1:]
            self._shrink(kept, cautious=True)
        elif slip:
            self.notes.append(slip.note)

    def _shrink(self, kept: list[Candidate], *, cautious: bool) -> None:
        shown = lines = _count_lines(self.script.source)
        with self.runner.progress.task("Shrinking", total=lines) as advance:
            for candidate in shrink(self.script.source, self._keeps_bug, keep_evidence=cautious):
                kept.append(candidate)
                lines = _count_lines(candidate.source)
                advance(max(0, shown - lines))
                shown = min(shown, lines)

    def _verify(self, kept: list[Candidate]) -> None:
        """Drops the smallest scripts from `kept` until the last one shows the bug in a fresh process.

        Shrinking ran them only in forked processes. One script is dropped first, then two, then four, and so
        on.
        """
        step = 1
        with self.runner.progress.task("Checking in a fresh process"):
            while len(kept) > 1 and not self._keeps_bug(kept[-1], fork=False):
                del kept[max(1, len(kept) - step) :]
                step *= 2
        if step > 1:
            self.notes.append(
                "A smaller script did not hold in a fresh process. If the bug is flaky, use --runs."
            )

    def _keeps_bug(self, candidate: Candidate, *, fork: bool = True) -> bool:
        if fork and self.places and not self.places & set(candidate.origins.values()):
            return False
        job = self._job_for(candidate, fork)
        for _ in range(_CONFIRMATIONS):
            runs = (self._run(self.sides.bad, job, fork) for _ in range(self.runs))
            bad = next((run for run in runs if self._shows(run, candidate) or not run.passed), None)
            if bad is None or not self._shows(bad, candidate) or self._overwrites_more(bad):
                return False
            if not self._is_good(candidate, job, fork):
                return False
            self.runs_of[candidate.source] = bad
            if not fork or not bad.random or job.seed is not None or bad.outcome != "exception":
                break
        self.places |= _places(self.runs_of[candidate.source], candidate)
        return True

    def _is_good(self, candidate: Candidate, job: Job, fork: bool) -> bool:
        if self.sides.good is None or self.on_good is None:
            return True
        runs = (self._run(self.sides.good, job, fork) for _ in range(self.runs))
        as_before = FailureAnywhere(self.on_good).shows
        return all(
            (run.passed or as_before(run)) and not (self._shows(run, candidate) or self._overwrites_more(run))
            for run in runs
        )

    def _overwrites_more(self, run: Observation) -> bool:
        """Returns whether a run overwrote a file that the original script does not.

        Such a smaller script is rejected, since the user will run the result without repro's write
        protection.
        """
        own = {path for whole in (self.bug, self.on_good) if whole for path in whole.overwrote}
        return not own.issuperset(run.overwrote)

    def _shows(self, run: Observation, candidate: Candidate) -> bool:
        return self.criterion.shows(run) and self._fails_at_same_statement(run, candidate)

    def _fails_at_same_statement(self, run: Observation, candidate: Candidate) -> bool:
        return not self.places or candidate.origins.get(run.line or 0) in self.places

    def _job_for(self, candidate: Candidate, fork: bool) -> Job:
        job = self.runner.job_for(replace(self.script, source=candidate.source))
        # Keep the job's kind, or a script that no longer calls its test function would be run by pytest.
        job = replace(job, kind=self.job.kind, requirements=self.job.requirements)
        limits = replace(job.limits, timeout=self.fork_timeout) if fork else job.limits
        return replace(job, seed=self.criterion.seed, limits=limits)

    def _run(self, point: Point, job: Job, fork: bool) -> Observation:
        self.run_count += 1
        return self.run_at[point](job, fork)

    def _text(self, candidate: Candidate) -> str:
        # Shrinking drops comments, so the metadata block, which says what to install, is put back.
        return ("" if candidate is self.original else metadata_block(self.script.source)) + candidate.source


def _places(run: Observation, candidate: Candidate) -> set[int]:
    """Returns the statements at which the run failed, as line numbers in the original script.

    They are the failing statement and, unless an `assert` or the like failed, the top-level statement that
    led to it. A smaller script must fail at the same statements.
    """
    lines = (run.line, None if run.deliberate else run.top_line)
    return {candidate.origins[line] for line in lines if line in candidate.origins}


def _count_lines(source: str) -> int:
    return sum(bool(line.strip()) for line in source.split("\n"))

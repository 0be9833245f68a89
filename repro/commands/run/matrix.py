"""Runs every target on every selected build, for `repro run`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from repro.commands.comparing import comparing
from repro.commands.criterion import given_criterion
from repro.commands.documents import problem
from repro.commands.loop import RunRequest, run_until_done
from repro.commands.options import RunOptions
from repro.commands.run.keeping import kept
from repro.commands.run.rows import is_called, rows_for
from repro.commands.run_plans import all_runs_of
from repro.commands.table import Table
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.model.closeness import Closeness
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import Problem, RunResult, RunRow
from repro.progress import Advance
from repro.running.executor import JobError
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.targets.model import Target

# With several targets, a row's output and error are cut to this length, so a large result stays small.
MATRIX_TEXT_CHARACTERS = 2000


def run_matrix(
    targets: Sequence[Target],
    points: Sequence[Point],
    runner: Runner,
    options: RunOptions,
    keep_as: Mapping[str, str] | None = None,
) -> RunResult:
    """Runs every target on every build, and returns the table of verdicts.

    `points` are the builds, oldest first. `keep_as` has each target's subfolder, for `--keep`.
    """
    with ExitStack() as stack:
        # Two names for one target share their runs.
        tables: dict[Repeats | Sweep, _TargetTable] = {}
        own = []
        for target in targets:
            job, closeness = stack.enter_context(comparing(runner.job_for(target), options))
            run_plan = all_runs_of(
                target, kept(job, options, keep_as[target.name] if keep_as else ""), options
            )
            if run_plan not in tables:
                tables[run_plan] = _TargetTable(
                    target, run_plan, closeness, points, runner, options, len(targets)
                )
            own.append(tables[run_plan])
        runner.say_what_was_reused()
        own[-1].reports_points = len(points) > 1
        with runner.progress.task("Running", total=len(points) * sum(map(_weight, tables))) as advance:
            for table in tables.values():
                table.advance = advance
            width = runner.width_for(run_plan.job for run_plan in tables)
            if not runner.budget.attempt(partial(run_until_done, list(tables.values()), runner, width)):
                for table in tables.values():
                    table.stop(runner.budget.stopped)
        rows = [row for target, table in zip(targets, own, strict=True) for row in table.rows(target)]
    problems = (one for target, table in zip(targets, own, strict=True) for one in table.problems(target))
    return RunResult(results=tuple(rows), problems=tuple(problems), machine=runner.executor.machine())


class _TargetTable(Table):
    """One target's runs in `repro run`.

    Among several targets, an unexpected exception is recorded as a problem, so the others still get answers.
    """

    def __init__(
        self,
        target: Target,
        run_plan: Repeats | Sweep,
        closeness: Closeness,
        points: Sequence[Point],
        runner: Runner,
        options: RunOptions,
        target_count: int,
    ) -> None:
        bad = next((place for place, point in enumerate(points) if is_called(point, options.bad)), None)
        versions = [point.build.version for point in points]
        question = Question(
            tuple(point.label for point in points),
            run_plan.job.traits,
            bad=bad,
            reported=versions.index(target.version_hint) if target.version_hint in versions else None,
            compares_output=target.kind != "suite" and (bad is not None or bool(options.compare)),
            compared_files=run_plan.job.compare,
            claims=None if options.compare else target.claims,
            closeness=closeness,
            is_a_table=True,
        )
        super().__init__(points, runner, run_plan, question, given_criterion(target, options, bad))
        self._options, self._is_alone = options, target_count == 1
        self._steps_left = dict.fromkeys(self.history, _weight(run_plan))
        self.advance: Advance = lambda _: None
        self.reports_points = False

    def execute(self, request: RunRequest) -> None:
        super().execute(request)
        self._advance(request.place, leaving=0)
        if self.reports_points and request.run_plan is self.run_plan:
            self.runner.progress.milestone(f"{self.points[request.place].label}: done.")

    def after_run(self, request: RunRequest) -> None:
        self._advance(request.place, leaving=max(1, self._steps_left[request.place] - 1))

    def give_up(self, request: RunRequest, error: Exception) -> None:
        self._advance(request.place, leaving=0)
        lacks_packages = isinstance(error, UsageError) and request.run_plan.job.requirements
        is_foreseen = isinstance(error, NoAnswerError | JobError) or (lacks_packages and not self._is_alone)
        self.failures[request.place] = error if is_foreseen else self._unforeseen(error)

    def rows(self, target: Target) -> list[RunRow]:
        room = None if self._is_alone and target.kind != "suite" else MATRIX_TEXT_CHARACTERS
        try:
            return rows_for(target, self, self._options, room)
        except Exception as error:
            self.failures |= dict.fromkeys(self.seen, self._unforeseen(error))
            return []

    def problems(self, target: Target) -> list[Problem]:
        failures = sorted(self.failures.items())
        return [problem(error, target=target.name, build=self.points[at].build) for at, error in failures]

    def _unforeseen(self, error: Exception) -> JobError:
        if isinstance(error, ReproError) or self._is_alone:
            raise error
        return JobError(f"repro itself failed on it ({type(error).__name__}: {error})")

    def _advance(self, place: int, *, leaving: int) -> None:
        steps = max(0, self._steps_left[place] - leaving)
        self._steps_left[place] -= steps
        self.advance(steps)


def _weight(run_plan: Repeats | Sweep) -> int:
    """Estimates a plan's number of runs, for the progress bar.

    A reproducer's checks are not yet known, so four runs are assumed for each size and seed.
    """
    return run_plan.runs if isinstance(run_plan, Repeats) else 1 + 4 * len(run_plan.sizes) * run_plan.seeds

"""Every target at every point."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from repro.commands.documents import problem
from repro.commands.options import RunOptions
from repro.commands.run.keeping import folder_names
from repro.commands.run.rows import rows_for, rows_for_tests
from repro.criteria.patience import Patience
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import Problem, RunResult, RunRow
from repro.progress import Advance
from repro.running.executor import JobError
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.targets.model import Reproducer, Target

# With several targets, each row keeps this much output and error, so that a large matrix stays small.
MATRIX_TEXT_CHARACTERS = 2000


def run_matrix(
    targets: Sequence[Target], points: Sequence[Point], runner: Runner, options: RunOptions
) -> RunResult:
    """`points` are oldest first."""
    matrix = _Matrix(targets, points, runner, options)
    width = runner.width_for(trial.job for trial in matrix.trials)
    # One point's targets stay together, so that it is installed once. Spare threads share them out.
    shares = min(len(targets), max(1, width // max(len(points), 1)))
    with runner.progress.task("Running", total=len(points) * sum(map(_weight, matrix.trials))) as advance:
        tasks = (
            partial(matrix.fill, point, range(share, len(targets), shares), advance)
            for point in points
            for share in range(shares)
        )
        runner.in_parallel(tasks, width)
        while reruns := list(matrix.reruns()):
            runner.in_parallel(reruns, width)
    cells = [(index, point) for index in range(len(targets)) for point in points]
    return RunResult(
        results=tuple(row for index in range(len(targets)) for row in matrix.rows(index)),
        problems=tuple(matrix.problems[cell] for cell in cells if cell in matrix.problems),
        machine=runner.executor.machine(),
    )


class _Matrix:
    def __init__(
        self, targets: Sequence[Target], points: Sequence[Point], runner: Runner, options: RunOptions
    ) -> None:
        self.targets, self.points, self.runner, self.options = targets, points, runner, options
        self.trials = list(map(self._trial_for, targets, folder_names([target.name for target in targets])))
        self.problems: dict[tuple[int, Point], Problem] = {}
        self._again: dict[tuple[int, Point], list[Observation]] = {}
        self._playing: dict[tuple[Point, Repeats | Sweep], threading.Lock] = {}
        if options.resume:
            for trial in self.trials:
                for point in points:
                    runner.recall(point, trial)
            runner.say_what_was_reused()

    def fill(self, point: Point, indices: Sequence[int], advance: Advance) -> None:
        missing_build: ReproError | None = None
        for index in indices:
            trial = self.trials[index]
            error = missing_build or self._play(point, trial, advance)
            if error:
                self.problems[index, point] = problem(
                    error, target=self.targets[index].name, build=point.build
                )
                # Packages that cannot be had cost only the target that asks for them.
                missing_build = missing_build or (
                    None if isinstance(error, JobError) or trial.job.requirements else error
                )
        if len(self.points) > 1 and indices[0] == 0 and not missing_build:
            self.runner.progress.milestone(f"{point.label}: done.")

    def rows(self, index: int) -> list[RunRow]:
        try:
            return self._rows(index)
        except Exception as error:
            failure = self._unforeseen(error)
        for point in self._seen(index):
            self.problems[index, point] = problem(failure, target=self.targets[index].name, build=point.build)
        return []

    def _unforeseen(self, error: Exception) -> JobError:
        """Whatever one target does to us, the others must still get their answers."""
        if isinstance(error, ReproError) or len(self.targets) == 1:
            raise error
        return JobError(f"repro itself failed on it ({type(error).__name__}: {error})")

    def _rows(self, index: int) -> list[RunRow]:
        if self.targets[index].kind == "suite":
            seen = self._seen(index)
            return rows_for_tests(
                self.targets[index], self.trials[index], seen, self.options, MATRIX_TEXT_CHARACTERS
            )
        room = MATRIX_TEXT_CHARACTERS if len(self.targets) > 1 else None
        return rows_for(self.targets[index], self.trials[index], self._seen(index), self.options, room)

    def reruns(self) -> Iterator[Callable[[], None]]:
        """For the scripts' time-outs that may be no hangs."""
        for index, trial in enumerate(self.trials):
            if isinstance(trial, Repeats):
                seen = self._seen(index)
                for probe in Patience(dict(enumerate(seen.values()))).reruns():
                    point = list(seen)[probe.place]
                    left = max(1, trial.runs - sum(run.outcome != "timeout" for run in seen[point]))
                    yield partial(self._rerun, index, point, replace(trial, runs=left, timeout=probe.timeout))

    def _rerun(self, index: int, point: Point, trial: Repeats) -> None:
        try:
            self._again.setdefault((index, point), []).extend(self.runner.observe(point, trial))
        except (NoAnswerError, JobError) as error:
            self.problems[index, point] = problem(error, target=self.targets[index].name, build=point.build)

    def _seen(self, index: int) -> dict[Point, list[Observation]]:
        return {
            point: [*self._done(point, self.trials[index]), *self._again.get((index, point), ())]
            for point in self.points
            if (index, point) not in self.problems
        }

    def _play(self, point: Point, trial: Repeats | Sweep, advance: Advance) -> ReproError | None:
        left = _weight(trial)
        try:
            # Two names for one target share their runs, so the second waits and finds them done.
            with self._playing.setdefault((point, trial), threading.Lock()):
                for _ in self.runner.observe(point, trial, self._done(point, trial)):
                    advance(step := int(left > 1))
                    left -= step
        except (NoAnswerError, JobError) as error:
            return error
        except UsageError as error:
            if not trial.job.requirements or len(self.trials) == 1:
                raise
            return error
        except Exception as error:
            return self._unforeseen(error)
        finally:
            advance(left)
        return None

    def _done(self, point: Point, trial: Repeats | Sweep) -> list[Observation]:
        runs = self.runner.recall(point, trial)
        # A search may have left more runs than are wanted here, and ones with a seed or a longer limit.
        if isinstance(trial, Sweep):
            return runs
        usual = (None, trial.job.limits.timeout)
        return [run for run in runs if run.seed is None and run.limit in usual][: trial.runs]

    def _trial_for(self, target: Target, keep_as: str) -> Repeats | Sweep:
        job, options = self.runner.job_for(target), self.options
        if options.keep:
            job = replace(job, keep=options.keep.absolute(), keep_as=keep_as)
        if not isinstance(target, Reproducer):
            return Repeats(replace(job, fixed=options.fixed), options.runs or 1, stops_at_hang=True)
        sizes = tuple(options.sizes or [target.default_size])
        devices = (job.device,) if job.device else ("cpu", "cuda")
        return Sweep(job, target.size_name, target.default_size, sizes, devices, options.trials or 1)


def _weight(trial: Repeats | Sweep) -> int:
    """About how many runs it takes, for the progress bar: checks are not known until they are listed."""
    return trial.runs if isinstance(trial, Repeats) else 1 + 4 * len(trial.sizes) * trial.seeds

"""`repro run`: every target on every build."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from repro.commands.documents import build_fields, error_text, problem
from repro.commands.journal import Journal, fingerprint
from repro.commands.lab import Lab
from repro.commands.trials import Findings, ReproducerTrial, RunTrial, ScriptTrial, replay
from repro.errors import NoAnswerError, ReproError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import Problem, RunResult, RunRow
from repro.progress import Advance
from repro.running.executor import JobError
from repro.running.neighbours import local_sources
from repro.targets.catalogue.entries import disagreements
from repro.targets.model import Reproducer, Target

# With several targets, each row keeps this much output and error, so that a large matrix stays small.
MATRIX_TEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class RunPlan:
    sizes: tuple[int, ...] | None = None
    """None is each reproducer's default size."""
    trials: int = 1
    runs: int = 1
    match: str | None = None
    fixed: bool = False
    check: bool = False
    """Compare each catalogue entry with the releases in which it is expected."""


def run_targets(
    targets: Sequence[Target],
    builds: Sequence[Build],
    lab: Lab,
    plan: RunPlan,
    journal: Journal | None = None,
) -> RunResult:
    matrix = _Matrix(targets, lab, plan, journal or Journal())
    width = lab.width_for(targets)
    # One build's targets stay together, so that it is installed once. Spare threads share them out.
    shares = min(len(targets), max(1, width // max(len(builds), 1)))
    with lab.progress.task("Running", total=len(builds) * sum(map(_weight, matrix.trials))) as advance:
        tasks = (
            partial(matrix.fill, build, range(share, len(targets), shares), advance)
            for build in builds
            for share in range(shares)
        )
        lab.in_parallel(tasks, width)
    cells = [(index, build.id) for index in range(len(targets)) for build in builds]
    return RunResult(
        results=tuple(matrix.rows[cell] for cell in cells if cell in matrix.rows),
        problems=tuple(matrix.problems[cell] for cell in cells if cell in matrix.problems),
        machine=lab.executor.machine(),
    )


class _Matrix:
    def __init__(self, targets: Sequence[Target], lab: Lab, plan: RunPlan, journal: Journal) -> None:
        self.targets, self.lab, self.plan, self.journal = targets, lab, plan, journal
        self.trials = [_trial_for(target, lab, plan) for target in targets]
        self.keys = [fingerprint(asdict(trial), local_sources(trial.job)) for trial in self.trials]
        self.rows: dict[tuple[int, str], RunRow] = {}
        self.problems: dict[tuple[int, str], Problem] = {}

    def fill(self, build: Build, indices: Sequence[int], advance: Advance) -> None:
        pending: dict[int, list[Observation]] = {}
        for index in indices:
            pending[index] = self.journal.past(build, self.keys[index])
            self._finish(build, index, pending, advance)
        if not pending:
            return
        trials = [(index, self.trials[index], list(done)) for index, done in pending.items()]
        try:
            for index, news in _play_all(trials, partial(self.lab.executor.perform, build)):
                if isinstance(news, Observation):
                    self.journal.record(build, self.keys[index], news)
                    pending[index].append(news)
                    advance(int(len(pending[index]) < _weight(self.trials[index])))
                elif news is None:
                    self._finish(build, index, pending, advance)
                else:
                    self._give_up(build, index, news)
        except NoAnswerError as error:
            for index in pending:
                self._give_up(build, index, error)

    def _finish(
        self, build: Build, index: int, pending: dict[int, list[Observation]], advance: Advance
    ) -> None:
        if findings := replay(self.trials[index], pending[index]):
            runs = pending.pop(index)
            self.rows[index, build.id] = self._row(self.targets[index], build, findings, runs)
            advance(max(1, _weight(self.trials[index]) - len(runs)))

    def _give_up(self, build: Build, index: int, error: ReproError) -> None:
        self.journal.complete = False
        self.problems[index, build.id] = problem(error, target=self.targets[index].name, build=build)

    def _row(self, target: Target, build: Build, findings: Findings, runs: Sequence[Observation]) -> RunRow:
        fields = vars(build_fields(build, runs))
        row = RunRow(**fields, target=target.name, verdict=findings.verdict, detail=findings.detail)
        if isinstance(target, Reproducer):
            checks = tuple(findings.checks)
            return replace(
                row,
                title=target.title,
                size_name=target.size_name,
                default_size=target.default_size,
                checks=checks,
                unexpected=tuple(disagreements(target, build.version, checks)) if self.plan.check else None,
            )
        room = MATRIX_TEXT_CHARACTERS if len(self.targets) > 1 else None
        return replace(
            row,
            runs=len(runs),
            bad_runs=findings.bad_runs,
            fixed=self.plan.fixed,
            output=findings.example.stdout.rstrip("\n")[:room],
            error=None if findings.example.passed else error_text(findings.example)[-(room or 0) :],
        )


def _trial_for(target: Target, lab: Lab, plan: RunPlan) -> RunTrial:
    if not isinstance(target, Reproducer):
        return ScriptTrial(lab.job_for(target, fixed=plan.fixed), plan.runs, plan.match)
    sizes = plan.sizes or (target.default_size,)
    devices = (lab.device,) if lab.device else ("cpu", "cuda")
    return ReproducerTrial(
        lab.job_for(target), target.size_name, target.default_size, sizes, devices, plan.trials
    )


def _weight(trial: RunTrial) -> int:
    """About how many runs it takes, for the progress bar: checks are not known until they are listed."""
    return trial.runs if isinstance(trial, ScriptTrial) else 1 + 4 * len(trial.sizes) * trial.seeds


def _play_all(
    trials: Sequence[tuple[int, RunTrial, Sequence[Observation]]],
    perform: Callable[..., Iterator[Observation]],
) -> Iterator[tuple[int, Observation | ReproError | None]]:
    """Each trial's observations, then None, or the error that stopped it."""
    for index, trial, done in trials:
        try:
            for observation in perform(trial, done):
                yield index, observation
        except JobError as error:
            yield index, error
        except ReproError as error:
            # Packages that cannot be had cost only the target that asks for them.
            if not trial.job.requirements or len(trials) == 1:
                raise
            yield index, error
        else:
            yield index, None

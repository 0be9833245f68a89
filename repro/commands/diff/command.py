"""Runs `repro diff`: records a target's operator calls on two builds, replays them, and saves the result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from repro.auditing.operators import shared_faults
from repro.auditing.steps import Inaccurate, Steps
from repro.commands import saving
from repro.commands.cases import choose_script
from repro.commands.diff.answer import DiffEvidence, answer
from repro.commands.documents import without_secrets
from repro.commands.explaining import DiffOptions, one_target
from repro.commands.setup import Consent, Setup
from repro.criteria.steadiness import SEED
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.model.closeness import Closeness
from repro.model.explanations import DiffResult, SharedFault
from repro.model.point import Point
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.runner import Runner
from repro.running.scratch import scratch_folder
from repro.targets.model import Script
from repro.tracing.comparing import Comparison, Pair, compare
from repro.tracing.scripts import scripts_for
from repro.tracing.side import Side

MOST_SCRIPTS = 20
SUSPECTS_LISTED = 5


def diff(
    words: Sequence[str], options: DiffOptions, progress: Progress, consent: Consent | None = None
) -> DiffResult:
    """Finds the operators that differ between two builds. `words` are one target, or `--` and a command."""
    target = one_target("diff", words, options)
    saving.prepare(options.out, [saving.RESULT_FILE, *map(script_name, range(MOST_SCRIPTS))])
    if options.repo:
        from repro.history.repository import Repository

        Repository(options.repo)  # A wrong path is refused before the work, not after it.
    with Setup(options, [target], progress, consent) as setup:
        points, closeness = _two_points(setup, options), Closeness(options.rtol, options.atol)
        with (
            setup.runner() as runner,
            paired(choose_script(target, points, runner), points, runner, closeness) as pair,
        ):
            result = answer(target, points, _collect_evidence(pair, progress), runner.executor.machine())
    if options.repo and result.complete:
        result = _with_suspects(result, options.repo, progress)
    result = without_secrets(result, words, options)
    if options.out:
        _save(result, options.out)
    return result


def script_name(place: int) -> str:
    return f"finding_{place + 1}.py"


def _collect_evidence(pair: Pair, progress: Progress) -> DiffEvidence:
    with progress.task("Running"):
        runs = pair.each(Side.run)
    for side, run in zip(pair.sides, runs, strict=True):
        if run.outcome in ("broken", "skipped"):
            raise NoAnswerError(f"The target cannot run on torch {side.label}: {run.headline}.")
    found = DiffEvidence(runs, (), Comparison((), (), 0), (), pair.closeness)

    def replay() -> None:
        nonlocal found
        with progress.task("Recording"):
            recordings = pair.each(lambda side: side.record(runs[pair.sides.index(side)]))
        if not any(recording.skipped or recording.calls for recording in recordings):
            why = next((f": {one.run.headline}" for one in recordings if not one.run.passed), "")
            raise NoAnswerError(
                f"The target called no operator of torch, so there is nothing to compare{why}."
            )
        with progress.task("Replaying"):
            found = replace(found, recordings=recordings, comparison=compare(pair, recordings))
        with progress.task("Writing scripts"):
            found = replace(found, scripts=scripts_for(found.comparison.differences[:MOST_SCRIPTS], pair))

    pair.runner.budget.attempt(replay)
    with progress.task("Checking against float64"):
        shared = _wrong_on_both(pair) if all(run.outcome != "timeout" for run in runs) else ()
    return replace(found, wrong_on_both=shared, stopped=pair.runner.budget.stopped)


def _wrong_on_both(pair: Pair) -> tuple[SharedFault, ...]:
    """Returns the operators that are inaccurate on both builds, which comparing the builds cannot show."""
    older, newer = (Steps(side, pair.runner.budget) for side in pair.sides)
    checked = newer.run_with_target("checking")
    return shared_faults(older.run_with_target("checking"), checked) if checked.first(Inaccurate) else ()


def _two_points(setup: Setup, options: DiffOptions) -> list[Point]:
    builds = setup.provider.select(options.torch) if options.torch or options.env else []
    named = len(options.env) + len([part for part in (options.torch or "").split(",") if part.strip()])
    if len(builds) == 1 and named == 2:
        builds *= 2  # Comparing a build with itself shows what varies by chance.
    if len(builds) != 2:
        raise UsageError(
            f"diff compares two builds, and was given {len(builds)}. Name them, as in --torch 1.13.1,2.0.0. "
            "`repro bisect` finds the two between which a target changes."
        )
    return [Point(build) for build in builds]


@contextmanager
def paired(target: Script, points: Sequence[Point], runner: Runner, closeness: Closeness) -> Iterator[Pair]:
    """Opens both builds, and yields them as a pair that can record and replay the target's calls."""
    assert isinstance(runner.executor, LocalExecutor)
    job, sides = replace(runner.job_for(target), seed=SEED), []
    with ExitStack() as stack:
        shared = stack.enter_context(scratch_folder())
        for point, name in zip(points, "ab", strict=True):
            (folder := shared / name).mkdir()
            sides.append(
                Side(point.label, stack.enter_context(runner.executor.session(point.build)), job, folder)
            )
        yield Pair(sides, runner, runner.width_for([job]), closeness)


def _with_suspects(result: DiffResult, repo: Path, progress: Progress) -> DiffResult:
    """Adds to the result the commits most likely to have changed the first operator that differs.

    Commits are ranked against the small script that calls just that operator, not against the whole target.
    """
    from repro.history.suspects import rank_suspects

    if not result.findings:
        return result
    first = result.findings[0]
    start, end = (build.git_ref or build.version for build in result.builds)
    clues = Script(first.operator, first.script or f"import torch\n{first.operator}()")
    error = first.detail if first.kind == "error" else ""
    try:
        with progress.task("Ranking commits"):
            ranked = rank_suspects(
                repo, start, end, clues, error=error, limit=SUSPECTS_LISTED, progress=progress
            )
    except ReproError as failure:
        return replace(result, notes=(*result.notes, f"No suspects: {failure}"))
    return replace(result, suspects=tuple(ranked))


def _save(result: DiffResult, folder: Path) -> None:
    scripts = {script_name(place): one.script for place, one in enumerate(result.findings) if one.script}
    saving.save(result, folder)
    with saving.writing(folder, list(scripts)):
        for name, script in scripts.items():
            (folder / name).write_text(script, "utf-8")

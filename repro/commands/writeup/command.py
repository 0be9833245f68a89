"""Runs `repro writeup`: measures a documented bug again, and replaces its pictures, data and tables."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from repro.commands import saving
from repro.commands.documents import without_secrets
from repro.commands.options import RunOptions, WriteupOptions
from repro.commands.run.matrix import run_matrix
from repro.commands.run.timing import with_timings
from repro.commands.setup import Setup
from repro.commands.sharing import Sharing
from repro.commands.writeup.markers import WRITEUP_FILE, fill_sections, read_writeup, starter_writeup
from repro.errors import NoAnswerError, UsageError
from repro.model.point import Point
from repro.model.recipe import Recipe
from repro.model.results import RunResult, WriteupResult
from repro.progress import Progress
from repro.render.curve_table import to_csv
from repro.render.curves import build_sweep, why_empty
from repro.render.markdown import writeup as sections
from repro.render.pictures.curves import draw_curves
from repro.render.pictures.release_history import draw_history
from repro.render.release_history import releases_at_changes
from repro.running.runner import Runner
from repro.targets.catalogue.entries import built_in_folder, in_checkout, load_entry
from repro.targets.model import Reproducer

DEFAULT_TRIALS = 10
# With more builds than this, only those next to a change, and the newest, are measured at every size.
MOST_SWEPT = 8


def writeup(name: str, options: WriteupOptions, progress: Progress) -> WriteupResult:
    entry = load_entry(name, options.catalogue)
    require_rewritable(entry)
    with Setup(options, [entry], progress) as setup:
        builds = setup.provider.select(options.torch if options.torch is not None or options.env else "all")
        with setup.runner() as runner:
            missing = sum(runner.executor.install_cost(build) > 0 for build in builds)
            if missing and options.torch is None:
                progress.notice(
                    f"{missing} of {len(builds)} releases must be fetched. --torch chooses fewer."
                )
            measured = measure(entry, [Point(build) for build in builds], runner, options)
    sharing = Sharing("writeup", [name], options)
    with saving.writing(entry.path.parent):
        files = rewrite(
            entry, *sharing.without_paths(without_secrets(measured, [name], options)), sharing.recipe(entry)
        )
    return WriteupResult(target=name, files=tuple(map(str, files)))


def require_rewritable(entry: Reproducer) -> None:
    """Raises UsageError if the entry's write-up cannot be rewritten, before minutes are spent measuring."""
    folder = entry.path.parent
    if not os.access(folder, os.W_OK) or (folder.parent == built_in_folder() and not in_checkout()):
        raise UsageError(
            f"{folder} is not yours to change. Copy it to a folder, and give that to --catalogue."
        )
    _current_text(entry)


def measure(
    entry: Reproducer, points: Sequence[Point], runner: Runner, options: WriteupOptions
) -> tuple[RunResult, RunResult]:
    """Returns two results: one at the default size for the timeline, and one at every size for the curves.

    With more than MOST_SWEPT builds, the curves cover only those next to a change, and the newest.
    """
    history = _complete(run_matrix([entry], points, runner, RunOptions(check=True)))
    for row in history.results:
        for line in row.unexpected or ():
            runner.progress.notice(f"Not as issue.toml expects: {line}")
    rows = releases_at_changes(history.results) if len(points) > MOST_SWEPT else history.results
    swept = [point for point in points if point.id in {row.id for row in rows}]
    sweep = RunOptions(sizes=options.sizes or entry.sizes, trials=options.trials or DEFAULT_TRIALS)
    return history, with_timings(_complete(run_matrix([entry], swept, runner, sweep)), entry, swept, runner)


def rewrite(entry: Reproducer, history: RunResult, curves: RunResult, recipe: Recipe) -> list[Path]:
    """Replaces the entry's pictures, data and generated sections, and returns the files' paths.

    Everything is made in a temporary folder first, so a failure or an interruption leaves the old files
    whole.
    """
    folder = entry.path.parent
    with TemporaryDirectory(prefix=".writeup-", dir=folder) as temporary:
        draft = Path(temporary)
        draw_history(history.results, build_sweep(history), draft / sections.TIMELINE_PICTURE)
        draw_curves(build_sweep(curves), curves.machine, [draft / sections.CURVES_PICTURE])
        # Read the write-up only now, since its author may have edited it during the measurements.
        text = _current_text(entry)
        files = {
            sections.TIMELINE_DATA: to_csv(history),
            sections.CURVES_DATA: to_csv(curves),
            saving.RESULT_FILE: saving.as_json(curves, compact=True),
            WRITEUP_FILE: fill_sections(
                text,
                folder / WRITEUP_FILE,
                sections.writeup_sections(history, curves, recipe),
            ),
        }
        for name, content in files.items():
            (draft / name).write_bytes(content.encode(errors="backslashreplace"))
        written = sorted(folder / file.name for file in draft.iterdir())
        try:
            _move_files(draft, folder)
        except KeyboardInterrupt:
            # Finish the move, or the new files would contradict the remaining old ones.
            _move_files(draft, folder)
            raise
    return written


def _complete(result: RunResult) -> RunResult:
    problems = [problem.message for problem in result.problems]
    if reason := problems[0] if problems else why_empty(result):
        raise NoAnswerError(f"The write-up is unchanged. {reason}")
    return result


def _current_text(entry: Reproducer) -> str:
    path = entry.path.with_name(WRITEUP_FILE)
    return read_writeup(path) if path.exists() else starter_writeup(entry.name)


def _move_files(source: Path, destination: Path) -> None:
    for file in sorted(source.iterdir()):
        file.replace(destination / file.name)

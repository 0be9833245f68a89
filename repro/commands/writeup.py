"""`repro writeup`: measures an entry again, and replaces its pictures, data and tables together."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from repro.commands.lab import Lab
from repro.commands.run import RunPlan, run_targets
from repro.commands.writeup_markers import WRITEUP_FILE, fill_sections, read_writeup, starter_writeup
from repro.errors import NoAnswerError, UsageError
from repro.model.point import Build
from repro.model.results import RunResult
from repro.render.curve_table import to_csv
from repro.render.curves import build_sweep, why_empty
from repro.render.markdown import writeup as sections
from repro.render.pictures.curves import draw_curves
from repro.render.pictures.release_history import draw_history
from repro.render.release_history import telling_releases
from repro.targets.catalogue.entries import built_in_folder, in_checkout
from repro.targets.model import Reproducer


def require_rewritable(entry: Reproducer) -> None:
    """Find out before minutes of measuring that their results would have no place."""
    folder = entry.path.parent
    if not os.access(folder, os.W_OK) or (folder.parent == built_in_folder() and not in_checkout()):
        raise UsageError(
            f"{folder} is not yours to change. Copy it to a folder, and give that to --catalogue."
        )
    _current_text(entry)


def measure(
    entry: Reproducer, builds: Sequence[Build], lab: Lab, plan: RunPlan
) -> tuple[RunResult, RunResult]:
    """The default size on every build, then the plan's sweep on those that tell the story."""
    history = _complete(run_targets([entry], builds, lab, RunPlan(check=True)))
    for row in history.results:
        for line in row.unexpected or ():
            lab.progress.notice(f"Not as issue.toml expects: {line}")
    telling = {row.id for row in telling_releases(history.results)}
    plan = replace(plan, sizes=plan.sizes or entry.sizes)
    return history, _complete(run_targets([entry], [b for b in builds if b.id in telling], lab, plan))


def rewrite(entry: Reproducer, history: RunResult, curves: RunResult) -> list[Path]:
    """Everything is drawn aside first, so a failure or an interruption leaves the old files whole."""
    folder = entry.path.parent
    with TemporaryDirectory(prefix=".writeup-", dir=folder) as aside:
        draft = Path(aside)
        draw_history(history.results, build_sweep(history), draft / sections.TIMELINE_PICTURE)
        draw_curves(build_sweep(curves), curves.machine, [draft / sections.CURVES_PICTURE])
        # Read only now: its author may have gone on writing during the measurements.
        text = _current_text(entry)
        files = {
            sections.TIMELINE_DATA: to_csv(history),
            sections.CURVES_DATA: to_csv(curves),
            sections.CURVES_RESULT: _one_check_a_line(curves),
            WRITEUP_FILE: fill_sections(
                text, folder / WRITEUP_FILE, sections.writeup_sections(history, curves)
            ),
        }
        for name, content in files.items():
            (draft / name).write_bytes(content.encode(errors="backslashreplace"))
        written = sorted(folder / file.name for file in draft.iterdir())
        try:
            _move_files(draft, folder)
        except KeyboardInterrupt:
            # Half of the files would contradict the other half.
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


def _one_check_a_line(result: RunResult) -> str:
    """Small enough to commit, and its changes can be read. Quotes inside JSON strings are escaped."""
    text = json.dumps(result.to_json())
    for start in ('{"id": ', '{"name": '):
        text = text.replace(f" {start}", start).replace(start, f"\n{start}")
    return text + "\n"


def _move_files(source: Path, destination: Path) -> None:
    for file in sorted(source.iterdir()):
        file.replace(destination / file.name)

"""`--keep`: what the runs wrote, in a folder for each build."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from repro.commands import saving, written
from repro.model.point import Point
from repro.progress import Progress
from repro.running.workspace.copying import walk


@contextmanager
def keeping(
    folder: Path | None, points: Sequence[Point], progress: Progress, *, resume: bool
) -> Iterator[None]:
    """What an earlier command kept for these builds goes, so that nothing stale passes for new."""
    if folder is None:
        yield
        return
    stale = _files(folder, points)
    saving.prepare(folder, [os.path.relpath(file, folder) for file in stale], "--keep")
    earlier = written.recorded(folder)
    with saving.writing(folder):
        for file in [] if resume else stale:
            file.unlink()
        for point in points:
            (folder / point.folder_name).mkdir(exist_ok=True)
    try:
        yield
    finally:
        with saving.writing(folder):
            written.record(folder, kept := _files(folder, points), earlier)
    progress.notice(f"Kept {len(kept)} file{'s' * (len(kept) != 1)} in {folder}.")


def folder_names(targets: Sequence[str]) -> list[str]:
    """Within a build's folder. A lone target needs none."""
    names = [re.sub(r"[^\w.]+", "-", target).strip("-.")[-80:] for target in targets]
    if len(set(names)) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return names if len(names) > 1 else [""]


def _files(folder: Path, points: Sequence[Point]) -> list[Path]:
    entries = (entry for point in points for entry in walk(folder / point.folder_name))
    return [Path(entry) for entry in entries if not entry.is_dir(follow_symlinks=False)]

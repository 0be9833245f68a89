"""`--keep`: saves the files that runs wrote, in a folder for each build."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from repro.commands import saving
from repro.commands.options import RunOptions
from repro.model.point import Point
from repro.progress import Progress
from repro.render.text import counted
from repro.running.job import Job
from repro.running.scratch import scratch_folder
from repro.running.workspace.copying import walk


@contextmanager
def keeping(options: RunOptions, points: Sequence[Point], progress: Progress) -> Iterator[RunOptions]:
    """Yields options that collect the runs' files in a scratch folder, and moves them to `--keep` at the end.

    If they went straight to the `--keep` folder, later runs might see them.
    """
    if (folder := options.keep) is None:
        yield options
        return
    stale = _files(folder, points)
    saving.prepare(folder, [os.path.relpath(file, folder) for file in stale], "--keep")
    with scratch_folder() as waiting:
        for file in [] if options.resume else stale:
            file.unlink()
        try:
            yield replace(options, keep=waiting)
        finally:
            names = [os.path.relpath(file, waiting) for file in _files(waiting, points)]
            with saving.writing(folder, names):
                for point in points:
                    (folder / point.folder_name).mkdir(exist_ok=True)
                for name in names:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(waiting / name, folder / name)
    progress.notice(f"Kept {counted(len(names), 'file')} in {folder}.")


def kept(job: Job, options: RunOptions, keep_as: str) -> Job:
    return replace(job, keep=options.keep.absolute(), keep_as=keep_as) if options.keep else job


def folder_names(targets: Sequence[str]) -> dict[str, str]:
    """Returns the subfolder for each target's files, in a build's `--keep` folder. A lone target's is ""."""
    names = [re.sub(r"[^\w.]+", "-", target).strip("-.")[-80:] for target in targets]
    if len(set(names)) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return dict(zip(targets, names, strict=True)) if len(names) > 1 else dict.fromkeys(targets, "")


def _files(folder: Path, points: Sequence[Point]) -> list[Path]:
    entries = (entry for point in points for entry in walk(folder / point.folder_name))
    return [Path(entry) for entry in entries if not entry.is_dir(follow_symlinks=False)]

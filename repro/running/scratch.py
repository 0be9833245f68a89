"""The folder that a run starts in: new each time, and looking like the script's own."""

import importlib.util
import shutil
from contextlib import suppress
from pathlib import Path

from repro.running.job import Job
from repro.running.neighbours import neighbours_of


def lay_out(scratch: Path, job: Job) -> Path:
    """Fill the folder, and return the file that the script runs as.

    What the script names is copied, so that writing to it harms nothing and no run sees another's files.
    """
    scratch.mkdir()
    neighbours = neighbours_of(job)
    for path in neighbours.small:
        with suppress(FileNotFoundError, PermissionError, shutil.Error):
            if path.is_dir():
                shutil.copytree(path, scratch / path.name, symlinks=job.sandbox)
            else:
                shutil.copy(path, scratch / path.name)
    for path in neighbours.large + (() if job.sandbox else neighbours.others):
        (scratch / path.name).symlink_to(path)
    if job.path and not job.sandbox and _holds(job.path, job.source):
        return job.path
    file = scratch / (job.path.name if job.path else "script.py")
    file.write_text(job.source, "utf-8")
    return file


def _holds(file: Path, source: str) -> bool:
    """Whether Python itself would read this source there, as TorchScript and multiprocessing will."""
    try:
        return importlib.util.decode_source(file.read_bytes()) == source
    except (OSError, SyntaxError, ValueError):
        return False

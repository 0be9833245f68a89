"""Fingerprints whatever could change a run's result, so that a stale stored run is never reused."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from urllib.parse import unquote

from repro.running.job import Job
from repro.running.keys import fingerprint
from repro.running.neighbours import COPY_FILES, local_sources, neighbours_of
from repro.running.variables import behaviour_variables
from repro.running.worker_process import fixes_folder
from repro.running.workspace.copying import is_never_copied, walk
from repro.running.workspace.folders import project_of

MOST_FILES_CHECKED = 5000
MOST_FILES_OF_A_PROJECT = 50_000
WRITTEN_RECORD = ".repro-written.json"
"""The file that marks a folder as holding repro's results, which are not inputs of a run."""

_TERMINAL_VARIABLES = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(SSH|TERM|TMUX|XDG_SESSION|PYTEST_CURRENT)\w*"
)
_PATH_LITERAL = re.compile(r"""(?<=["'])(?:~|\.\.)?/[^"'\n{]+(?=["'{])""")
_LOCAL_WHEEL = re.compile(r"(?:(?<=file://)|^)[^\s:]+\.whl")


def conditions_of(job: Job) -> str:
    """Returns a hash of the job and its inputs: local modules, data files and environment variables.

    A variable is hashed if it affects torch or the source names it. If the job runs a project, nearly every
    variable is. The random seed is left out, since each run records its own.
    """
    sources, neighbours = local_sources(job), neighbours_of(job)
    named = {
        name: value
        for name, value in os.environ.items()
        if name in ("PYTHONPATH", "LD_LIBRARY_PATH")
        or any(f'"{name}"' in text or f"'{name}'" in text for text in sources)
    }
    files = sorted(
        stamp for path in (*neighbours.small, *neighbours.large, *job.files) for stamp in _stamps(path)
    )
    if job.needs_folder and job.folder:
        # A command, module or test suite may read any file of its project, and any variable.
        named = {name: value for name, value in os.environ.items() if not _TERMINAL_VARIABLES.fullmatch(name)}
        project = sorted(_stamps(project_of(job.folder) or job.folder, MOST_FILES_OF_A_PROJECT + 1))
        files += project if len(project) <= MOST_FILES_OF_A_PROJECT else [("unknown", 0, time.time_ns())]
    job = replace(job, seed=None, match=None, keep=job.keep and Path())
    return fingerprint(job, sources, Path.cwd(), files, behaviour_variables(os.environ), named)


def _stamps(path: Path, most: int = COPY_FILES) -> Iterator[tuple[str, int, int]]:
    inside = (entry for entry in walk(path, _is_no_input) if not entry.is_dir(follow_symlinks=False))
    for file in map(Path, islice(inside, most)) if os.path.isdir(path) else [path]:
        with suppress(OSError):
            status = file.stat()
            yield str(file), status.st_size, status.st_mtime_ns


def _is_no_input(folder: str) -> bool:
    return is_never_copied(folder) or os.path.exists(os.path.join(folder, WRITTEN_RECORD))


def changes_elsewhere(job: Job, requirements: Iterable[str]) -> dict[Path, float]:
    """Returns when each input that `conditions_of` does not hash was last changed, in nanoseconds.

    Those inputs are the paths written in the job's source, PYTHONPATH and local wheels.
    """
    spelt = {path for source in local_sources(job) for path in _PATH_LITERAL.findall(source)}
    wheels = [found[0] for text in (*requirements, *job.requirements) if (found := _LOCAL_WHEEL.search(text))]
    places = [*spelt, *wheels, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return {path: _changed_at(path) for path in (Path(os.path.expanduser(unquote(one))) for one in places)}


def last_change_of_repro() -> float:
    return max(map(_changed_at, (Path(__file__).parents[1], fixes_folder())))


def _changed_at(path: Path) -> float:
    """Returns the latest change time of the files at `path`, or infinity if there are too many to check."""
    with suppress(OSError, ValueError):
        files = list(islice(path.rglob("*"), MOST_FILES_CHECKED + 1)) if path.is_dir() else [path]
        times = (
            file.stat().st_ctime_ns for file in files if file.is_file() and "__pycache__" not in file.parts
        )
        return inf if len(files) > MOST_FILES_CHECKED else max(times, default=0)
    return 0

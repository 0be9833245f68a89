"""Whatever could change a run, as a key, so that a stale one is never reused."""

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
from repro.running.variables import steering
from repro.running.worker_process import fixes_folder
from repro.running.workspace.copying import is_never_copied, walk
from repro.running.workspace.folders import project_of

MOST_FILES_CHECKED = 5000
MOST_FILES_OF_A_PROJECT = 50_000
WRITTEN_RECORD = ".repro-written.json"
"""It marks a folder of our own results."""

_OF_THE_TERMINAL = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(SSH|TERM|TMUX|XDG_SESSION|PYTEST_CURRENT)\w*"
)
_SPELT_PATH = re.compile(r"""(?<=["'])(?:~|\.\.)?/[^"'\n{]+(?=["'{])""")
_LOCAL_WHEEL = re.compile(r"(?:(?<=file://)|^)[^\s:]+\.whl")


def conditions_of(job: Job) -> str:
    """The job, its modules, the files that it names, and the variables that steer torch or that it names.

    The seed is left out, since each observation has its own.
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
        # It may read any file of its project, and any variable.
        named = {name: value for name, value in os.environ.items() if not _OF_THE_TERMINAL.fullmatch(name)}
        project = sorted(_stamps(project_of(job.folder) or job.folder, MOST_FILES_OF_A_PROJECT + 1))
        files += project if len(project) <= MOST_FILES_OF_A_PROJECT else [("unknown", 0, time.time_ns())]
    job = replace(job, seed=None, match=None, keep=job.keep and Path())
    return fingerprint(job, sources, Path.cwd(), files, steering(os.environ), named)


def _stamps(path: Path, most: int = COPY_FILES) -> Iterator[tuple[str, int, int]]:
    inside = (entry for entry in walk(path, _is_no_input) if not entry.is_dir(follow_symlinks=False))
    for file in map(Path, islice(inside, most)) if os.path.isdir(path) else [path]:
        with suppress(OSError):
            status = file.stat()
            yield str(file), status.st_size, status.st_mtime_ns


def _is_no_input(folder: str) -> bool:
    return is_never_copied(folder) or os.path.exists(os.path.join(folder, WRITTEN_RECORD))


def last_change(job: Job, requirements: Iterable[str]) -> float:
    """When anything else that the job may read was last changed, in nanoseconds.

    That is the paths that it spells out, PYTHONPATH, local wheels, and repro itself with its fixes.
    """
    spelt = {path for source in local_sources(job) for path in _SPELT_PATH.findall(source)}
    wheels = [found[0] for text in (*requirements, *job.requirements) if (found := _LOCAL_WHEEL.search(text))]
    places = [*spelt, *wheels, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    paths = [
        Path(__file__).parents[1],
        fixes_folder(),
        *(Path(os.path.expanduser(unquote(place))) for place in places),
    ]
    return max(map(_changed_at, paths))


def _changed_at(path: Path) -> float:
    """Endlessly late for a folder that is too large to look through."""
    with suppress(OSError, ValueError):
        files = list(islice(path.rglob("*"), MOST_FILES_CHECKED + 1)) if path.is_dir() else [path]
        times = (
            file.stat().st_ctime_ns for file in files if file.is_file() and "__pycache__" not in file.parts
        )
        return inf if len(files) > MOST_FILES_CHECKED else max(times, default=0)
    return 0

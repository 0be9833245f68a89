"""Whatever could change a run, as a key, so that a stale one is never reused."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from repro.running.job import Job
from repro.running.neighbours import COPY_FILES, local_sources, neighbours_of
from repro.running.variables import steering


def fingerprint(*parts: object) -> str:
    """Of plain data."""
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:24]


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
    files = sorted(stamp for path in (*neighbours.small, *neighbours.large) for stamp in _stamps(path))
    return fingerprint(
        asdict(replace(job, seed=None, match=None)), sources, Path.cwd(), files, steering(os.environ), named
    )


def _stamps(path: Path) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError):
        for file in islice(path.rglob("*"), COPY_FILES) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                status = file.stat()
                yield str(file), status.st_size, status.st_mtime_ns

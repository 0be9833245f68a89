"""Packs the files that a job needs, and unpacks them on a Dask worker as a copy of the user's folders."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from repro.home import is_broad
from repro.running.executor import JobError
from repro.running.job import Job
from repro.running.neighbours import COPY_BYTES, COPY_FILES, neighbours_of
from repro.running.workspace.copying import CopyLimit, contents
from repro.running.workspace.folders import is_within, mirrored, project_of

_URL = re.compile(r"\w+://[^\s'\"]*")


@dataclass(frozen=True)
class SentFile:
    path: str
    mode: int
    contents: bytes | None
    """The file's bytes, or None for a folder."""


def pack(job: Job) -> list[SentFile]:
    if job.needs_folder and job.folder:
        return _whole([project_of(job.folder) or job.folder, *job.files, *filter(None, [job.path])], job)
    return [
        *(item for path in _script_and_inputs(job) for item in _items(path, job)),
        *_whole(job.files, job),
    ]


def unpack(items: list[SentFile], root: Path) -> None:
    for item in items:
        path = mirrored(item.path, root)
        path.parent.mkdir(parents=True, exist_ok=True)
        if item.contents is None:
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(item.contents)
            path.chmod(item.mode & 0o777 | 0o600)


def _whole(paths: Sequence[Path], job: Job) -> list[SentFile]:
    limit = CopyLimit(COPY_FILES, COPY_BYTES)
    if broad := next(filter(is_broad, paths), None):
        raise JobError(f"{broad} would be sent to the workers. Run this from the project's own folder.")
    if (found := contents(paths, limit)) is None:
        raise JobError(
            f"{paths[0]} holds more than the {limit} that travel to a worker. Put its data on the workers, "
            "and give the full path."
        )
    named = [path.resolve() for path in paths]
    return [
        SentFile(str(path), path.stat().st_mode, path.read_bytes() if path.is_file() else None)
        for path in found
        if (path.is_file() or path.is_dir()) and _may_travel(path, named, job)
    ]


def _script_and_inputs(job: Job) -> tuple[Path, ...]:
    """Returns the script and the paths that it uses.

    Raises JobError if one is too large to send, since a run without it would test something else.
    """
    if job.path is None:
        return ()
    neighbours = neighbours_of(job)
    # URLs are ignored, so that github.com/pytorch/pytorch does not match a `pytorch` folder by the script.
    if neighbours.large and (large := neighbours_of(replace(job, source=_URL.sub("", job.source))).large):
        raise _too_large(job, large[0])
    # A name may be found both in the current folder and beside the script.
    beside = filter(os.path.exists, (job.path.with_name(path.name) for path in neighbours.small))
    return tuple(dict.fromkeys([job.path, *neighbours.small, *beside]))


def _items(path: Path, job: Job) -> list[SentFile]:
    items: list[SentFile] = []
    room = COPY_BYTES
    for found in _walk(path, job):
        with suppress(FileNotFoundError, PermissionError):
            status = found.stat()
            room -= status.st_size
            # The size is checked again, since the first estimate did not follow symlinks to folders.
            if room < 0 or len(items) > COPY_FILES:
                raise _too_large(job, path)
            items.append(
                SentFile(str(found), status.st_mode, found.read_bytes() if found.is_file() else None)
            )
    return items


def _walk(path: Path, job: Job) -> Iterator[Path]:
    yield path
    named = [path.resolve()]
    for folder, folders, files in os.walk(path, followlinks=not job.sandbox):
        found = (Path(folder, name) for name in (*folders, *files))
        yield from (one for one in found if _may_travel(one, named, job))


def _may_travel(path: Path, named: Sequence[Path], job: Job) -> bool:
    """Whether a worker may get `path`. A sandboxed job may not follow a link out of the `named` paths."""
    return not job.sandbox or is_within(path.resolve(), named)


def _too_large(job: Job, path: Path) -> JobError:
    assert job.path is not None
    return JobError(
        f"{job.path.name} names {path}, and no more than {COPY_BYTES // 10**6} MB, or {COPY_FILES:,} files "
        "of a folder, travel to a worker. Move it away; if it is needed, put it on the workers and give its "
        "full path."
    )

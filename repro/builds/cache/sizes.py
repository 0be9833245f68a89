"""Sizes on disk, where many files are hard links to one another."""

import contextlib
import json
import os
import stat
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from repro.builds.cache.stored import read_stored

_NOTE = "repro-size.json"


def walk(folder: Path, skip: Container[str] = ()) -> Iterator[os.stat_result]:
    """Everything under the folder, without following symbolic links or minding what vanishes meanwhile."""
    waiting = [os.fspath(folder)]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False) and entry.path not in skip:
                        waiting.append(entry.path)
                    yield entry.stat(follow_symlinks=False)
        except OSError:
            continue


def is_shared(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


@dataclass(frozen=True)
class DiskUse:
    own: int
    """The bytes that are the folder's alone."""
    inodes: list[int]
    sizes: list[int]
    """The files that have other links too, and the bytes of each."""
    folder_inode: int = 0
    """A copy of the cache has other inodes, so it must be measured again."""

    @property
    def total(self) -> int:
        return self.own + sum(self.sizes)


def measure(folder: Path, skip: Container[str] = ()) -> DiskUse:
    own, shared = 0, {}
    for status in walk(folder, skip):
        if is_shared(status):
            shared[status.st_ino] = status.st_blocks * 512
        else:
            own += status.st_blocks * 512
    return DiskUse(own, list(shared), list(shared.values()))


def remembered(folder: Path) -> DiskUse:
    """As it was when last measured, since walking a full cache takes many seconds."""
    size = read_stored(folder / _NOTE, DiskUse)
    with contextlib.suppress(OSError):
        if size and size.folder_inode == folder.stat().st_ino:
            return size
    return remember(folder)


def remember(folder: Path) -> DiskUse:
    size = measure(folder)
    # The cache may be read-only. A note that is cut short is taken for none.
    with contextlib.suppress(OSError):
        (folder / _NOTE).write_text(json.dumps(vars(replace(size, folder_inode=folder.stat().st_ino))))
    return size


def forget(folder: Path) -> None:
    (folder / _NOTE).unlink(missing_ok=True)

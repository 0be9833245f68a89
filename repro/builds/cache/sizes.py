"""Measures the disk use of folders, counting hard-linked files only once."""

import contextlib
import json
import os
import stat
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from repro.builds.cache.stored import read_stored

_SIZE_FILE = "repro-size.json"


def walk(folder: Path, skip: Container[str] = ()) -> Iterator[os.stat_result]:
    """Yields the `stat` of everything under the folder.

    Symbolic links are not followed, and files that vanish meanwhile are tolerated.
    """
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
    """The bytes in files that have no other hard link."""
    inodes: list[int]
    sizes: list[int]
    """The size in bytes of each file that has other hard links. `inodes` lists the same files in order."""
    folder_inode: int = 0
    """The folder's inode when measured. A copy of the cache has other inodes, and must be measured again."""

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
    """Returns the folder's saved size, measuring only if there is none. Walking a full cache is slow."""
    size = read_stored(folder / _SIZE_FILE, DiskUse)
    with contextlib.suppress(OSError):
        if size and size.folder_inode == folder.stat().st_ino:
            return size
    return remember(folder)


def remember(folder: Path) -> DiskUse:
    size = measure(folder)
    # The cache may be read-only. A truncated file is later treated as missing.
    with contextlib.suppress(OSError):
        (folder / _SIZE_FILE).write_text(json.dumps(vars(replace(size, folder_inode=folder.stat().st_ino))))
    return size


def forget(folder: Path) -> None:
    (folder / _SIZE_FILE).unlink(missing_ok=True)

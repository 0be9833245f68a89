"""Sizes on disk, where many files are hard links to one another."""

import os
import stat
from collections.abc import Container, Iterator
from pathlib import Path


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


def measure(folder: Path, skip: Container[str] = ()) -> tuple[int, dict[int, int]]:
    """The bytes that are the folder's alone, and by inode those of its files with other links."""
    own, shared = 0, {}
    for status in walk(folder, skip):
        if is_shared(status):
            shared[status.st_ino] = status.st_blocks * 512
        else:
            own += status.st_blocks * 512
    return own, shared

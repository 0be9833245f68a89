"""Sizes on disk, where many files are hard links to one another."""

import os
import re
import stat
from collections.abc import Container, Iterator
from pathlib import Path

from repro.errors import UsageError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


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


def parse_size(text: str, name: str) -> int:
    size = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?", text.strip().lower())
    if not size:
        raise UsageError(f"{name} is '{text}'; give a size such as 20GB or 500MB")
    unit = size[2] or ""
    return int(float(size[1]) * (1024 ** list(_UNITS).index(unit) if size[3] else _UNITS[unit]))


def format_size(size: int) -> str:
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 10**3:.0f} kB"

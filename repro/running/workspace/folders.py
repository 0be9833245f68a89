"""Helpers for paths, and for mapping them into a tree that mirrors the file system."""

import os
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from repro.home import is_broad
from repro.model.texts import map_texts

T = TypeVar("T")

ROOT = Path("/")
_PROJECT_MARKS = (".git", ".hg", "pyproject.toml", "setup.py")


def project_of(folder: Path) -> Path | None:
    """Returns the root of the project that contains `folder`, marked by `.git` or the like, or None."""
    narrow = takewhile(lambda one: not is_broad(one), (folder, *folder.parents))
    return next((one for one in narrow if any(os.path.exists(one / mark) for mark in _PROJECT_MARKS)), None)


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def with_parents(paths: Iterable[Path]) -> set[Path]:
    return {one for path in paths for one in (path, *path.parents)}


def nearest_existing(path: Path) -> Path:
    """Returns `path` if it exists, or else the closest folder above it that does."""
    return next(one for one in (path, *path.parents) if os.path.exists(one))


def belongs_to_others(path: Path) -> bool:
    """Returns whether the path's owner or group is not the user's. An overlay cannot write to such a path."""
    status = path.stat()
    return (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())


def outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    found = set(paths)
    return tuple(sorted(path for path in found if found.isdisjoint(path.parents)))


def mirrored(path: str | Path, root: Path) -> Path:
    """Returns where the copy of `path` is under `root`: `/a/b` becomes `root/a/b`."""
    return root / os.path.normpath(path).lstrip("/")


def unmirrored(value: T, root: Path) -> T:
    """Undoes `mirrored` in all the strings of `value`: `root/a/b` becomes `/a/b`."""
    return map_texts(value, lambda text: text.replace(f"{root}/", "/"))

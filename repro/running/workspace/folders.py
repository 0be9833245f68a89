"""Questions about paths, and the tree that repeats the file system's for a run."""

import os
import tempfile
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from repro.model.texts import map_texts

T = TypeVar("T")

ROOT = Path("/")
_PROJECT_MARKS = (".git", ".hg", "pyproject.toml", "setup.py")


def home_folder() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def is_broad(folder: Path) -> bool:
    """It holds far more than one piece of work."""
    wide = (os.path.expanduser("~"), tempfile.gettempdir())
    return any(Path(path).resolve().is_relative_to(folder) for path in wide)


def project_of(folder: Path) -> Path | None:
    """The project around a folder, which is what a sandbox shows and a cluster is sent."""
    narrow = takewhile(lambda one: not is_broad(one), (folder, *folder.parents))
    return next((one for one in narrow if any(os.path.exists(one / mark) for mark in _PROJECT_MARKS)), None)


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def with_parents(paths: Iterable[Path]) -> set[Path]:
    return {one for path in paths for one in (path, *path.parents)}


def nearest_existing(path: Path) -> Path:
    """Itself, or the closest folder above it that exists."""
    return next(one for one in (path, *path.parents) if os.path.exists(one))


def belongs_to_others(path: Path) -> bool:
    """Its owner or its group is not the user's own, so a layer cannot take it over."""
    status = path.stat()
    return (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())


def outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    found = set(paths)
    return tuple(sorted(path for path in found if found.isdisjoint(path.parents)))


def mirrored(path: str | Path, root: Path) -> Path:
    """Its place in a tree that repeats the file system's."""
    return root / os.path.normpath(path).lstrip("/")


def unmirrored(value: T, root: Path) -> T:
    """With the user's own paths in every text, in place of those in the tree."""
    return map_texts(value, lambda text: text.replace(f"{root}/", "/"))

"""Which folders count as the user's."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")

_PROJECT_MARKS = (".git", ".hg", "pyproject.toml", "setup.py")


def is_broad(folder: Path) -> bool:
    """It holds far more than one piece of work."""
    wide = (os.path.expanduser("~"), tempfile.gettempdir())
    return any(Path(path).resolve().is_relative_to(folder) for path in wide)


def is_in_project(folder: Path) -> bool:
    return bool(_projects_around(folder))


def project_of(folder: Path) -> Path:
    return next(iter(_projects_around(folder)), folder)


def outermost_project_of(folder: Path) -> Path:
    return next(reversed(_projects_around(folder)), folder)


def surroundings_of(folder: Path) -> Path:
    """Where nothing marks a project, the parent stands in, for paths such as `../data`."""
    is_bare = not (_projects_around(folder) or is_broad(folder.parent))
    return folder.parent if is_bare else outermost_project_of(folder)


def outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    found = set(paths)
    return tuple(sorted(path for path in found if found.isdisjoint(path.parents)))


def mirrored(path: str | Path, root: Path) -> Path:
    """Its place in a tree that repeats the file system's."""
    return root / os.path.normpath(path).lstrip("/")


def unmirrored(value: T, root: Path, folder: str | Path = "") -> T:
    """With the user's own paths in every text, in place of those of the folder's mirror."""
    seen: Any = value
    if type(seen) is str:
        seen = seen.replace(f"{root}{folder}", str(folder))
    elif type(seen) in (tuple, list):
        seen = type(seen)(unmirrored(part, root, folder) for part in seen)
    elif is_dataclass(seen) and not isinstance(seen, type):
        names = (field.name for field in fields(seen) if field.init)
        seen = replace(seen, **{name: unmirrored(getattr(seen, name), root, folder) for name in names})
    return cast(T, seen)


def _projects_around(folder: Path) -> list[Path]:
    """The nearest first."""
    narrow = takewhile(lambda one: not is_broad(one), (folder, *folder.parents))
    return [one for one in narrow if any(os.path.exists(one / mark) for mark in _PROJECT_MARKS)]

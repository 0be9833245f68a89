"""A private copy of some files, for where there is no copy-on-write."""

import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from repro.running.workspace.folders import mirrored

_NEVER_COPIED = {".git", ".hg", "__pycache__", "node_modules", ".mypy_cache", ".tox", ".nox"}
_THE_KERNELS = ("/proc", "/sys", "/dev")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Size:
    files: int
    bytes: int

    def __str__(self) -> str:
        return f"{self.bytes // 10**6:,} MB or {self.files:,} files"


def walk(folder: Path | str, skip: Callable[[str], bool] = lambda path: False) -> Iterator[os.DirEntry[str]]:
    """All that is in it, the nearest first. It follows no link."""
    pending = deque([folder])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as listing:
            for entry in listing:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif not skip(entry.path):
                    yield entry
                    pending.append(entry.path)


def is_never_copied(folder: str) -> bool:
    """History, caches and other environments are large, and no part of the work that is run."""
    marks = (os.path.join(folder, mark) for mark in _MARKS_OF_AN_ENVIRONMENT)
    return (
        folder in _THE_KERNELS or os.path.basename(folder) in _NEVER_COPIED or any(map(os.path.exists, marks))
    )


def contents(paths: Iterable[Path], limit: Size) -> tuple[list[Path], Size] | None:
    """The paths and what they hold, or None as soon as that is over the limit."""
    found: list[Path] = []
    size = 0
    for path in paths:
        inside = () if path.is_symlink() else walk(path, is_never_copied)
        for one in _starting_with(path, inside):
            with suppress(OSError):
                size += one.lstat().st_size
                found.append(one)
            if len(found) > limit.files or size > limit.bytes:
                return None
    return found, Size(len(found), size)


def _starting_with(path: Path, entries: Iterable[os.DirEntry[str]]) -> Iterator[Path]:
    yield path
    yield from map(Path, entries)


class Copy:
    """It is made once. After that only what a run has changed is copied again."""

    def __init__(self, originals: Sequence[Path], root: Path) -> None:
        self._originals, self._root = originals, root
        self._is_copied = set(originals).__contains__
        self._stamps: dict[str, tuple[int, ...]] = {}

    def restore(self) -> None:
        untouched = set()
        for entry in list(walk(self._root)):
            with suppress(FileNotFoundError, NotADirectoryError):
                if _stamp(entry.path) == self._stamps.get(entry.path):
                    untouched.add(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    os.chmod(entry, stat.S_IRWXU)
                    shutil.rmtree(entry)
                else:
                    os.unlink(entry)
        for original in self._originals:
            if str(mirrored(original, self._root)) not in untouched:
                # The user may remove a file meanwhile, and one that they cannot read is not for the run.
                with suppress(FileNotFoundError, PermissionError):
                    self._copy(original)

    def make_folder(self, folder: Path) -> None:
        if folder != self._root and not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir()
            self._stamps[str(folder)] = _stamp(folder)

    def written(self) -> Iterator[tuple[Path, Path]]:
        """Each path that was changed or made, and where its new state is."""
        for entry in walk(self._root):
            if _stamp(entry.path) != self._stamps.get(entry.path):
                yield "/" / Path(entry).relative_to(self._root), Path(entry)

    def _copy(self, original: Path) -> None:
        copy, mode = mirrored(original, self._root), original.lstat().st_mode
        self.make_folder(copy if stat.S_ISDIR(mode) else copy.parent)
        if stat.S_ISLNK(mode):
            # A link back to the original would let writes through.
            target = Path(os.path.realpath(original))
            is_ours = self._is_copied(target) or self._is_copied(target.parent)
            copy.symlink_to(mirrored(target, self._root) if is_ours else target)
        elif stat.S_ISREG(mode):
            shutil.copy2(original, copy)
        self._stamps[str(copy)] = _stamp(copy)


def _stamp(path: Path | str) -> tuple[int, ...]:
    status = os.lstat(path)
    changes = () if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (status.st_mode, *changes)

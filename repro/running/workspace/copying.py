"""Gives a run a private copy of the user's files, on machines without copy-on-write mounts."""

import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from repro.errors import UsageError
from repro.running.workspace.folders import ROOT, is_within, mirrored, with_parents

_NEVER_COPIED = {".git", ".hg", "__pycache__", "node_modules", ".mypy_cache", ".tox", ".nox"}
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class CopyLimit:
    files: int
    bytes: int

    def __str__(self) -> str:
        return f"{self.bytes // 10**6:,} MB or {self.files:,} files"


COPY_LIMIT = CopyLimit(20_000, 500 * 10**6)
# A folder over the limit holds mostly data that runs only read, so less of it is worth copying.
PARTIAL_COPY_LIMIT = CopyLimit(2_000, 50 * 10**6)


def walk(folder: Path | str, skip: Callable[[str], bool] = lambda path: False) -> Iterator[os.DirEntry[str]]:
    """Yields every entry under `folder`, breadth first, without following symlinks."""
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
    """Returns whether the folder is version history, a cache, a Python environment, /proc, /sys or /dev."""
    marks = (os.path.join(folder, mark) for mark in _MARKS_OF_AN_ENVIRONMENT)
    return (
        folder in _KERNEL_FOLDERS
        or os.path.basename(folder) in _NEVER_COPIED
        or any(map(os.path.exists, marks))
    )


def contents(paths: Iterable[Path], limit: CopyLimit) -> list[Path] | None:
    """Returns the paths and everything under them, or None as soon as that is over the limit."""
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
    return found


def _starting_with(path: Path, entries: Iterable[os.DirEntry[str]]) -> Iterator[Path]:
    yield path
    yield from map(Path, entries)


def divide(
    folders: Sequence[Path], needed: Sequence[Path], limit: CopyLimit, real: Sequence[Path] = ()
) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """Decides which paths a run gets as copies and which as symlinks, and returns (copied, linked).

    The `needed` paths and their parents are copied, and then the contents of `folders`, breadth first, up to
    the limit. The rest are linked. `real` holds the `--writable` paths, linked so that writes reach them.
    """
    on_the_way = with_parents(needed)
    copied: list[Path] = []
    linked: list[Path] = []
    files_left, bytes_left = limit.files, limit.bytes
    pending = deque([ROOT] if needed else [])
    while pending:
        path = pending.popleft()
        try:
            status = path.lstat()
        except OSError:
            continue
        is_wanted = is_within(path, folders) and not is_within(path, real)
        if stat.S_ISDIR(status.st_mode):
            entries: list[Path] | None
            if path in on_the_way:
                entries = _entries_on_the_way(path, on_the_way, is_own=path in folders)
            else:
                entries = _entries(path, files_left) if is_wanted and not is_never_copied(str(path)) else None
            is_copied = entries is not None
            pending += entries or ()
            files_left -= len(entries or ()) if is_wanted else 0
        else:
            room = COPY_LIMIT.bytes if path in on_the_way and not is_within(path, real) else -1
            is_plain = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            is_copied = is_plain and status.st_size <= max(room, bytes_left if is_wanted else -1)
            bytes_left -= status.st_size if is_copied and is_wanted else 0
        (copied if is_copied else linked).append(path)
    return tuple(copied[1:]), tuple(linked)


def is_crowded(folder: Path) -> bool:
    """Returns whether the folder is unreadable, or has too many entries to copy or link one by one."""
    return _entries(folder, PARTIAL_COPY_LIMIT.files) is None


def _entries(folder: Path, most: int) -> list[Path] | None:
    """Returns the folder's entries, sorted, or None if it has more than `most` or cannot be listed."""
    with suppress(OSError), os.scandir(folder) as listing:
        entries = sorted(map(Path, islice(listing, max(most, 0) + 1)))
        return entries if len(entries) <= most else None
    return None


def _entries_on_the_way(folder: Path, on_the_way: set[Path], *, is_own: bool) -> list[Path]:
    """Returns the entries of `folder`, which is a path that the run needs or one of its parents.

    If there are too many, as in a cluster's /home, only those in `on_the_way` are returned. If that happens
    in one of the user's own folders (`is_own`), it raises UsageError instead.
    """
    entries = _entries(folder, COPY_LIMIT.files if is_own else PARTIAL_COPY_LIMIT.files)
    if entries is None and is_own:
        raise UsageError(
            f"Runs need a copy of {folder}, which cannot be read or has over {COPY_LIMIT.files:,} entries of "
            "its own. Move its data into a subfolder, or run from another folder."
        )
    return [path for path in on_the_way if path.parent == folder != path] if entries is None else entries


class Copy:
    """A private copy of `originals` under `root`. `restore` creates it, or resets what a run changed."""

    def __init__(self, originals: Sequence[Path], root: Path, linked: Sequence[Path] = ()) -> None:
        self._originals, self._root, self._linked = originals, root, linked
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
                # The user may have removed the file, and a run must not get one that the user cannot read.
                with suppress(FileNotFoundError, PermissionError):
                    self._copy(original)
        for original in self._linked:
            if str(link := mirrored(original, self._root)) not in untouched:
                self.make_folder(link.parent)
                link.symlink_to(original)
                self._stamps[str(link)] = _stamp(link)

    def make_folder(self, folder: Path) -> None:
        if folder != self._root and not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir()
            self._stamps[str(folder)] = _stamp(folder)

    def written(self) -> Iterator[tuple[Path, Path]]:
        """Yields (real path, path in the copy) for everything that a run changed or created."""
        for entry in walk(self._root):
            if _stamp(entry.path) != self._stamps.get(entry.path):
                yield "/" / Path(entry).relative_to(self._root), Path(entry)

    def removed(self) -> Iterator[Path]:
        return (
            "/" / Path(copy).relative_to(self._root) for copy in self._stamps if not os.path.lexists(copy)
        )

    def _copy(self, original: Path) -> None:
        copy, mode = mirrored(original, self._root), original.lstat().st_mode
        self.make_folder(copy if stat.S_ISDIR(mode) else copy.parent)
        if stat.S_ISLNK(mode):
            # Point the link at the target's copy if it has one, since a write to the original is refused.
            target = Path(os.path.realpath(original))
            is_ours = self._is_copied(target) or self._is_copied(target.parent)
            copy.symlink_to(mirrored(target, self._root) if is_ours else target)
        elif stat.S_ISDIR(mode):
            copy.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
        elif stat.S_ISREG(mode):
            shutil.copy2(original, copy)
        self._stamps[str(copy)] = _stamp(copy)


def _stamp(path: Path | str) -> tuple[int, ...]:
    status = os.lstat(path)
    changes = () if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (status.st_ino, status.st_mode, *changes)

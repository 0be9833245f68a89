"""The cache's layout on disk: a folder for each install (an entry), its record file, and lock files.

An entry is built in its final folder, since a conda environment cannot be moved. Its record is written last
and removed first, so a folder without one is unfinished, whatever stopped the install.
"""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from repro.builds.cache.sizes import remember
from repro.builds.cache.stored import read_stored
from repro.builds.model import BuildFacts
from repro.model.point import Build

_RECORD = "repro-record.json"
_CONTENTS = "repro-contents.json"
_LARGE_LIBRARY_BYTES = 1 << 16

Kind = Literal["slim", "whole", "conda", "packages", "python", "program"]


@dataclass(frozen=True)
class EntryRecord:
    """Says what a cache entry holds: a torch build, extra packages, a Python or another program."""

    kind: Kind
    label: str
    build: Build | None = None
    facts: BuildFacts | None = None
    python_entry: str | None = None
    """The key of the cache entry that provides this entry's Python."""
    needs_whole: bool = False
    """True if these extra packages cannot load with only torch's CPU part, and need its whole wheel."""


@dataclass(frozen=True)
class Entry:
    """One finished install in the cache."""

    key: str
    folder: Path
    record: EntryRecord
    own_bytes: int
    """The entry's size when it was made, not counting files hard-linked from uv's or conda's cache."""
    last_used: float


@dataclass(frozen=True)
class _Sealed:
    record: EntryRecord
    own_bytes: int


@dataclass(frozen=True)
class _Contents:
    """The files that an entry had when it was installed, saved so that damage can be detected later."""

    prefix: str
    names: dict[str, list[str]]
    """The files in each folder."""
    sizes: dict[str, int]
    """The bytes of each large library."""


class Layout:
    """Locates, reads and writes the cache's folders and lock files under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.installers = root / "installers"
        self.uv_cache = root / "installers/uv"
        self.conda_cache = root / "installers/conda"
        self.bytecode = root / "installers/bytecode"
        self.submodules = root / "submodules-v1"
        self._entries = root / "envs-v1"
        self._locks = root / "locks"

    def folder(self, key: str) -> Path:
        return self._entries / key

    def has(self, key: str) -> bool:
        return os.path.exists(self.folder(key) / _RECORD)

    def entry(self, key: str) -> Entry | None:
        path = self.folder(key) / _RECORD
        sealed = read_stored(path, _Sealed)
        if sealed is None:
            return None
        try:
            return Entry(key, path.parent, sealed.record, sealed.own_bytes, path.stat().st_mtime)
        except OSError:
            return None

    def keys(self) -> list[str]:
        """Returns the keys of the entry folders that repro made, finished or not.

        Other folders are ignored.
        """
        try:
            names = sorted(os.listdir(self._entries))
        except OSError:
            return []
        ours = [name for name in names if self.has(name) or (self._locks / f"{name}.make").exists()]
        return [name for name in ours if not self.folder(name).is_symlink()]

    def entries(self) -> list[Entry]:
        """Returns the finished entries, least recently used first."""
        return sorted(filter(None, map(self.entry, self.keys())), key=lambda entry: entry.last_used)

    def seal(self, key: str, record: EntryRecord) -> None:
        """Marks an install as finished, by saving the list of its files and then its record."""
        folder = self.folder(key)
        names, sizes = {}, {}
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if name != "__pycache__"]
            relative = parent[len(str(folder)) + 1 :]
            names[relative] = files
            for name in files:
                if ".so" in name and (size := os.lstat(f"{parent}/{name}").st_size) >= _LARGE_LIBRARY_BYTES:
                    sizes[os.path.join(relative, name)] = size
        (folder / _CONTENTS).write_text(json.dumps(vars(_Contents(str(folder), names, sizes))))
        draft = folder / f"{_RECORD}.draft"
        draft.write_text(json.dumps(asdict(_Sealed(record, remember(folder).own))))
        draft.replace(folder / _RECORD)

    def is_intact(self, entry: Entry) -> bool:
        """Returns whether no file of the entry is missing, no library is truncated, and its Python exists."""
        folder = entry.folder
        contents = read_stored(folder / _CONTENTS, _Contents)
        if contents is None:
            return False
        try:
            if entry.record.kind in ("conda", "python", "program") and contents.prefix != str(folder):
                return False
            if entry.record.python_entry:
                python = self.entry(entry.record.python_entry)
                if not (python and self.is_intact(python)):
                    return False
            return (
                (entry.record.kind in ("packages", "program") or (folder / "bin/python").exists())
                and all(
                    set(os.listdir(f"{folder}/{part}")).issuperset(names)
                    for part, names in contents.names.items()
                )
                and all(os.stat(f"{folder}/{name}").st_size == size for name, size in contents.sizes.items())
            )
        except (OSError, ValueError):
            return False

    def touch(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.folder(key) / _RECORD)

    def wipe(self, key: str) -> None:
        (self.folder(key) / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(self.folder(key), ignore_errors=True)

    @contextlib.contextmanager
    def lock_file(self, name: str) -> Iterator[int]:
        """Yields a lock file's descriptor. A lock on it is released when the block or the process ends."""
        self._locks.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._locks / name, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

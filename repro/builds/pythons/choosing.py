"""Finds a Python for a release, on this machine or else on conda-forge."""

import contextlib
import functools
import os
import platform
import subprocess
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.net.waiting import CancelledError
from repro.builds.pythons.conda import create_prefix
from repro.builds.pythons.places import conda_roots, python_installations
from repro.builds.versions import python_date
from repro.errors import InstallError, NoAnswerError

# torch ships wheels for a new Python before it fully works there: 2.0.1 refuses torch.compile on 3.11.
_MIN_PYTHON_AGE = timedelta(days=270)
_PYTHON_BYTES = 300 * 10**6
_DESCRIBE = (
    "import ctypes, os, sys, venv, zlib; "
    "print(sys.implementation.name, sys.version_info[1], sys.abiflags.strip('m'), os.uname().machine)"
)


@dataclass(frozen=True)
class Python:
    minor: int
    interpreter: Path
    entry: str | None = None
    """The key of its cache entry, if this Python is in the cache."""


def rank_pythons(minors: Collection[int], released: date | None) -> tuple[list[int], list[int]]:
    """Ranks Python 3 minor versions for a torch released on this date. Returns (preferred, fallback).

    A version is preferred if it was at least nine months old on that date. The user's script was probably
    written for the Python that runs repro, so each list has that one first, then older ones, then newer ones.
    """
    own = sys.version_info.minor
    ranked = sorted(minors, key=lambda minor: (minor > own, abs(minor - own)))
    if released:
        settled = [minor for minor in ranked if python_date(minor) + _MIN_PYTHON_AGE <= released]
    else:
        settled = [minor for minor in ranked if minor < max(minors)]
    return (settled, [minor for minor in ranked if minor not in settled]) if settled else (ranked, [])


@contextlib.contextmanager
def python_for(cache: Cache, minors: Collection[int], released: date | None) -> Iterator[Python]:
    settled, young = rank_pythons(minors, released)
    with contextlib.ExitStack() as stack:
        python = _first_found(settled)
        if python is None:
            minor = next((minor for minor in settled if cache.store.has(_key(minor))), settled[0])
            try:
                make = functools.partial(_install, minor)
                entry = stack.enter_context(cache.provide(_key(minor), f"Python 3.{minor}", make))
                python = Python(minor, entry.folder / "bin/python", entry.key)
            except CancelledError:
                raise
            except NoAnswerError as error:
                python = _first_found(young)
                if python is None:
                    raise InstallError(
                        f"it needs Python 3.{minor}, which is not installed, and {error}"
                    ) from None
        yield python


def _key(minor: int) -> str:
    return f"python-3.{minor}"


def _install(minor: int, new_entry: NewEntry) -> EntryRecord:
    new_entry.reserve(_PYTHON_BYTES)
    # Neither PyPy nor a free-threaded build.
    build = "*_cpython" if minor < 13 else f"*_cp3{minor}"
    create_prefix(new_entry, f"Python 3.{minor}", [f"python 3.{minor}.* {build}"])
    return EntryRecord("python", f"Python 3.{minor}")


def _first_found(minors: list[int]) -> Python | None:
    found = (
        Python(minor, path) for minor in minors for path in _candidates(minor) if _is_usable(path, minor)
    )
    return next(found, None)


def _candidates(minor: int) -> Iterator[Path]:
    if os.environ.get("REPRO_PYTHON_PATH") is not None:
        folders = [Path(folder) for folder in os.environ["REPRO_PYTHON_PATH"].split(os.pathsep) if folder]
    else:
        folders = [prefix / "bin" for prefix in (Path(sys.base_prefix), *python_installations())]
        # Shims, such as pyenv's, are skipped: which Python they run depends on the current directory.
        folders += [Path(folder) for folder in os.get_exec_path() if not folder.endswith("shims")]
        folders += [root / "bin" for root in conda_roots()]
    for folder in folders:
        path = (folder / f"python3.{minor}").resolve()
        if os.access(path, os.X_OK):
            yield path


@functools.cache
def _is_usable(interpreter: Path, minor: int) -> bool:
    try:
        said = subprocess.run([interpreter, "-IBSc", _DESCRIBE], capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return said.stdout.decode(errors="replace").split() == ["cpython", str(minor), platform.machine()]

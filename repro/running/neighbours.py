"""Guesses which nearby files a script needs: the modules that it imports, and the data that it names.

The guess decides what is sent to a cluster, and what `--resume` checks for changes. Protecting the user's
files does not rely on it.
"""

import fnmatch
import glob
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from repro.running.job import Job
from repro.targets.modules import entries_of, local_modules

COPY_BYTES = 64_000_000
COPY_FILES = 1000

_STRING = re.compile(r"""(["'])([^"'\n]{1,200})\1""")
# Matches the placeholders and wildcards in a file name that is formatted or globbed.
_VARIABLE_PART = re.compile(r"\{[^}]*\}|%\d*[ds]|[*?]")


@dataclass(frozen=True)
class Neighbours:
    small: tuple[Path, ...] = ()
    """The paths that the script names or imports, up to the limit on what is copied. `large` has the rest."""
    large: tuple[Path, ...] = ()
    sources: tuple[str, ...] = ()
    """The source of the local modules that the script imports, directly or not."""


def neighbours_of(job: Job) -> Neighbours:
    return _find(job.path, job.imports, job.kind == "pytest") if job.path else Neighbours()


def local_sources(job: Job) -> tuple[str, ...]:
    return (job.source, *neighbours_of(job).sources)


def starts_beside_itself(job: Job) -> bool:
    """Returns whether to run the script in its own folder, because the data that it names is only there."""
    assert job.path is not None
    found = neighbours_of(job)
    modules = local_modules(job.path, job.source)
    data = [path for path in (*found.small, *found.large) if path not in modules]
    return bool(data) and all(path.parent != Path.cwd() for path in data)


def forget_neighbours() -> None:
    """Forgets which files each script needs, since files can change between two commands of one process."""
    _find.cache_clear()


@lru_cache(maxsize=16)
def _find(script: Path, source: str, is_test: bool) -> Neighbours:
    beside = entries_of(script.parent)
    beside.pop(script.name, None)
    modules = local_modules(script, source, is_test=is_test)
    sources = [text for texts in modules.values() for text in texts]
    # `python folder/bug.py` reads relative paths from the current folder, so those come first.
    entries = {**beside, **entries_of(Path.cwd()), **{path.name: path for path in modules}}
    entries.pop(script.name, None)
    pattern = _named_files("\n".join([source, *sources]))
    named = [path for name, path in entries.items() if path in modules or pattern.fullmatch(name)]
    small: list[Path] = []
    large: list[Path] = []
    room = COPY_BYTES
    for size, path in sorted((_size(path), path) for path in named):
        (small if size <= room else large).append(path)
        room -= size
    return Neighbours(tuple(small), tuple(large), tuple(sources))


def _named_files(source: str) -> re.Pattern[str]:
    """Returns a pattern for the file names that the string literals in `source` could refer to."""
    parts = {part for _, string in _STRING.findall(source) for part in string.split("/")}
    pieces = (_VARIABLE_PART.split(part) for part in parts)
    globs = ("*".join(map(glob.escape, fixed)) for fixed in pieces if re.search(r"\w", "".join(fixed)))
    # fnmatch's patterns do not backtrack, however many stars there are.
    return re.compile("|".join(map(fnmatch.translate, globs)))


def _size(path: Path) -> int:
    """Returns the size of a file or folder in bytes, or more than the limit if it should not be copied."""
    with suppress(OSError):
        inside = list(islice(path.rglob("*"), COPY_FILES + 1)) if path.is_dir() else [path]
        if len(inside) <= COPY_FILES and all(item.is_file() or item.is_dir() for item in inside):
            return sum(item.stat().st_size for item in inside)
    return COPY_BYTES + 1

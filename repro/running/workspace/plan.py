"""What a job gets to see, and whether by layers or by a copy."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

from repro.errors import UsageError
from repro.running.job import Job
from repro.running.neighbours import local_sources
from repro.running.sandbox import sandbox_problem
from repro.running.workspace.copying import Size, contents, is_never_copied
from repro.running.workspace.folders import (
    is_broad,
    is_in_project,
    outermost,
    outermost_project_of,
    project_of,
    surroundings_of,
)
from repro.running.workspace.layers import layering_problem
from repro.targets.modules import entries_of, local_modules

COPY_LIMIT = Size(20_000, 500 * 10**6)
# Most runs never look there, so they are worth only a small copy.
SURROUNDINGS_LIMIT = Size(1_000, 50 * 10**6)

_WAY_UP = re.compile(
    r"""(?<![.\w])\.\.(?:[/"']|$)|\bpardir\b|\.parent\.parent|\.parents\b|dirname\([\w.]*dirname"""
)
_PLAIN_PATH = re.compile(r"""(?<=["'])(?:\./)?(?:\w[\w .-]*/)*\w[\w .-]*/?(?=["'])""")

Paths = tuple[Path, ...]


@dataclass(frozen=True)
class Plan:
    folders: Paths = ()
    """What lies in these is the user's own."""
    layered: Paths = ()
    copied: Paths = ()
    """Every file and folder, each after the folder that holds it."""
    in_place: bool = False
    """Everything has its real path. Otherwise the run sees a tree that repeats those paths."""
    warning: str = ""


@dataclass(frozen=True)
class _Wish:
    """What a job would see, from the most to the least that will do."""

    surroundings: Paths
    repository: Paths
    project: Paths
    folders: Paths
    named: Paths
    is_lone_file: bool
    is_plain_script: bool
    reaches_up: bool


def plan_for(job: Job) -> Plan:
    """Raises UsageError if what the job needs is too large to copy."""
    script = job.path and job.path.parent.resolve() / job.path.name
    if job.sandbox:
        return _for_sandbox(outermost([*job.files, *_implied(job, script)]))
    own = list(filter(None, (job.folder, script and script.parent)))

    def reaching(reach: Callable[[Path], Path]) -> Paths:
        is_reproducer = job.kind in ("list", "check")
        return outermost([*(own if is_reproducer else map(reach, own)), *job.files])

    wish = _Wish(
        surroundings=reaching(surroundings_of),
        repository=reaching(outermost_project_of),
        project=reaching(project_of),
        folders=reaching(Path),
        named=job.files,
        is_lone_file=job.is_lone_file,
        is_plain_script=not job.needs_folder,
        reaches_up=any(map(_WAY_UP.search, (*local_sources(job), *job.arguments))),
    )
    return _for_folders(wish)


def forget_plans() -> None:
    for remembered in (_for_folders, _for_sandbox, layering_problem):
        remembered.cache_clear()


@lru_cache(maxsize=16)
def _for_folders(wish: _Wish) -> Plan:
    # A layer over the parent also swallows what a script writes there on purpose, by its full path.
    widest = wish.repository if wish.is_plain_script and not wish.reaches_up else wish.surroundings
    for paths in (widest, wish.repository, wish.project, wish.folders):
        folders = outermost(path if path.is_dir() else path.parent for path in paths)
        if not (problem := folders and layering_problem(folders)):
            return Plan(folders, layered=folders, in_place=bool(folders))
    for paths in (wish.surroundings, wish.repository, wish.project, wish.folders):
        if found := contents(
            paths, COPY_LIMIT if paths in (wish.project, wish.folders) else SURROUNDINGS_LIMIT
        ):
            missed = paths != wish.surroundings and (
                wish.reaches_up or not wish.is_lone_file or wish.project != paths
            )
            warning = f"Runs see only {_listed(paths)}: more is too large to copy, and {problem}."
            return Plan(paths, copied=tuple(found[0]), warning=warning * missed)
    if not wish.is_lone_file or not (found := contents(wish.named, COPY_LIMIT)):
        raise _too_large(wish.folders, str(problem))
    copied, left_out = _what_fits(wish.folders, *found)
    warning = (
        f"Runs do not see {_listed(left_out)}: there is no copy-on-write, as {problem}, "
        f"and no more than {COPY_LIMIT} are copied."
    )
    return Plan(wish.folders, copied=tuple(copied), warning=warning)


@lru_cache(maxsize=16)
def _for_sandbox(shown: Paths) -> Plan:
    folders = tuple(path for path in shown if path.is_dir())
    problem = folders and (sandbox_problem() or layering_problem(folders))
    layered = () if problem else folders
    found = contents((path for path in shown if path not in layered), COPY_LIMIT)
    if found is None:
        raise _too_large(shown, problem or "only a folder can have a layer, so name the folder")
    return Plan(folders, layered, tuple(found[0]))


def _implied(job: Job, script: Path | None) -> Iterator[Path]:
    """A project is named by running it. A lone file brings the Python that it imports, and paths in it."""
    is_run = job.folder and job.needs_folder and (not job.is_lone_file or is_in_project(job.folder))
    if job.folder and is_run and not is_broad(job.folder):
        yield project_of(job.folder)
    if script:
        yield script
        modules = local_modules(script, job.imports, is_test=job.kind in ("pytest", "suite"))
        for module in modules:
            yield from module.rglob("*.py") if module.is_dir() else [module]
        sources = [job.source, *chain.from_iterable(modules.values()), *map(repr, job.arguments)]
        for folder in filter(None, (script.parent, job.folder)):
            yield from () if is_broad(folder) else _spelt_out(sources, folder)


def _spelt_out(sources: Sequence[str], folder: Path) -> Iterator[Path]:
    """Whole strings that are paths within the folder. A bare word is no folder, and no link leads out."""
    for text in {found for source in sources for found in _PLAIN_PATH.findall(source)}:
        path = folder / text
        if (os.path.exists if "/" in text else os.path.isfile)(path) and path.resolve() == path:
            yield path


def _what_fits(folders: Sequence[Path], copied: list[Path], used: Size) -> tuple[list[Path], list[Path]]:
    """A lone script must still run from a home folder. Each entry of that is copied whole, or not at all."""
    entries = [entry for folder in folders for entry in entries_of(folder).values()]
    measured = {
        entry: contents([entry], SURROUNDINGS_LIMIT) for entry in entries if not is_never_copied(str(entry))
    }
    for entry, (paths, size) in sorted(
        ((entry, found) for entry, found in measured.items() if found), key=lambda pair: pair[1][1].bytes
    ):
        together = Size(used.files + size.files, used.bytes + size.bytes)
        if together.files <= COPY_LIMIT.files and together.bytes <= COPY_LIMIT.bytes:
            copied, used = [*copied, *paths], together
            del measured[entry]
    return list(dict.fromkeys(copied)), sorted(measured)


def _too_large(paths: Sequence[Path], problem: str) -> UsageError:
    return UsageError(
        f"Runs need a private copy of {_listed(paths)}, and that is over the limit of {COPY_LIMIT}. "
        f"There is no copy-on-write, as {problem}. Install bubblewrap 0.11 or later, or move the large "
        "files out and give their full path."
    )


def _listed(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths[:5])) + f" and {len(paths) - 5} more" * (len(paths) > 5)

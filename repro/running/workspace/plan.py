"""What a job gets to see, and whether by layers or by a copy."""

import os
import re
from collections.abc import Iterator, Sequence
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
_PLAIN_PATH = re.compile(r"""(?<=["'])(?:\./)?((?:\w[\w .-]*/)*\w[\w .-]*)/?(?=["'])""")


@dataclass(frozen=True)
class Plan:
    folders: tuple[Path, ...] = ()
    """What lies in these is the user's own."""
    layered: tuple[Path, ...] = ()
    copied: tuple[Path, ...] = ()
    """Every file and folder, each after the folder that holds it."""
    in_place: bool = False
    """Everything has its real path. Otherwise the run sees a tree that repeats those paths."""
    warning: str = ""


def plan_for(job: Job) -> Plan:
    """Raises UsageError if what the job needs is too large to copy."""
    script = job.path and job.path.parent.resolve() / job.path.name
    if job.sandbox:
        return _for_sandbox(job.files, tuple(_shown_anyway(job, script)))
    folders = tuple(filter(None, (job.folder, script and script.parent)))
    reaches_up = any(map(_WAY_UP.search, (*local_sources(job), *job.arguments)))
    return _for_folders(folders, job.files, job.kind in ("list", "check"), job.needs_folder, reaches_up)


def forget_plans() -> None:
    for remembered in (_for_folders, _for_sandbox, layering_problem):
        remembered.cache_clear()


def _shown_anyway(job: Job, script: Path | None) -> Iterator[Path]:
    """A project is named by running it. A script brings the Python that it imports, and paths in it."""
    if job.needs_folder and job.folder and not is_broad(job.folder):
        yield project_of(job.folder)
    if script:
        yield script
        modules = local_modules(script, job.source, is_test=job.kind in ("pytest", "suite"))
        for module in modules:
            yield from module.rglob("*.py") if module.is_dir() else [module]
        sources = [job.source, *chain.from_iterable(modules.values())]
        for folder in filter(None, (script.parent, job.folder)):
            yield from () if is_broad(folder) else _spelt_out(sources, folder)


def _spelt_out(sources: Sequence[str], folder: Path) -> Iterator[Path]:
    """Whole strings that are paths within the folder. Nothing hidden counts, and no link leads out."""
    for text in {found for source in sources for found in _PLAIN_PATH.findall(source)}:
        path = folder / text
        if os.path.exists(path) and path.resolve() == path:
            yield path


@lru_cache(maxsize=16)
def _for_sandbox(named: tuple[Path, ...], implied: tuple[Path, ...]) -> Plan:
    shown = outermost([*named, *implied])
    folders = tuple(path for path in shown if path.is_dir())
    problem = folders and (sandbox_problem() or layering_problem(folders))
    layered = () if problem else folders
    found = contents((path for path in shown if path not in layered), COPY_LIMIT)
    if found is None:
        raise _too_large(shown, problem or "only a folder can have a layer, so name the folder")
    return Plan(folders, layered, tuple(found[0]))


@lru_cache(maxsize=16)
def _for_folders(
    own: tuple[Path, ...], named: tuple[Path, ...], stands_alone: bool, needs_all: bool, reaches_up: bool
) -> Plan:
    """The widest view that can be had."""
    own = tuple(folder for folder in own if folder != folder.parent)
    reaches = (
        []
        if stands_alone
        else [map(reach, own) for reach in (surroundings_of, outermost_project_of, project_of)]
    )
    choices = [outermost([*folders, *named]) for folders in (*reaches, own)]
    # A layer over the parent also swallows what is written there by its full path, and so on purpose.
    for paths in choices if reaches_up or stands_alone else choices[1:]:
        folders = outermost(path if path.is_dir() else path.parent for path in paths)
        if not (problem := folders and layering_problem(folders)):
            return Plan(folders, layered=folders, in_place=bool(folders))
    for paths in choices:
        if found := contents(paths, COPY_LIMIT if paths in choices[-2:] else SURROUNDINGS_LIMIT):
            narrowed = paths not in choices[:3]
            warning = f"The project is over {COPY_LIMIT}, so runs see a copy of {_listed(paths)} alone."
            return Plan(paths, copied=tuple(found[0]), warning=warning * narrowed)
    if needs_all or not (found := contents(named, COPY_LIMIT)):
        raise _too_large(choices[-1], str(problem))
    copied, left_out = _what_fits(outermost(own), *found)
    warning = (
        f"Runs do not see {_listed(left_out)}: there is no copy-on-write, as {problem}, "
        f"and no more than {COPY_LIMIT} are copied."
    )
    return Plan(choices[-1], copied=tuple(copied), warning=warning)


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

"""Decides how to keep a job's writes from the real files: by overlay mounts if possible, or by a copy."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

from repro.errors import UsageError
from repro.home import home_folder, is_broad
from repro.running.job import Job
from repro.running.sandbox import sandbox_problem
from repro.running.workspace.copying import COPY_LIMIT, PARTIAL_COPY_LIMIT, contents, divide, is_crowded
from repro.running.workspace.folders import (
    ROOT,
    belongs_to_others,
    is_within,
    outermost,
    project_of,
    with_parents,
)
from repro.running.workspace.guards import Bubblewrap, Guard, choose_guard
from repro.running.workspace.layers import folders_to_layer, holds_a_mount, layers_that_work
from repro.targets.modules import local_modules

_PLAIN_PATH = re.compile(r"""(?<=["'])(?:\./)?(?:\w[\w .-]*/)*\w[\w .-]*/?(?=["'])""")

Paths = tuple[Path, ...]


@dataclass(frozen=True)
class Plan:
    """How a run's writes are kept private. `layered` folders get overlay mounts, and `copied` ones a copy."""

    guard: Guard | None
    """The tool that blocks writes to real files. None if the user has turned protection off."""
    folders: Paths = ()
    """The folders whose code and files are the user's own."""
    writable: Paths = ()
    layered: Paths = ()
    seeded: Paths = ()
    """Paths of another owner, which an overlay cannot change unless they are copied into it first."""
    in_place: bool = False
    """Whether the run sees real paths. Otherwise it starts in a tree of `copied` and `linked` paths."""
    copied: Paths = ()
    linked: Paths = ()
    in_sandbox: bool = False
    needed: Paths = ()
    """Where the run is likely to write."""


def plan_for(job: Job, also_needed: Collection[Path] = ()) -> Plan:
    """Returns how to keep the job's writes private. `also_needed` are paths an earlier run could not write.

    Raises NoAnswerError if this machine cannot block writes, and UsageError if a copy would be too large.
    """
    script, also = job.script, tuple(sorted(also_needed))
    if job.sandbox and sandbox_problem() is None:
        writable = tuple(path for path in job.writable if path != ROOT)
        return _for_sandbox(outermost([*job.files, *_visible_in_sandbox(job, script)]), writable, also)
    own = [*filter(None, (job.folder, script and script.parent, script)), *job.files]
    return _for_machine(tuple(dict.fromkeys(own)), job.writable, also)


def forget_plans() -> None:
    for remembered in (_for_machine, _for_sandbox):
        remembered.cache_clear()


@lru_cache(maxsize=16)
def _for_machine(own: Paths, writable: Paths, also: Paths) -> Plan:
    guard = None if ROOT in writable else choose_guard().required()
    folders, needed = outermost(path for path in own if path.is_dir()), (*own, *also)
    home = home_folder().resolve()
    layered: Paths = ()
    seeded: Paths = ()
    if isinstance(guard, Bubblewrap):
        likely = (*needed, home, Path(tempfile.gettempdir()).resolve())
        layered = layers_that_work(guard, folders_to_layer(likely))
        seeded = _paths_to_precopy(folders, likely, layered)
        if own and all(is_within(path, (*layered, *writable)) for path in own):
            return Plan(guard, folders, writable, layered, seeded, in_place=True, needed=needed)
    private = [folder for folder in folders if not is_within(folder, writable)]
    limit = COPY_LIMIT if contents(private, COPY_LIMIT) else PARTIAL_COPY_LIMIT
    # Home's top level is copied so that runs can add files. A retry copies any subfolder that is written to.
    homes = () if is_within(home, (*layered, *writable)) or is_crowded(home) else (home,)
    copied, linked = divide(folders, (*needed, *homes) if own else (), limit, writable)
    return Plan(guard, folders, writable, layered, seeded, copied=copied, linked=linked, needed=needed)


@lru_cache(maxsize=16)
def _for_sandbox(shown: Paths, writable: Paths, also: Paths) -> Plan:
    guard = choose_guard().guard
    assert isinstance(guard, Bubblewrap)
    shown = tuple(path for path in shown if not is_within(path, writable))
    folders = tuple(path for path in shown if path.is_dir())
    layered = layers_that_work(guard, tuple(folder for folder in folders if not holds_a_mount(folder)))
    unlayered = [path for path in shown if path not in layered]
    if (copied := contents(unlayered, COPY_LIMIT)) is None:
        raise UsageError(
            f"The sandbox needs a copy of {', '.join(map(str, unlayered[:5]))}, and that is over the limit "
            f"of {COPY_LIMIT}. Only a folder can do without one, and only with bubblewrap 0.11 or later. "
            "Name less with --file, or name the folder that holds the large files."
        )
    return Plan(
        guard,
        folders,
        writable,
        layered,
        _paths_to_precopy(layered, also, layered),
        # Each writable path needs a mount point in the run's copy.
        copied=(*copied, *(path for path in writable if not is_within(path, shown))),
        in_sandbox=True,
    )


def _paths_to_precopy(folders: Paths, needed: Paths, layered: Paths) -> Paths:
    """Returns the paths to copy into the overlays before a run, so that the run can write to them.

    Those are the paths under `layered` that someone else owns, with their parent folders. It checks `needed`,
    and looks inside a folder of `folders` only if someone else owns that folder.
    """
    theirs = [folder for folder in folders if _is_foreign(folder)]
    inside = divide(theirs, theirs, PARTIAL_COPY_LIMIT)[0] if theirs else ()
    paths = {*inside, *with_parents(needed)}
    foreign = [path for path in paths if is_within(path, layered) and _is_foreign(path)]
    return tuple(sorted(path for path in with_parents(foreign) if is_within(path, layered)))


def _is_foreign(path: Path) -> bool:
    """Whether the path belongs to another user or group, and is a folder or a file small enough to copy."""
    if os.path.islink(path) or not os.path.exists(path) or not belongs_to_others(path):
        return False
    return path.is_dir() or (path.is_file() and path.stat().st_size <= COPY_LIMIT.bytes)


def _visible_in_sandbox(job: Job, script: Path | None) -> Iterator[Path]:
    """Yields the paths that a sandboxed run can see even without `--file`.

    Those are the project that the job runs, and the script with its imports and the paths that it names.
    """
    if job.folder and job.needs_folder and not is_broad(job.folder):
        project = project_of(job.folder)
        if project or not job.is_lone_file:
            yield project or job.folder
    if script:
        yield script
        modules = local_modules(script, job.imports, is_test=job.kind in ("pytest", "suite"))
        for module in modules:
            yield from module.rglob("*.py") if module.is_dir() else [module]
        sources = [job.source, *chain.from_iterable(modules.values()), *map(repr, job.arguments)]
        for folder in filter(None, (script.parent, job.folder)):
            yield from () if is_broad(folder) else _spelt_out(sources, folder)


def _spelt_out(sources: Sequence[str], folder: Path) -> Iterator[Path]:
    """Yields the existing paths within `folder` that appear as string literals in `sources`.

    A string without a slash counts only if it names a file, and paths through symlinks are left out.
    """
    for text in {found for source in sources for found in _PLAIN_PATH.findall(source)}:
        path = folder / text
        if (os.path.exists if "/" in text else os.path.isfile)(path) and path.resolve() == path:
            yield path

"""Builds the user's project into a wheel that installs with any torch, without changing its folder."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from email import message_from_bytes
from functools import reduce
from operator import and_
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.location import cache_root
from repro.builds.model import Environment
from repro.builds.net.session import InstallSession
from repro.builds.pythons.packages import UnresolvableError, build_wheel
from repro.builds.pythons.requirements import for_any_torch
from repro.builds.sources.installed import describe
from repro.errors import UsageError
from repro.progress import Progress
from repro.running.job import Job
from repro.running.scratch import scratch_folder
from repro.running.workspace.folders import ROOT
from repro.running.workspace.guards import choose_guard
from repro.running.workspace.plan import plan_for
from repro.running.workspace.view import View

FOLDER = "projects-v1"
MOST_KEPT = 20

Opener = Callable[[], AbstractContextManager[Environment]]

_INSTEAD = "Install only its dependencies with -r, and put its code on PYTHONPATH."


@dataclass(frozen=True)
class Project:
    name: str
    wheel: Path
    packages: tuple[str, ...]
    requires: tuple[Requirement, ...]
    """The requirements as the project declares them, including its pins on torch."""

    def declared_torch(self, extras: Collection[str]) -> SpecifierSet | None:
        """Returns the torch versions that the project requires with these extras, or None if it names none.

        Requirements that depend on the Python version or the platform are ignored, as those vary by build.
        """
        markers = {"None", *(f'extra == "{canonicalize_name(extra)}"' for extra in extras)}
        own = [one for one in self.requires if one.name.lower() == "torch" and str(one.marker) in markers]
        return reduce(and_, (one.specifier for one in own)) if own else None


def build_project(folder: Path, progress: Progress, some_torch: Opener) -> Project:
    """Builds the project in `folder` into a cached wheel.

    `some_torch` opens an environment with torch. It is used only if building needs torch or NumPy, as when
    setup.py imports its own package.
    """
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError(f"{folder} is not a folder with a pyproject.toml or a setup.py. {_INSTEAD}")
    # Without a guard, only a command whose writes are real anyway gets this far.
    writable = () if choose_guard(progress).guard else (ROOT,)
    with scratch_folder() as scratch, progress.task(f"Building {folder.name}"):
        built = _build(Job("program", "", folder=folder, writable=writable), scratch, progress, some_torch)
        name, _, _, tags = parse_wheel_filename(built.name)
        if any(tag.platform != "any" for tag in tags):
            raise UsageError(
                f"{name} has compiled code, which would fit only one Python and torch. {_INSTEAD}"
            )
        with zipfile.ZipFile(built) as wheel:
            tops = {re.split(r"/|\.py$", member)[0] for member in wheel.namelist()}
            packages = tuple(sorted(filter(str.isidentifier, tops)))
            metadata = next(
                one for one in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", one)
            )
            requires = message_from_bytes(wheel.read(metadata)).get_all("Requires-Dist", [])
            return Project(name, _keep(wheel, built.name), packages, tuple(map(Requirement, requires)))


def _build(job: Job, scratch: Path, progress: Progress, some_torch: Opener) -> Path:
    new_entry = NewEntry(Cache(InstallSession(progress), cache_root()), scratch, ())
    try:
        try:
            _build_with(new_entry, job, Path(sys.executable), {})
        except UnresolvableError as error:
            if not re.search(r"No module named '(torch|numpy)'", str(error)):
                raise
            with some_torch() as environment:
                path = os.pathsep.join(map(str, describe(environment.interpreter).path))
                _build_with(new_entry, job, environment.interpreter, {"PYTHONPATH": path})
    except UnresolvableError as error:
        raise UsageError(f"{job.folder} does not build: {error}. {_INSTEAD}") from None
    return next(scratch.glob("*.whl"))


def _build_with(new_entry: NewEntry, job: Job, python: Path, variables: dict[str, str]) -> None:
    downloads = new_entry.cache.store.uv_cache
    downloads.mkdir(parents=True, exist_ok=True)
    with closing(View(plan_for(job))) as view:
        around = view.open(job, readable=(), writable=(new_entry.folder, downloads))
        variables["TMPDIR"] = tempfile.mkdtemp(dir=new_entry.folder)
        build_wheel(
            new_entry, view.start_of(job), python, [*around, "env", *map("=".join, variables.items())]
        )


def _keep(wheel: zipfile.ZipFile, file_name: str) -> Path:
    """Copies the wheel into the cache without its pins on torch, and returns the copy's path.

    The path has a digest of the files, so an unchanged project reuses its installs and its runs.
    """
    members = sorted(name for name in wheel.namelist() if not name.endswith(".dist-info/RECORD"))
    digest = hashlib.sha256()
    for name in members:
        digest.update(name.encode() + hashlib.sha256(wheel.read(name)).digest())
    kept = cache_root() / FOLDER / digest.hexdigest()[:16] / file_name
    kept.parent.mkdir(parents=True, exist_ok=True)
    if not kept.exists():
        with (
            tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as draft,
            zipfile.ZipFile(draft, "w") as copy,
        ):
            for member in wheel.infolist():
                data = wheel.read(member)
                copy.writestr(
                    member, _unpinned(data) if member.filename.endswith(".dist-info/METADATA") else data
                )
        Path(draft.name).replace(kept)
    kept.parent.touch()
    for old in sorted(kept.parents[1].iterdir(), key=lambda one: one.stat().st_mtime)[:-MOST_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return kept


def _unpinned(metadata: bytes) -> bytes:
    def freed(line: re.Match[bytes]) -> bytes:
        return str(for_any_torch(Requirement(line[0].decode()))).encode()

    headers, gap, description = metadata.partition(b"\n\n")
    return re.sub(rb"(?m)(?<=^Requires-Dist: )[^\r\n]+", freed, headers) + gap + description

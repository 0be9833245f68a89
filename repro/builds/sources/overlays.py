"""Installs extra packages for a torch build, in a separate folder that goes first on PYTHONPATH."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.cache.listings import fingerprint
from repro.builds.model import Environment
from repro.builds.pythons.requirements import (
    FOLLOW_TORCH,
    is_met,
    is_pinned,
    matching_torch,
    parse_requirement,
)
from repro.builds.pythons.smoke import failure, isolated
from repro.builds.sources.contents import own_path, packages_of
from repro.builds.sources.wheels import WheelSource
from repro.credentials import redact
from repro.errors import UnusableBuildError, UsageError

_EXPECTED_BYTES = 200 * 10**6
_LOAD_SECONDS = 600
_MOST_NAMES_SHOWN = 4
# Packages hide a failure to load their extensions, and later say only that some operator does not exist.
_LOAD_TEST = """
import ctypes, os, re, sys
import torch
for library in sys.argv[1:]:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        # Optional parts may lack other things, such as FFmpeg, that the whole wheel would not bring either.
        if re.search(r"(?i)undefined symbol: \\S*cuda|^lib(cu|nv|nccl|torch)|version .lib", str(error)):
            raise
os._exit(0)
"""

Opener = Callable[[bool], contextlib.AbstractContextManager[Environment]]


@contextlib.contextmanager
def with_packages(
    cache: Cache, wheels: WheelSource, open_base: Opener, full: bool, texts: Sequence[str]
) -> Iterator[Environment]:
    """Yields a torch environment with the requirements in `texts` installed.

    It starts from a slim (CPU-only) torch unless `full` is set, and tries again with the whole wheel if the
    packages cannot load. `open_base(full)` opens torch without any extra package.
    """
    parsed = set(map(parse_requirement, texts))
    requirements = sorted((requirement for requirement in parsed if requirement.name != "torch"), key=str)
    if len(requirements) < len(parsed):
        cache.session.notice("Leaving out the requirement on torch itself, as each build brings its own")
    shown = _listed(requirements)
    # pytest is installed last, so that it is the newest unless another requirement picks its version.
    runner = [requirement for requirement in requirements if str(requirement) == "pytest"]
    others = [requirement for requirement in requirements if requirement not in runner]
    for whole in (full, True):
        with open_base(whole) as base, _adding(cache, wheels, base, others) as extended:
            if extended:
                with _adding(cache, wheels, extended, runner) as complete:
                    yield complete or extended
                    return
        cache.session.notice(
            f"Using the whole wheel of torch {base.build.label}: {shown} cannot load beside a slim one"
        )


@contextlib.contextmanager
def _adding(
    cache: Cache, wheels: WheelSource, base: Environment, requirements: list[Requirement]
) -> Iterator[Environment | None]:
    """Yields `base` with the requirements added, or None if they need CUDA libraries that `base` left out."""
    present = packages_of(base) if requirements else {}
    if all(is_met(requirement, present) for requirement in requirements):
        yield base
        return
    state = [
        base.build.id,
        base.facts.python,
        str(base.facts.slim),
        wheels.name,
        str(sorted(present.items())),
        *matching_torch(base.build.version, requirements, present),
    ]
    key = f"packages-{fingerprint(*map(_identity, requirements), *state)}"
    label = f"{_listed(requirements)} for torch {base.build.label}"
    with cache.provide(key, label, partial(_install, wheels, base, present, requirements, label)) as entry:
        yield None if entry.record.needs_whole else _extended(base, entry.folder / "site-packages")


def _listed(requirements: list[Requirement]) -> str:
    shown = [one.name if (one.url or "").startswith("file:") else str(one) for one in requirements]
    rest = len(shown) - _MOST_NAMES_SHOWN
    return redact(", ".join(shown[:_MOST_NAMES_SHOWN])) + (f" and {rest} more" if rest > 0 else "")


def _is_only_pytest(requirements: list[Requirement]) -> bool:
    """Returns whether pytest is the only requirement. If so, it is installed without a date limit.

    Tests are written for today's pytest, and its version does not affect what torch computes.
    """
    return all(requirement.name == "pytest" for requirement in requirements)


def _identity(requirement: Requirement) -> str:
    """Returns a requirement's part of the cache key, which changes when a local wheel is rebuilt."""
    local = re.match(r"file://(.+)", requirement.url or "")
    with contextlib.suppress(OSError):
        if local:
            return f"{requirement} {os.stat(unquote(local[1])).st_mtime_ns}"
    return redact(str(requirement))


def _extended(base: Environment, folder: Path) -> Environment:
    path = base.variables.get("PYTHONPATH") or os.environ.get("PYTHONPATH", "")
    inherited = [os.path.abspath(part) for part in path.split(os.pathsep) if part]
    variables = {**base.variables, "PYTHONPATH": os.pathsep.join([str(folder), *inherited])}
    return replace(base, roots=(*base.roots, folder), variables=variables)


def _install(
    wheels: WheelSource,
    base: Environment,
    present: dict[str, str],
    requirements: list[Requirement],
    label: str,
    new_entry: NewEntry,
) -> EntryRecord:
    from repro.builds.pythons.packages import PackageRequest, UnresolvableError, install_packages

    build, target = base.build, new_entry.folder / "site-packages"
    new_entry.reserve(_EXPECTED_BYTES)
    torch = f"{build.version}+{build.local}" if build.local else build.version
    with_extras = {requirement.name for requirement in requirements if requirement.extras}
    kept = {name: version for name, version in present.items() if name not in with_extras} | {"torch": torch}
    placeholders = [_placeholder(target, name, version) for name, version in kept.items()]
    request = PackageRequest(
        base.interpreter,
        python_minor=int(base.facts.python.split(".")[1]),
        torch=build.version,
        released=None if _is_only_pytest(requirements) else wheels.released(build.version),
        index=wheels.chosen_index,
        target=target,
        constraints=(f"torch=={torch}", *matching_torch(build.version, requirements, present)),
    )
    try:
        with new_entry.session.progress.task(f"Installing {label}"):
            late = install_packages(new_entry, request, list(map(str, requirements)))
    except UnresolvableError as error:
        if error.unknown_package in {requirement.name for requirement in requirements}:
            raise UsageError(
                f"no index has a package called '{error.unknown_package}'; check its name"
            ) from None
        raise UnusableBuildError(f"cannot install {label}: {error}") from None
    expected = {*FOLLOW_TORCH, *(one.name for one in requirements if is_pinned(one))}
    newer = label if late is None else ", ".join(sorted(late - expected))
    if request.released and newer:
        new_entry.session.notice(f"There is no suitable {newer} of that release's time; using newer ones")
    for placeholder in placeholders:
        shutil.rmtree(placeholder, ignore_errors=True)
    for origin in target.glob("*.dist-info/direct_url.json"):
        origin.unlink()  # Its URL may hold a token.
    needs_whole = base.facts.slim and not _fit_beside_slim(new_entry, base, target, label)
    if needs_whole:
        shutil.rmtree(target)
    return EntryRecord("packages", label, build, needs_whole=needs_whole)


def _placeholder(target: Path, name: str, version: str) -> Path:
    """Writes stub metadata, so that uv treats a package as installed and neither fetches nor shadows it."""
    folder = target / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (folder / "RECORD").write_text(f"{folder.name}/METADATA,,\n{folder.name}/RECORD,,\n")
    return folder


def _fit_beside_slim(new_entry: NewEntry, base: Environment, target: Path, label: str) -> bool:
    """Returns whether the compiled extensions in `target` load with a slim (CPU-only) torch.

    It first compiles stubs for the CUDA symbols that they need.
    """
    from repro.builds.slim.elf import needed_libraries
    from repro.builds.slim.standins import add_stand_ins_for

    extensions = [
        path
        for path in sorted(target.rglob("*.so"))
        if any(name.startswith(("libtorch", "libc10", "libcaffe2")) for name in needed_libraries(path))
    ]
    if not extensions:
        return True
    try:
        add_stand_ins_for(new_entry, extensions, own_path(base)[0], target)
    except UnusableBuildError:
        return False
    command: list[str | Path] = [base.interpreter, "-c", _LOAD_TEST, *extensions]
    test = new_entry.run(command, isolated(_extended(base, target).variables), _LOAD_SECONDS)
    return failure(test, label) is None

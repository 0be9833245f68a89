"""Makes a virtual environment from a torch wheel: either all of it, or only its CPU part (a slim build)."""

import email.parser
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from elftools.common.exceptions import ELFError
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.builds.cache.entries import NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.net.archive import Archive, Member, span_bytes
from repro.builds.net.files import CorruptError, NoRangesError, download, open_file
from repro.builds.net.session import last_line
from repro.builds.pythons.choosing import Python, python_for
from repro.builds.pythons.packages import PackageRequest, UnresolvableError, install_packages
from repro.builds.pythons.prefixes import activation
from repro.builds.pythons.smoke import isolated, smoke_test
from repro.builds.slim import members as slim
from repro.builds.slim.members import NotSlimError
from repro.builds.slim.standins import add_stand_ins, find_compiler
from repro.builds.sources.index import Wheel
from repro.errors import InstallError, UnusableBuildError
from repro.model.point import Build

# torch imports these without always declaring them, and nearly every script wants NumPy.
_COMPANIONS = ("numpy", "setuptools", "packaging")
_ATTEMPTS_WHEN_CORRUPT = 2
_HEADERS = "torch/include/"
# Disk space to reserve for dependencies and bytecode, as a multiple of torch's own size.
_PACKAGES_SHARE = 0.4
_CUDA_PACKAGES_SHARE = 3


@dataclass(frozen=True)
class WheelInstall:
    build: Build
    wheels: dict[int, Wheel]
    released: date | None
    index: str | None

    @property
    def label(self) -> str:
        return f"torch {self.build.label}" + (
            f" on Python 3.{self.build.python}" if self.build.python else ""
        )

    def slim(self, new_entry: NewEntry) -> EntryRecord:
        """Installs only the wheel's CPU part. Raises NotSlimError if it has to be installed whole."""
        try:
            return self._install(new_entry, self._install_slim)
        except NoRangesError:
            raise NotSlimError("its server does not serve parts of files") from None
        except (UnusableBuildError, ELFError) as error:
            reason = str(error).removeprefix(f"{self.label} does not run on this machine: ")
            raise NotSlimError(f"its slim build failed its check ({reason})") from None

    def whole(self, new_entry: NewEntry) -> EntryRecord:
        return self._install(new_entry, self._install_whole)

    def _install(self, new_entry: NewEntry, fill: Callable[[NewEntry, Python], EntryRecord]) -> EntryRecord:
        with python_for(new_entry.cache, self.wheels, self.released) as python:
            for _ in range(_ATTEMPTS_WHEN_CORRUPT):
                try:
                    record = fill(new_entry, python)
                except CorruptError as error:
                    corruption = error
                else:
                    new_entry.session.count(installs=1)
                    return record
        raise InstallError(
            f"the download of {self.label} is corrupt ({corruption}); try again, or another index"
        )

    def _checked(self, new_entry: NewEntry, python: Python, *, is_slim: bool) -> EntryRecord:
        facts = smoke_test(new_entry, self.label, activation(new_entry.folder), slim=is_slim)
        return EntryRecord("slim" if is_slim else "whole", self.label, self.build, facts, python.entry)

    def _install_slim(self, new_entry: NewEntry, python: Python) -> EntryRecord:
        archive = Archive(open_file(new_entry.session, self.wheels[python.minor].url))
        names = [member.name for member in archive.members]
        if not slim.can_be_slim(names):
            raise NotSlimError(
                "it keeps its CPU and CUDA code in one library" if slim.carries_cuda(names) else ""
            )
        if find_compiler() is None:
            raise NotSlimError("there is no C compiler for a slim build (install gcc, or set CC)")

        def finish(site_packages: Path) -> None:
            add_stand_ins(new_entry, site_packages, slim.opened_by_name(names))
            slim.mark_cuda_unbuilt(site_packages)

        members = [member for member in archive.members if slim.keeps_member(member.name)]
        requirements = [text for name, text in _requirements(archive) if slim.keeps_package(name)]
        headers = [member for member in members if member.name.startswith(_HEADERS)]
        members = [member for member in members if not member.name.startswith(_HEADERS)]
        self._fill(new_entry, python, archive, members, requirements, "Downloading", _PACKAGES_SHARE, finish)
        # Most files are C++ headers, which no import reads, so they are unpacked during the smoke test.
        with ThreadPoolExecutor(1) as pool:
            check = pool.submit(self._checked, new_entry, python, is_slim=True)
            folder = _site_packages(new_entry, python)
            archive.unpack(new_entry.session, headers, lambda name: f"{folder}/{name}", lambda _: None)
            return check.result()

    def _install_whole(self, new_entry: NewEntry, python: Python) -> EntryRecord:
        wheel = self.wheels[python.minor]
        path = new_entry.folder / "torch.whl"
        new_entry.reserve(wheel.size or 0)
        with new_entry.session.progress.task(f"Downloading {self.label}", wheel.size, "bytes") as advance:
            archive = Archive(download(new_entry.session, wheel.url, wheel.sha256, path, advance))
        requirements = _requirements(archive)
        share = (
            _PACKAGES_SHARE
            if all(slim.keeps_package(name) for name, _ in requirements)
            else _CUDA_PACKAGES_SHARE
        )
        texts = [text for _, text in requirements]
        self._fill(
            new_entry, python, archive, archive.members, texts, "Unpacking", share, lambda _: path.unlink()
        )
        return self._checked(new_entry, python, is_slim=False)

    def _fill(
        self,
        new_entry: NewEntry,
        python: Python,
        archive: Archive,
        members: list[Member],
        requirements: list[str],
        verb: str,
        packages_share: float,
        finish: Callable[[Path], None],
    ) -> None:
        """Makes the virtual environment and unpacks torch into it, while uv fetches the dependencies."""
        session, prefix = new_entry.session, new_entry.folder
        site_packages = _site_packages(new_entry, python)
        new_entry.reserve(int(sum(member.info.file_size for member in members) * (1 + packages_share)))
        made = new_entry.run([python.interpreter, "-IBm", "venv", "--without-pip", prefix], isolated({}))
        if made.returncode:
            raise InstallError(
                f"{python.interpreter} cannot make a virtual environment: {last_line(made.stderr)}"
            )
        # uv must not find torch's own metadata half-written.
        metadata = [member for member in members if re.match(r"[^/]+\.dist-info/", member.name)]
        code = [member for member in members if not re.match(r"[^/]+\.dist-info/", member.name)]

        def place(name: str) -> str:
            data = re.match(r"[^/]+\.data/(\w+)/(.+)", name)
            if data is None:
                return f"{site_packages}/{name}"
            folder = {"purelib": site_packages, "platlib": site_packages, "scripts": prefix / "bin"}
            return f"{folder.get(data[1], prefix / 'share')}/{data[2]}"

        with ThreadPoolExecutor(1) as pool:
            dependencies = pool.submit(self._add_dependencies, new_entry, python, requirements)
            with session.progress.task(f"{verb} {self.label}", span_bytes(code), "bytes") as advance:
                archive.unpack(session, code, place, advance)
            archive.unpack(session, metadata, lambda name: f"{prefix}/metadata/{name}", lambda _: None)
            finish(site_packages)
            with session.progress.task(f"Installing the dependencies of {self.label}"):
                dependencies.result()
        for folder in (prefix / "metadata").iterdir():
            folder.rename(site_packages / folder.name)
        (prefix / "metadata").rmdir()

    def _add_dependencies(self, new_entry: NewEntry, python: Python, requirements: list[str]) -> None:
        request = PackageRequest(
            new_entry.folder / "bin/python", python.minor, self.build.version, self.released, self.index
        )
        companions = list(_COMPANIONS)
        while requirements or companions:
            try:
                install_packages(new_entry, request, [*requirements, *companions])
                return
            except UnresolvableError as error:
                if (lacking := error.lacking_package) not in companions:
                    raise InstallError(
                        f"the dependencies of {self.label} cannot be installed: {error}"
                    ) from None
                companions.remove(lacking)
                new_entry.session.notice(f"The index has no suitable {lacking}; going on without it")


def _site_packages(new_entry: NewEntry, python: Python) -> Path:
    return new_entry.folder / f"lib/python3.{python.minor}/site-packages"


def _requirements(archive: Archive) -> list[tuple[str, str]]:
    """Returns (name, requirement) for each of the wheel's dependencies. uv later skips the optional ones."""
    metadata = next((m for m in archive.members if re.fullmatch(r"[^/]+\.dist-info/METADATA", m.name)), None)
    if metadata is None:
        raise CorruptError("it has no METADATA")
    headers = email.parser.BytesHeaderParser().parsebytes(archive.read(metadata))
    try:
        requirements = [Requirement(str(text)) for text in headers.get_all("Requires-Dist", [])]
    except InvalidRequirement as error:
        raise CorruptError(f"its METADATA is invalid: {str(error).splitlines()[0]}") from None
    return [(canonicalize_name(requirement.name), str(requirement)) for requirement in requirements]

"""Reads a PEP 503 or 691 index, and keeps the torch wheels that this platform can run."""

import functools
import re
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from urllib.parse import unquote

import pypi_simple
from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import BuildTag, parse_wheel_filename
from packaging.version import Version

from repro.builds.cache.listings import Listing, fingerprint
from repro.builds.net.client import NotFoundError
from repro.builds.net.pages import DEFAULT_INDEX, linked_files, project_files
from repro.builds.net.session import InstallSession
from repro.builds.versions import OLDEST_PYTHON, OLDEST_TORCH, release_number
from repro.credentials import redact
from repro.errors import InstallError, UsageError


@dataclass(frozen=True)
class Wheel:
    version: Version
    build_tag: BuildTag
    pythons: frozenset[int]
    """The minor versions of Python 3 that can load it here."""
    url: str = field(repr=False)
    sha256: str | None
    size: int | None
    uploaded: date | None


class Index:
    def __init__(self, session: InstallSession, url: str | None, *, forbidden: bool = False) -> None:
        """`forbidden` is pip's or uv's `no-index` setting: use the `--find-links` locations, not `url`."""
        self._session = session
        self._url = url or DEFAULT_INDEX
        self._forbidden = forbidden
        self._lock = threading.Lock()
        self._wheels: list[Wheel] | None = None

    def listing(self, patient: bool) -> Listing:
        wheels = self._all_wheels(patient)
        sizes = {str(wheel.version): wheel.size for wheel in wheels if wheel.pythons}
        here = {release_number(wheel.version) for wheel in wheels if wheel.pythons}
        elsewhere = {release_number(wheel.version) for wheel in wheels} - here
        files: dict[str, list[str]] = {version: [] for version in sizes}
        for wheel in (wheel for wheel in wheels if wheel.pythons):
            files[str(wheel.version)].append(wheel.sha256 or f"{wheel.size} {wheel.uploaded}")
        digests = {version: fingerprint(*sorted(parts)) for version, parts in files.items()}
        return Listing(sizes, sorted(elsewhere, key=Version), digests)

    def wheels(self, version: str, local: str) -> dict[int, Wheel]:
        """Maps each Python 3 minor version to the wheel to install for this version and tag (such as `cpu`).

        Among several, the latest post-release wins, and then the highest build number.
        """
        best: dict[int, Wheel] = {}
        for wheel in sorted(self._release(version), key=lambda wheel: (wheel.version, wheel.build_tag)):
            if (wheel.version.local or "") == local:
                best |= dict.fromkeys(wheel.pythons, wheel)
        return best

    def released(self, version: str, *, patient: bool = True) -> date | None:
        return min(
            (wheel.uploaded for wheel in self._release(version, patient) if wheel.uploaded), default=None
        )

    def _release(self, version: str, patient: bool = True) -> list[Wheel]:
        return [wheel for wheel in self._all_wheels(patient) if release_number(wheel.version) == version]

    def _all_wheels(self, patient: bool) -> list[Wheel]:
        with self._lock:
            if self._wheels is None:
                self._wheels = [
                    wheel
                    for wheel in wheels_among(self._files(patient), "torch")
                    if wheel.version >= OLDEST_TORCH
                ]
            return self._wheels

    def _files(self, patient: bool) -> list[pypi_simple.DistributionPackage]:
        if self._forbidden:
            if not (links := self._session.settings.find_links):
                raise InstallError(
                    "pip's or uv's `no-index` setting (PIP_NO_INDEX) forbids the index; "
                    "name a folder of wheels in PIP_FIND_LINKS, or give --index-url"
                )
            return [file for link in links for file in linked_files(self._session, link, patient)]
        try:
            return project_files(self._session, self._url, "torch", patient)
        except NotFoundError:
            message = f"the index {redact(self._url)} has no page for torch; check its URL"
            raise (UsageError if patient else InstallError)(message) from None


def wheels_among(packages: Iterable[pypi_simple.DistributionPackage], project: str) -> Iterable[Wheel]:
    platforms = {*tags.platform_tags(), "any"}
    for package in packages:
        try:
            name, version, build_tag, wheel_tags = parse_wheel_filename(
                unquote(package.filename.split("/")[-1])
            )
        except ValueError:
            continue
        if name == project and not package.is_yanked:
            yield Wheel(
                version,
                build_tag,
                pythons=frozenset(
                    minor
                    for tag in wheel_tags
                    if tag.platform in platforms
                    for minor in _pythons(tag.interpreter, tag.abi, package.requires_python)
                ),
                url=package.url,
                sha256=package.digests.get("sha256"),
                size=package.size,
                uploaded=package.upload_time.date() if package.upload_time else None,
            )


@functools.cache
def _pythons(interpreter: str, abi: str, requires_python: str | None) -> list[int]:
    named = re.fullmatch(r"(cp|py)3(\d*)", interpreter)
    if not named or abi not in ("none", "abi3", interpreter, interpreter + "m"):
        return []
    first = int(named[2] or OLDEST_PYTHON)
    last = max(first, sys.version_info.minor) if named[1] == "py" or abi == "abi3" else first
    try:
        allowed = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        allowed = SpecifierSet()
    return [minor for minor in range(max(first, OLDEST_PYTHON), last + 1) if f"3.{minor}.99" in allowed]

"""Installs conda-forge's builds of torch into conda environments, without needing conda itself."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from repro.builds import gpu
from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.cache.listings import Listing, RememberedListing, fingerprint
from repro.builds.gpu import cuda_of, suitability
from repro.builds.model import Environment
from repro.builds.pythons.choosing import rank_pythons
from repro.builds.pythons.conda import BRIEF_SECONDS, DOWNLOAD_SECONDS, create_prefix, list_torch_packages
from repro.builds.pythons.prefixes import activation, managed_environment
from repro.builds.pythons.smoke import smoke_test
from repro.builds.versions import OLDEST_PYTHON, OLDEST_TORCH, parse_version, release_number
from repro.credentials import redact
from repro.errors import InstallError, UnusableBuildError
from repro.model.point import Build

_CUTOFF_AFTER_BUILD = timedelta(days=30)
_CPU_BYTES, _CUDA_BYTES = 2 * 10**9, 8 * 10**9
_CPU_COST, _CUDA_COST = 3.0, 15.0


@dataclass(frozen=True)
class _Package:
    version: str
    build: str
    number: int
    size: int | None
    built: str | None

    @property
    def release(self) -> str | None:
        version = parse_version(self.version)
        return release_number(version) if version and version >= OLDEST_TORCH else None

    @property
    def python_minor(self) -> int:
        named = re.search(r"py3(\d+)", self.build)
        return int(named[1]) if named else 0


class CondaSource:
    name = "conda-forge"

    def __init__(self, cache: Cache, *, cuda: bool) -> None:
        self._cache = cache
        self._cuda = cuda
        # This variable may name any channel, so it is part of a build's id. A mirror from .condarc is not,
        # since it has conda-forge's own packages.
        mirror = redact(os.environ.get("REPRO_CONDA_CHANNEL", ""))
        self._suffix = ("+cuda" if cuda else "") + (f"@{fingerprint(mirror)}" if mirror else "")
        self.listing = RememberedListing(
            cache.session, cache.store.root, self.name + self._suffix, self._list
        )
        self._packages: list[_Package] | None = None
        self._lock = threading.Lock()

    def build(self, text: str) -> Build:
        return Build(f"conda-forge-{text}{self._suffix}", text, self.name, text)

    def install_cost(self, build: Build, *, full: bool) -> float:
        return 0 if self._cache.store.has(build.id) else _CUDA_COST if self._cuda else _CPU_COST

    @contextlib.contextmanager
    def environment(self, build: Build, *, full: bool) -> Iterator[Environment]:
        """Yields the build's environment, installing it if needed.

        `full` is ignored, since a conda package is always installed whole.
        """
        label = f"torch {build.label} from {self.name}"
        with self._cache.provide(
            build.id, label, lambda new_entry: self._install(new_entry, build, label)
        ) as entry:
            yield managed_environment(entry)

    def _install(self, new_entry: NewEntry, build: Build, label: str) -> EntryRecord:
        packages = [package for package in self._all_packages(True) if package.release == build.version]
        if not packages:
            raise InstallError(
                f"{self.name} has no build of torch {build.label} for this platform; choose another"
            )
        first_built = min((date.fromisoformat(p.built) for p in packages if p.built), default=None)
        if self._cuda:
            packages = _for_this_driver(packages, label)
        minor = rank_pythons({package.python_minor for package in packages}, first_built)[0][0]
        # Prefer MKL. Older releases come with nothing else, and a search should not switch BLAS libraries.
        package = max(
            (package for package in packages if package.python_minor == minor),
            key=lambda package: ("generic" not in package.build, package.number, package.build),
        )
        specs = [f"pytorch =={package.version} {package.build}", "numpy", "setuptools", "packaging"]
        new_entry.reserve(_CUDA_BYTES if self._cuda else _CPU_BYTES)
        before = date.fromisoformat(package.built) + _CUTOFF_AFTER_BUILD if package.built else None
        create_prefix(new_entry, label, specs, before)
        facts = smoke_test(new_entry, label, activation(new_entry.folder), slim=False)
        new_entry.session.count(installs=1)
        return EntryRecord("conda", f"torch {build.label}", build, facts)

    def _list(self, patient: bool) -> Listing:
        return Listing(
            {package.release: package.size for package in self._all_packages(patient) if package.release}, []
        )

    def _all_packages(self, patient: bool) -> list[_Package]:
        with self._lock:
            if self._packages is None:
                with self._cache.session.progress.task(f"Listing the releases on {self.name}"):
                    listed = list_torch_packages(self._cache, DOWNLOAD_SECONDS if patient else BRIEF_SECONDS)
                variant = "cuda" if self._cuda else "cpu"
                packages = [_Package(**fields) for fields in listed]
                self._packages = [
                    p for p in packages if p.build.startswith(variant) and p.python_minor >= OLDEST_PYTHON
                ]
            return self._packages


def _for_this_driver(packages: list[_Package], label: str) -> list[_Package]:
    """Returns the packages for the CUDA version that best suits the driver and the card.

    CUDA 13 dropped the cards below compute capability 7.5.
    """
    if (driver := gpu.driver()) and driver.capability and driver.capability < (7, 5):
        packages = [package for package in packages if (cuda_of(package.build) or ()) < (13, 0)]
        if not packages:
            raise UnusableBuildError(f"{label} is only for CUDA 13, which does not support this GPU")
    best = max((package.build for package in packages), key=suitability)
    if not suitability(best)[0]:
        needed = ".".join(map(str, cuda_of(best) or ()))
        raise UnusableBuildError(
            f"{label} needs a driver for CUDA {needed}; update yours, or try --source pypi"
        )
    return [package for package in packages if cuda_of(package.build) == cuda_of(best)]

"""Lists and installs the builds of torch that are wheels on PyPI or another index."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

from packaging.version import Version

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.cache.listings import THIS_PLATFORM, Listing, RememberedListing, fingerprint
from repro.builds.model import Environment
from repro.builds.net.settings import has_candidates
from repro.builds.net.waiting import CancelledError
from repro.builds.pythons.prefixes import managed_environment
from repro.builds.slim.members import NotSlimError
from repro.builds.versions import is_never_slim, nightly_date, release_number
from repro.credentials import redact
from repro.errors import InstallError, UnusableBuildError, UsageError
from repro.model.point import Build

if TYPE_CHECKING:
    from repro.builds.sources.index import Index
    from repro.builds.sources.wheel_install import WheelInstall

_SLIM_BYTES = 150 * 10**6
_CUDA_WHEEL_BYTES = 400 * 10**6
# Relative install costs, which only help a search choose releases. They do not affect what is installed.
_WHOLE_COST = 5.0
_WHOLE_COST_WITH_CUDA_PACKAGES = 15.0


class WheelSource:
    def __init__(self, cache: Cache, chosen_index: str | None) -> None:
        self._cache = cache
        self._session = session = cache.session
        self.chosen_index = chosen_index
        self._url = chosen_index or session.settings.index
        links = session.settings.find_links if session.settings.no_index and not chosen_index else ()
        self.name = redact(", ".join(links) or self._url or "PyPI")
        self._suffix = f"@{fingerprint(self.name)}" if links or self._url else ""
        self.listing = RememberedListing(session, cache.store.root, self.name, self._fetch_listing)
        self._indexes: dict[str | None, Index] = {}
        self._lock = threading.Lock()

    def build(self, text: str) -> Build:
        version = Version(text)
        number, local = release_number(version), version.local or ""
        label = f"{number}+{local}" if local else number
        suffix = self._suffix
        if has_candidates(self._url):
            # A new release candidate reuses the version number. It gets a new id, so old runs are not reused.
            suffix = f"@{fingerprint(self.name, self.listing.get(refresh=True).digests.get(text, ''))}"
        return Build(f"pypi-{label}{suffix}", number, "pypi", label, local)

    def is_ready(self, build: Build, *, full: bool) -> bool:
        has = self._cache.store.has
        return has(f"{build.id}-whole") or (not full and has(f"{build.id}-slim"))

    def install_cost(self, build: Build, *, full: bool) -> float:
        if self.is_ready(build, full=full):
            return 0
        listing = self.listing.remembered()
        size = listing.sizes.get(build.label) if listing else None
        is_cuda = size > _CUDA_WHEEL_BYTES if size else sys.platform == "linux" and build.local[:3] != "cpu"
        release = Version(build.version).release
        if is_cuda and (full or is_never_slim(build.version)):
            return _WHOLE_COST_WITH_CUDA_PACKAGES if release >= (1, 13) else _WHOLE_COST
        return 1 if is_cuda else max(1, (size or 0) / _SLIM_BYTES)

    @contextlib.contextmanager
    def environment(self, build: Build, *, full: bool) -> Iterator[Environment]:
        label, has = f"torch {build.label}", self._cache.store.has
        slim, whole = f"{build.id}-slim", f"{build.id}-whole"

        def make_slim(new_entry: NewEntry) -> EntryRecord:
            if has(whole):  # Another process installed the whole wheel while this one waited.
                raise NotSlimError
            return self._install(build).slim(new_entry)

        with contextlib.ExitStack() as stack:
            entry = None
            if not full and (has(slim) or not has(whole)):
                try:
                    entry = stack.enter_context(self._cache.provide(slim, label, make_slim))
                except NotSlimError as reason:
                    if str(reason):
                        self._session.notice(f"Using the whole wheel of {label}: {reason}")
            if entry is None:
                provided = self._cache.provide(
                    whole, label, lambda new_entry: self._install(build).whole(new_entry)
                )
                entry = stack.enter_context(provided)
            yield managed_environment(entry)

    def released(self, version: str) -> date | None:
        """Returns a version's release date, or None if it is not known.

        A nightly's date is in its version. If the index has no upload times, the user's usual index is asked.
        """
        if day := nightly_date(Version(version)):
            return day
        for url in dict.fromkeys([self._url, self._session.settings.index]):
            try:
                if day := self._index(url).released(version, patient=url == self._url):
                    return day
            except CancelledError:
                raise
            except (InstallError, UsageError):
                continue
        return None

    def _index(self, url: str | None) -> "Index":
        from repro.builds.sources.index import Index

        with self._lock:
            forbidden = self._session.settings.no_index and (url is None or url != self.chosen_index)
            return self._indexes.setdefault(url, Index(self._session, url, forbidden=forbidden))

    def _fetch_listing(self, patient: bool) -> Listing:
        return self._index(self._url).listing(patient)

    def _install(self, build: Build) -> "WheelInstall":
        from repro.builds.sources.wheel_install import WheelInstall

        wheels = self._index(self._url).wheels(build.version, build.local)
        if not wheels:
            raise InstallError(
                f"{self.name} has no wheel of torch {build.label} for {THIS_PLATFORM}; choose another"
            )
        if build.python is not None:
            if build.python not in wheels:
                raise UnusableBuildError(f"torch {build.label} has no wheel for Python 3.{build.python}")
            wheels = {build.python: wheels[build.python]}
        return WheelInstall(build, wheels, self.released(build.version), self.chosen_index)

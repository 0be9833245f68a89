"""Saves each source's list of releases, to reuse for an hour, or for longer when the network is down."""

import contextlib
import hashlib
import json
import os
import platform
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from repro.builds.cache.stored import read_stored
from repro.builds.net.session import InstallSession
from repro.builds.net.waiting import CancelledError
from repro.errors import InstallError

_FRESH_SECONDS = 3600
THIS_PLATFORM = f"{sys.platform} {platform.machine()}"


@dataclass(frozen=True)
class Listing:
    """The releases that a source offers. It stores no URLs, which could hold credentials or expire."""

    sizes: dict[str, int | None]
    """The download size in bytes of each version that this machine can run."""
    elsewhere: list[str]
    """The release numbers that were built only for other platforms."""
    digests: dict[str, str] = field(default_factory=dict)
    """For each version, a digest that changes when any of its files does."""


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:10]


class RememberedListing:
    """A source's list of releases, saved on disk and fetched again once it is an hour old."""

    def __init__(
        self, session: InstallSession, root: Path, name: str, fetch: Callable[[bool], Listing]
    ) -> None:
        """`fetch(retry)` downloads the list. `retry` is False if there is a saved list to fall back on."""
        self._session = session
        self._path = root / "listings-v1" / f"{fingerprint(name, THIS_PLATFORM)}.json"
        self._fetch = fetch
        self._lock = threading.Lock()
        self._listing: Listing | None = None
        self._asked = False

    def remembered(self) -> Listing | None:
        if self._listing is None:
            self._listing = read_stored(self._path, Listing)
        return self._listing

    def get(self, *, refresh: bool = False) -> Listing:
        with self._lock:
            listing = self.remembered()
            if listing and (self._asked or (self._is_fresh() and not refresh)):
                return listing
            self._asked = True
            try:
                self._listing = listing = self._fetch(listing is None)
            except InstallError as error:
                if listing is None or isinstance(error, CancelledError):
                    raise
                self._session.notice(f"Using the list of releases from an earlier run: {error}")
            else:
                self._save(listing)
            return listing

    def _is_fresh(self) -> bool:
        try:
            return 0 <= time.time() - self._path.stat().st_mtime < _FRESH_SECONDS
        except OSError:
            return False

    def _save(self, listing: Listing) -> None:
        # If the listing cannot be saved, the next command just fetches it again.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft = self._path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            draft.write_text(json.dumps(asdict(listing)))
            draft.replace(self._path)

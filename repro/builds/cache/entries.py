"""Provides cached installs, such as a torch build or a Python, and remakes any that is missing or damaged."""

import contextlib
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from repro.builds.cache import eviction, sizes
from repro.builds.cache.layout import Entry, EntryRecord, Layout, try_lock
from repro.builds.net.session import NO_SPACE_ERRORS, InstallSession
from repro.errors import InstallError

_POLL_SECONDS = 0.05
_WAIT_FOR_ROOM_SECONDS = 300


@dataclass(frozen=True)
class NewEntry:
    """The empty folder of a cache entry that is being made, and the tools to fill it."""

    cache: "Cache"
    folder: Path
    locks: tuple[int, ...]

    @property
    def session(self) -> InstallSession:
        return self.cache.session

    def reserve(self, size: int) -> None:
        """Evicts other cache entries, where it can, until `size` more bytes fit."""
        eviction.make_room(self.cache.store, size)

    def run(
        self, command: Sequence[str | Path], variables: Mapping[str, str] | None = None, timeout: float = 3600
    ) -> subprocess.CompletedProcess[str]:
        return self.session.run(command, locks=self.locks, variables=variables, timeout=timeout)

    def run_installer(
        self, command: Sequence[str | Path], variables: Mapping[str, str]
    ) -> subprocess.CompletedProcess[str]:
        """Runs uv or the conda installer. A lock keeps `sweep_installers` out of their caches meanwhile."""
        with self.cache.lock(eviction.INSTALLERS_LOCK, shared=True) as lock:
            try:
                return self.session.run(command, locks=(*self.locks, lock), variables=variables)
            finally:
                sizes.forget(self.cache.store.installers)


Maker = Callable[[NewEntry], EntryRecord]


class Cache:
    """The installs kept on disk, one folder for each key, shared safely between threads and processes."""

    def __init__(self, session: InstallSession, root: Path) -> None:
        self.session = session
        self.store = Layout(root)
        self._intact: set[str] = set()
        self._holders: Counter[int] = Counter()
        self._requests_by_thread: Counter[int] = Counter()
        self._short_of_room: set[int] = set()
        self._one_at_a_time = threading.RLock()

    @contextlib.contextmanager
    def provide(self, key: str, label: str, make: Maker) -> Iterator[Entry]:
        """Yields the entry for `key`, calling `make` first if it is missing or damaged.

        The entry is safe from eviction during the block.
        """
        thread = threading.get_ident()
        made = False
        with contextlib.ExitStack() as stack:
            self._holders[thread] += 1
            self._requests_by_thread[thread] += 1
            stack.callback(self._holders.subtract, [thread])
            with self._as_install_errors(label):
                using = stack.enter_context(self.lock(f"{key}.use", shared=True))
                entry = self._ready(key)
                if entry is None:
                    with self.lock(f"{key}.make", waiting_for=label) as making:
                        if made := (entry := self._ready(key)) is None:
                            if self.store.has(key):
                                self.session.notice(f"The cached {label} is damaged; installing it again")
                            self._make(key, NewEntry(self, self.store.folder(key), (using, making)), make)
                            entry = self.store.entry(key)
            if entry is None:
                raise InstallError(f"{label} vanished from the cache as it was installed; try again")
            self.store.touch(key)
            yield entry
        if made:
            # Entries that other threads held during the install may be evictable by now.
            with contextlib.suppress(OSError):
                eviction.make_room(self.store, spare=key)

    @contextlib.contextmanager
    def lock(self, name: str, *, shared: bool = False, waiting_for: str = "the cache") -> Iterator[int]:
        with self.store.lock_file(name) as descriptor:
            if not try_lock(descriptor, shared=shared):
                with self.session.progress.task(f"Waiting for another install of {waiting_for}"):
                    while not try_lock(descriptor, shared=shared):
                        self.session.pause(_POLL_SECONDS)
            yield descriptor

    def _ready(self, key: str) -> Entry | None:
        entry = self.store.entry(key)
        # Checking takes a tenth of a second, and a search opens most builds several times.
        if entry and (key in self._intact or self.store.is_intact(entry)):
            self._intact.add(key)
            return entry
        return None

    def _make(self, key: str, new_entry: NewEntry, make: Maker) -> None:
        def attempt() -> None:
            try:
                self.store.wipe(key)
                new_entry.folder.mkdir(parents=True)
                self.store.seal(key, make(new_entry))
            except BaseException:
                self.store.wipe(key)
                raise

        try:
            attempt()
        except OSError as error:
            if error.errno not in NO_SPACE_ERRORS:
                raise
            self._retry_with_more_room(attempt, error)

    def _retry_with_more_room(self, attempt: Callable[[], None], error: OSError) -> None:
        """Retries an install that ran out of disk space, evicting more entries before each attempt.

        Threads retry one at a time, since they share the disk. When nothing is left to evict, `error` is
        raised, unless other threads used the cache during the last attempt and may have taken the space.
        """
        thread = threading.get_ident()
        self._short_of_room.add(thread)
        try:
            had_competition = self._requests_by_other_threads() > 0
            with self._one_at_a_time:
                deadline, batch = time.monotonic() + _WAIT_FOR_ROOM_SECONDS, 1
                while True:
                    while self._competing_threads() and time.monotonic() < deadline:
                        self.session.pause(_POLL_SECONDS)
                    requests = self._requests_by_other_threads()
                    eviction.sweep_installers(self.store)
                    if not (list(islice(eviction.evictions(self.store), batch)) or had_competition):
                        raise error
                    try:
                        return attempt()
                    except OSError as again:
                        if again.errno not in NO_SPACE_ERRORS:
                            raise
                    # Each failure costs a download, so each is followed by twice as many evictions.
                    batch *= 2
                    had_competition = (
                        self._requests_by_other_threads() != requests and time.monotonic() < deadline
                    )
        finally:
            self._short_of_room.discard(thread)

    def _competing_threads(self) -> set[int]:
        """Returns the threads that hold a cache entry and are not waiting for disk space themselves."""
        return set(+self._holders.copy()) - self._short_of_room

    def _requests_by_other_threads(self) -> int:
        requests = self._requests_by_thread.copy()
        return requests.total() - requests[threading.get_ident()]

    @contextlib.contextmanager
    def _as_install_errors(self, label: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            root, reason = self.store.root, error.strerror or str(error)
            if error.errno in NO_SPACE_ERRORS:
                advice = "free some space, or set REPRO_CACHE_DIR to a larger disk"
                raise InstallError(f"no room for {label} in {root} ({reason}); {advice}") from None
            place = f": {error.filename}" if error.filename else ""
            on_its_path = str(root) in place or root.is_relative_to(str(error.filename))
            elsewhere = isinstance(error, TimeoutError) or (place and not on_its_path)
            advice = "try again" if elsewhere else "check that REPRO_CACHE_DIR is a writable folder"
            raise InstallError(f"cannot install {label} in {root} ({reason}{place}); {advice}") from None

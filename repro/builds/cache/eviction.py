"""Evicts entries to keep the cache within its size limit and to keep the disk from filling up."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator

from repro.builds.cache.layout import Entry, Layout, try_lock
from repro.builds.cache.sizes import forget, is_shared, remembered, walk
from repro.sizes import parse_size

DEFAULT_LIMIT = "40GB"
INSTALLERS_LOCK = "installers"
_SPARE_BYTES = 200 * 10**6


def cache_limit() -> int:
    return parse_size(os.environ.get("REPRO_CACHE_LIMIT") or DEFAULT_LIMIT, "REPRO_CACHE_LIMIT")


def remove(store: Layout, key: str, *, only_half_made: bool = False) -> bool:
    """Removes the entry unless some process is using or making it. Returns whether it was removed."""
    with store.lock_file(f"{key}.use") as lock:
        if not try_lock(lock) or (only_half_made and store.entry(key)):
            return False
        store.wipe(key)
        return True


def is_in_use(store: Layout, key: str) -> bool:
    with store.lock_file(f"{key}.use") as lock:
        return not try_lock(lock)


def pythons_in_use(entries: Iterable[Entry]) -> set[str | None]:
    return {entry.record.python_entry for entry in entries}


def evictions(store: Layout, spare: str | None = None) -> Iterator[str]:
    """Evicts one cache entry per iteration, least recently used first, and yields its key.

    Entries that are in use, and the one whose key is `spare`, are kept.
    """
    tried = {spare}
    while True:
        entries = store.entries()
        needed = tried | pythons_in_use(entries)
        key = next((entry.key for entry in entries if entry.key not in needed), None)
        if key is None:
            return
        tried.add(key)
        if remove(store, key):
            sweep_installers(store)
            yield key


def make_room(
    store: Layout, needed: int = 0, *, limit: int | None = None, spare: str | None = None
) -> list[str]:
    """Evicts cache entries until `needed` more bytes fit, both under the cache's limit and on the disk.

    It stops early if nothing more can be evicted. Returns the evicted keys.
    """
    limit = cache_limit() if limit is None else limit

    def fits() -> bool:
        disk = shutil.disk_usage(store.root)
        if needed and disk.free < needed + min(_SPARE_BYTES, disk.total // 20):
            return False
        held = sum(entry.own_bytes for entry in store.entries()) + remembered(store.installers).total
        return held + needed <= limit

    sweep_half_made(store)
    evicted: list[str] = []
    if not fits():
        sweep_installers(store)
        victims = evictions(store, spare)
        while not fits() and (key := next(victims, None)):
            evicted.append(key)
    return evicted


def sweep_half_made(store: Layout) -> None:
    """Deletes the folders that interrupted installs left behind."""
    for key in store.keys():  # noqa: SIM118
        if store.entry(key) is None:
            remove(store, key, only_half_made=True)


def sweep_installers(store: Layout) -> None:
    """Deletes the packages in uv's and conda's caches that no cached environment hard-links to any more.

    It does nothing while uv or conda is running.
    """
    with store.lock_file(INSTALLERS_LOCK) as lock:
        if not try_lock(lock):
            return
        if not store.keys():
            shutil.rmtree(store.installers, ignore_errors=True)
        # uv keeps its own extra hard link to each large file, so such a file looks shared even when unused.
        pool = list(store.uv_cache.glob("files-v*/*/*"))
        pooled = {file.stat().st_ino for file in pool}
        for pattern in ("uv/archive-v*/*", "uv/.tmp*", "conda/packages/*", store.bytecode.name):
            for package in store.installers.glob(pattern):
                is_used = any(is_shared(file) and file.st_ino not in pooled for file in walk(package))
                if package.is_dir() and not is_used:
                    # Renamed first, so that being killed here leaves no part of a package to be reused.
                    with contextlib.suppress(OSError):
                        store.uv_cache.mkdir(exist_ok=True)
                        shutil.rmtree(package.rename(store.uv_cache / f".tmp-{package.name}"))
        for file in pool:
            with contextlib.suppress(OSError):
                if not is_shared(file.stat()):
                    file.unlink()
        forget(store.installers)

"""Lists what is in the cache, and removes entries on request."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress

from packaging.version import Version

from repro.builds import selection
from repro.builds.cache import eviction
from repro.builds.cache.layout import Entry, Layout
from repro.builds.cache.sizes import measure, remembered
from repro.builds.versions import parse_version
from repro.errors import UsageError
from repro.model.point import Build


def sizes_of(entries: Sequence[Entry]) -> dict[str, tuple[int, int]]:
    """Maps each cache entry's key to (its size in bytes, the bytes not hard-linked from another entry)."""
    sizes = {entry.key: remembered(entry.folder) for entry in entries}
    users = Counter(chain.from_iterable(size.inodes for size in sizes.values()))
    alone = {inode for inode, count in users.items() if count == 1}
    return {
        key: (size.total, size.own + sum(compress(size.sizes, map(alone.__contains__, size.inodes))))
        for key, size in sizes.items()
    }


def total(store: Layout) -> int:
    """Returns the cache's size in bytes. A file hard-linked from uv's or conda's cache counts only once."""
    entries = store.entries()
    rest = measure(store.root, skip={str(store.installers), *(str(entry.folder) for entry in entries)})
    return rest.total + remembered(store.installers).total + sum(entry.own_bytes for entry in entries)


def choose(entries: Sequence[Entry], spec: str) -> list[Entry]:
    """Returns the cache entries that `spec` names, by id or in the syntax of `--torch`.

    Naming a build also selects the entries that hold extra packages for that build.
    """
    builds = selection.by_version(
        entry.record.build for entry in entries if entry.record.build and entry.record.facts
    )
    names, bounds = selection.split_spec(spec)
    keys = {entry.key for entry in entries if entry.key in names or {"all", "cached"} & set(names)}
    chosen = _require(selection.in_range(builds, bounds), bounds) if bounds else []
    for name in set(names) - keys - {"all", "cached"}:
        if name == "installed":
            raise UsageError("repro never removes your own environments; name a cached release")
        text = selection.latest(builds).version if builds and name == "latest" else name
        by_id = [build for build in builds if build.id == name]
        chosen += _require(by_id or selection.newest_matching(builds, text), name)
    ids = {build.id for build in chosen}
    return [
        entry
        for entry in entries
        if entry.key in keys or (entry.record.build and entry.record.build.id in ids)
    ]


def display_order(entry: Entry) -> tuple[Version, bool, str]:
    """Returns a sort key that orders cache entries by torch version, each build before its extra packages."""
    build = entry.record.build
    return parse_version(build.version if build else "0") or Version("0"), not entry.record.facts, entry.key


def unused_for(entries: Sequence[Entry], days: float) -> list[Entry]:
    return [entry for entry in entries if entry.last_used <= time.time() - days * 86400]


def remove(store: Layout, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Removes the given cache entries, except those still in use. Returns (removed, kept)."""
    removed: list[Entry] = []
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: entry.record.kind == "python"):
        needed = entry.record.kind == "python" and entry.key in eviction.pythons_in_use(store.entries())
        (removed if not needed and eviction.remove(store, entry.key) else kept).append(entry)
    eviction.sweep_half_made(store)
    eviction.sweep_installers(store)
    return removed, kept


def _require(found: list[Build], text: str) -> list[Build]:
    if not found:
        raise UsageError(f"no cached torch is '{text}'; `repro envs list` shows what is")
    return found

"""What is in the cache, and taking things out of it on request."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from repro.builds import selection
from repro.builds.cache import eviction
from repro.builds.cache.layout import Entry, Layout
from repro.builds.cache.sizes import measure
from repro.builds.versions import parse_version
from repro.errors import UsageError
from repro.model.point import Build


@dataclass(frozen=True)
class Usage:
    """True sizes: a file with several links counts once in each figure."""

    total: int
    bytes: dict[str, int]
    own_bytes: dict[str, int]
    """The part of each entry that no other entry shares."""


def usage(store: Layout) -> Usage:
    keys = store.keys()
    total, everything_shared = measure(store.root, skip={str(store.folder(key)) for key in keys})
    measured = {key: measure(store.folder(key)) for key in keys}
    owners: dict[int, str | None] = {}
    for key, (own, shared) in measured.items():
        total += own
        everything_shared |= shared
        owners |= {inode: None if inode in owners else key for inode in shared}
    return Usage(
        total + sum(everything_shared.values()),
        {key: own + sum(shared.values()) for key, (own, shared) in measured.items()},
        {
            key: own + sum(size for inode, size in shared.items() if owners[inode] == key)
            for key, (own, shared) in measured.items()
        },
    )


def recorded_total(store: Layout) -> int:
    """Takes each entry at the size it had when made, as walking a full cache takes seconds."""
    entries = store.entries()
    own, shared = measure(store.root, skip={str(entry.folder) for entry in entries})
    return own + sum(shared.values()) + sum(entry.own_bytes for entry in entries)


def choose(entries: Sequence[Entry], spec: str) -> list[Entry]:
    """The entries that a `--torch` SPEC or an id names, with the packages that were added to them."""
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
    """By version, each build before the packages added to it."""
    build = entry.record.build
    return parse_version(build.version if build else "0") or Version("0"), not entry.record.facts, entry.key


def unused_for(entries: Sequence[Entry], days: float) -> list[Entry]:
    return [entry for entry in entries if entry.last_used <= time.time() - days * 86400]


def remove(store: Layout, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Those removed, and those kept because a run or another entry is using them."""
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

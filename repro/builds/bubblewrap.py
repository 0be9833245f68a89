"""Installs bubblewrap, the sandbox program, where the machine has none that supports overlay mounts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.cache.layout import EntryRecord
from repro.builds.pythons.conda import create_prefix
from repro.errors import InstallError

_DOWNLOAD_SECONDS = 60
_SLOW_FAILURE_SECONDS = 10
_RETRY_AFTER_SECONDS = 24 * 3600
_FAILED = "bubblewrap.failed"


@contextmanager
def fetched_bubblewrap(cache: Cache) -> Iterator[Path]:
    """Yields the path of `bwrap`, safe from eviction during the block.

    Raises NoAnswerError if it cannot be installed.
    """
    with cache.provide("bubblewrap", "bubblewrap", _install) as entry:
        yield entry.folder / "bin/bwrap"


def forget_failure(cache_root: Path) -> None:
    """Lets the next install of bubblewrap go ahead, even if one failed within the last day."""
    with suppress(OSError):
        (cache_root / _FAILED).unlink()


def _install(new_entry: NewEntry) -> EntryRecord:
    """Installs bubblewrap from conda-forge into the cache entry.

    After a slow failure it is not tried again for a day. Otherwise a firewall that drops packets would delay
    every command by a minute.
    """
    failed, started = new_entry.cache.store.root / _FAILED, time.time()
    if failed.exists() and started - failed.stat().st_mtime < _RETRY_AFTER_SECONDS:
        raise InstallError("conda-forge did not answer earlier today; `repro envs doctor` tries it again")
    try:
        create_prefix(new_entry, "bubblewrap", ["bubblewrap >=0.11"], seconds=_DOWNLOAD_SECONDS)
    except InstallError:
        if time.time() - started > _SLOW_FAILURE_SECONDS:
            failed.touch()
        raise
    return EntryRecord("program", "bubblewrap")

"""`repro envs`: lists, installs, removes and prunes cached builds."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from typing import Literal

from repro.builds import inventory
from repro.builds.cache import eviction
from repro.builds.cache.layout import Entry, Layout
from repro.builds.cache.location import cache_root
from repro.builds.model import BuildFacts, BuildOptions, Environment
from repro.builds.provider import Provider
from repro.builds.sources import installed
from repro.commands.documents import problem
from repro.commands.options import EnvsInstallOptions, EnvsListOptions, EnvsRemoveOptions
from repro.errors import NoAnswerError, UsageError
from repro.model.envs_results import CachedRow, CacheSummary, InstallResult, ListResult, RemoveResult, Row
from repro.model.point import Build
from repro.model.results import Problem
from repro.progress import Progress
from repro.running.store import forget_runs
from repro.running.workspace import downloads

_MOST_JOBS = 4


def list_environments(given: EnvsListOptions, progress: Progress) -> ListResult:
    options, spec = BuildOptions(given.source, given.index_url), given.torch
    store, provider = Layout(cache_root()), Provider(options, progress)
    entries = every_entry = sorted(store.entries(), key=inventory.display_order)
    if spec is None and options == BuildOptions():
        builds = provider.installed
    else:
        builds = provider.select(spec) if spec or options.source == "installed" else provider.cached()
        entries = _of_builds(entries, builds)
    with progress.task("Measuring the cache"), _reporting_cache_errors(store):
        sizes, total = inventory.sizes_of(every_entry), inventory.total(store)
        rows = [
            CachedRow(
                **vars(_entry_row(entry)),
                bytes=sizes[entry.key][0],
                own_bytes=sizes[entry.key][1],
                last_used=datetime.fromtimestamp(entry.last_used, timezone.utc).isoformat(timespec="seconds"),
                in_use=eviction.is_in_use(store, entry.key),
            )
            for entry in entries
        ]
    cached = {entry.record.build.id for entry in entries if entry.record.build and entry.record.facts}
    return ListResult(
        environments=tuple(rows),
        installed=tuple(_environment_row(installed.environment(build)) for build in builds if build.location),
        available=tuple(
            _row(b.id, b.label, "available", b) for b in builds if not b.location and b.id not in cached
        ),
        cache=_summary(store, total),
    )


def install_environments(spec: str, options: EnvsInstallOptions, progress: Progress) -> InstallResult:
    from repro.commands.setup import build_options  # It is slow to import, and `envs list` must be quick.

    provider = Provider(build_options(options), progress)

    def install(build: Build) -> Environment | Problem:
        try:
            with provider.environment(build) as environment:
                return environment
        except NoAnswerError as error:
            return problem(error, build=build)

    builds = provider.select(spec)
    with ThreadPoolExecutor(options.jobs or min(os.cpu_count() or 1, _MOST_JOBS)) as pool:
        try:
            outcomes = list(pool.map(install, builds))
        finally:
            provider.cancel()
    ready = [outcome for outcome in outcomes if isinstance(outcome, Environment)]
    if evicted := [environment.build.label for environment in ready if not environment.interpreter.exists()]:
        progress.notice(
            f"The cache had no room to keep {', '.join(evicted)}; raise REPRO_CACHE_LIMIT, or free some disk"
        )
    installs, downloaded = provider.spent()
    return InstallResult(
        environments=tuple(_environment_row(environment) for environment in ready),
        problems=tuple(outcome for outcome in outcomes if not isinstance(outcome, Environment)),
        installs=installs,
        downloaded_bytes=downloaded,
    )


def remove_environments(spec: str, options: EnvsRemoveOptions) -> RemoveResult:
    """Removes the cached builds that `spec` names, limited to `--source` or `--index-url` if given."""
    source, index_url = options.source, options.index_url
    if source == "installed":
        raise UsageError("repro never removes your own environments; name a cached release")
    store = Layout(cache_root())
    entries = store.entries()
    if source or index_url:
        only = BuildOptions(source or "pypi", index_url)
        entries = _of_builds(entries, Provider(only, Progress()).cached())
    chosen = inventory.choose(entries, spec)
    with _reporting_cache_errors(store):
        before = inventory.total(store)
        return _removal("envs remove", store, before, *inventory.remove(store, chosen))


def prune_environments(limit: int | None, days: float | None, *, everything: bool = False) -> RemoveResult:
    store = Layout(cache_root())
    limit = eviction.cache_limit() if limit is None else limit
    entries = store.entries()
    days = 0 if everything else days
    old = [] if days is None else inventory.unused_for(entries, days)
    with _reporting_cache_errors(store):
        before = inventory.total(store)
        removed, kept = inventory.remove(store, [e for e in entries if e in old or not store.is_intact(e)])
        if everything:
            forget_runs(store.root)
            for folder in (store.submodules, store.root / downloads.FOLDER):
                shutil.rmtree(folder, ignore_errors=True)
        evicted = eviction.make_room(store, limit=limit)
        return _removal("envs prune", store, before, removed + [e for e in entries if e.key in evicted], kept)


def _removal(
    command: Literal["envs remove", "envs prune"],
    store: Layout,
    before: int,
    removed: list[Entry],
    kept: list[Entry],
) -> RemoveResult:
    after = inventory.total(store)
    return RemoveResult(
        command=command,
        removed=tuple(_entry_row(entry) for entry in sorted(removed, key=inventory.display_order)),
        kept=tuple(_entry_row(entry) for entry in kept if store.has(entry.key)),
        freed_bytes=max(0, before - after),
        cache=_summary(store, after),
    )


@contextlib.contextmanager
def _reporting_cache_errors(store: Layout) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoAnswerError(
            f"cannot use the cache in {store.root} ({error.strerror}); check REPRO_CACHE_DIR"
        ) from None


def _of_builds(entries: Sequence[Entry], builds: Sequence[Build]) -> list[Entry]:
    ids = {build.id for build in builds}
    return [entry for entry in entries if entry.record.build and entry.record.build.id in ids]


def _summary(store: Layout, total: int) -> CacheSummary:
    return CacheSummary(path=str(store.root), bytes=total, limit_bytes=eviction.cache_limit())


def _entry_row(entry: Entry) -> Row:
    record = entry.record
    label = record.build.label if record.build and record.facts else record.label
    return _row(entry.key, label, record.kind, record.build, record.facts, str(entry.folder))


def _environment_row(environment: Environment) -> Row:
    build, facts, prefix = environment.build, environment.facts, environment.interpreter.parent.parent
    if environment.managed:
        kind = "conda" if build.source == "conda-forge" else "slim" if facts.slim else "whole"
        return _row(prefix.name, build.label, kind, build, facts, str(prefix))
    return _row(build.id, build.label, "installed", build, facts, str(prefix))


def _row(
    key: str,
    label: str,
    kind: str,
    build: Build | None,
    facts: BuildFacts | None = None,
    path: str | None = None,
) -> Row:
    return Row(
        id=key,
        label=label,
        kind=kind,
        version=build.version if build else None,
        full_version=facts.full_version if facts else None,
        source=build.source if build else None,
        python=facts.python if facts else None,
        slim=facts.slim if facts else None,
        path=path,
    )

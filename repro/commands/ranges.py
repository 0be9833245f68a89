"""What a bisection searches: releases, or commits. And the commits behind a change between releases."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from repro.builds.model import Source
from repro.builds.provider import Provider
from repro.errors import ReproError, UsageError
from repro.model.point import Build
from repro.model.results import BisectResult
from repro.progress import Progress
from repro.render.spans import sides_of
from repro.targets.model import Script, Target

SUSPECTS_TRIED_FIRST = 3
SUSPECTS_LISTED = 5


@dataclass(frozen=True)
class Range:
    source: Source
    builds: list[Build]
    find: Callable[[str], Build]
    limited: bool = False
    reported: Build | None = None
    suspects: tuple[Build, ...] = ()


def release_range(target: Target, provider: Provider, start: str | None, end: str | None) -> Range:
    builds, reported = provider.between(start, end), None
    if isinstance(target, Script) and target.version_hint:
        with suppress(UsageError):  # The reporter may have used a build that was never published.
            reported = provider.find(target.version_hint)
    return Range(provider, builds, provider.find, builds[-1] != provider.builds()[-1], reported)


@contextmanager
def commit_range(
    target: Target, repo: Path, start: str, end: str, command: str, progress: Progress
) -> Iterator[Range]:
    from repro.history.commits import CommitSource
    from repro.history.suspects import rank_suspects

    with CommitSource(repo, start, end, command, progress) as source:
        builds = source.builds()
        by_hash = {build.version: build for build in builds}
        ranked = rank_suspects(repo, start, end, target, limit=SUSPECTS_TRIED_FIRST)
        suspects = tuple(by_hash[suspect.sha] for suspect in ranked if suspect.sha in by_hash)
        yield Range(source, builds, source.find, limited=True, suspects=suspects)


def check_repository(repo: Path) -> None:
    """Refuse a wrong --repo before the search, not after it."""
    from repro.history.repository import Repository

    Repository(repo)


def add_suspects(result: BisectResult, target: Target, repo: Path, progress: Progress) -> BisectResult:
    """A clone that lacks those releases costs only the list."""
    from repro.history.suspects import rank_suspects

    suspects, notes = {}, list(result.notes)
    for change in result.changes:
        before, after = sides_of(result, change)
        error = after.error or before.error or ""
        try:
            with progress.task("Ranking commits"):
                ranked = rank_suspects(
                    repo,
                    before.git_ref or before.version,
                    after.git_ref or after.version,
                    target,
                    error=error,
                    limit=SUSPECTS_LISTED,
                    progress=progress,
                )
            suspects[change.after_id] = tuple(ranked)
        except ReproError as failure:
            notes.append(f"No suspects between {before.label} and {after.label}: {failure}")
    return replace(result, suspects=suspects, notes=tuple(notes))

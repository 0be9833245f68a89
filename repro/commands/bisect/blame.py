"""`--repo`: the likeliest commits behind each change."""

from dataclasses import replace
from pathlib import Path

from repro.errors import ReproError
from repro.history.suspects import rank_suspects
from repro.model.results import BisectResult
from repro.progress import Progress
from repro.render.spans import sides_of
from repro.targets.model import Target

SUSPECTS_LISTED = 5


def with_suspects(result: BisectResult, target: Target, repo: Path, progress: Progress) -> BisectResult:
    """A clone that lacks those releases costs only the list."""
    suspects, notes = {}, list(result.notes)
    for change in filter(result.is_of_torch, result.changes):
        before, after = sides_of(result, change)
        start, end = (side.git_ref or side.version for side in (before, after))
        error = after.error or before.error or ""
        try:
            with progress.task("Ranking commits"):
                ranked = rank_suspects(
                    repo, start, end, target, error=error, limit=SUSPECTS_LISTED, progress=progress
                )
            suspects[change.after_id] = tuple(ranked)
        except ReproError as failure:
            notes.append(f"No suspects between {before.label} and {after.label}: {failure}")
    return replace(result, suspects=suspects, notes=tuple(notes))

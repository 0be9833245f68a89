"""`--repo`: the likeliest commits behind each change."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from repro.commands.bisect.proving import Prover
from repro.commands.bisect.search import Search
from repro.errors import ReproError
from repro.history.suspects import rank_suspects
from repro.model.results import BisectResult, Change
from repro.render.spans import sides_of

SUSPECTS_LISTED = 5


def with_suspects(search: Search, result: BisectResult, repo: Path, prover: Prover | None) -> BisectResult:
    """A clone that lacks those releases costs only the list."""
    suspects, notes = {}, list(result.notes)
    target, progress, budget = search.target, search.runner.progress, search.runner.budget

    def blame(change: Change) -> None:
        before, after = sides_of(result, change)
        start, end = (side.git_ref or side.version for side in (before, after))
        error = after.error or before.error or ""
        try:
            with progress.task("Ranking commits"):
                ranked = rank_suspects(
                    repo, start, end, target, error=error, limit=SUSPECTS_LISTED, progress=progress
                )
        except ReproError as failure:
            notes.append(f"No suspects between {before.label} and {after.label}: {failure}")
            return
        suspects[change.after_id] = tuple(ranked)
        if prover:
            suspects[change.after_id] = prover.prove(search, change, ranked)

    # Tests may change in several ways at one release, which has one list.
    changes = {one.after_id: one for one in filter(result.is_of_torch, result.changes)}.values()
    if not all(budget.attempt(partial(blame, change)) for change in changes):
        notes.append(f"Incomplete: {budget.stopped} before all suspects were ranked and tried.")
    found = replace(result, suspects=suspects, notes=tuple(notes), complete=not budget.stopped)
    return search.with_cost_so_far(found)

"""Sentences on whether applying or reverting a suspect commit proved that it caused the change."""

from collections.abc import Iterator, Sequence

from repro.model.results import Suspect


def proved_line(suspects: Sequence[Suspect]) -> str:
    return next((f"The commit is {one.sha[:10]}: {one.subject}" for one in suspects if one.proved), "")


def outcome_lines(suspect: Suspect) -> Iterator[str]:
    yield from filter(None, [suspect.proof])
    if suspect.patches:
        yield f"Saved as {', '.join(suspect.patches)}."

"""Lists the documented bugs as plain text. Importing Rich would take longer than the rest of `repro list`."""

from collections.abc import Sequence

from repro.model.catalogue_results import ListedEntry
from repro.render.text import inert
from repro.targets.catalogue.expected import union


def list_lines(entries: Sequence[ListedEntry]) -> list[str]:
    rows = [("name", "bad on", "title")]
    rows += [(inert(entry.name), inert(_bad_on(entry)), inert(entry.title)) for entry in entries]
    name_width, range_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    return [f"{name:{name_width}}  {releases:{range_width}}  {title}" for name, releases, title in rows]


def _bad_on(entry: ListedEntry) -> str:
    parts = []
    for device in ("cpu", "cuda"):
        if ranges := [by_device[device] for by_device in entry.expected.values() if device in by_device]:
            parts.append(union(ranges) + (" (cuda)" if device == "cuda" else ""))
    return "; ".join(parts) or "not recorded"

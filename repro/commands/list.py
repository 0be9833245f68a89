"""`repro list`: lists the catalogue. A broken entry is reported, and the others are still listed."""

from collections.abc import Sequence
from pathlib import Path

from repro.errors import UsageError
from repro.model.catalogue_results import BrokenEntry, CatalogueResult, ListedEntry
from repro.targets.catalogue.entries import entry_names, load_entry
from repro.targets.model import Reproducer


def list_catalogue(catalogues: Sequence[Path] = ()) -> CatalogueResult:
    entries, problems = [], []
    for name in entry_names(catalogues):
        try:
            entries.append(_listed(load_entry(name, catalogues)))
        except UsageError as error:
            problems.append(BrokenEntry(target=name, message=str(error)))
    return CatalogueResult(entries=tuple(entries), problems=tuple(problems))


def _listed(entry: Reproducer) -> ListedEntry:
    return ListedEntry(
        name=entry.name,
        title=entry.title,
        upstream=entry.upstream,
        size_name=entry.size_name,
        default_size=entry.default_size,
        sizes=entry.sizes,
        expected=entry.expected,
        folder=str(entry.path.parent),
    )

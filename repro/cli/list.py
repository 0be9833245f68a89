"""`repro list`."""

from typing import TYPE_CHECKING

from repro.cli import options
from repro.errors import UsageError

if TYPE_CHECKING:
    from repro.targets.model import Reproducer


def command(catalogues: options.Catalogues = None, as_json: options.Json = False) -> None:
    """Show the catalogue of documented bugs."""
    from repro.model.results import SCHEMA
    from repro.targets.catalogue.entries import entry_names, load_entry

    entries, problems = [], []
    for name in entry_names(catalogues or []):
        try:
            entries.append(load_entry(name, catalogues or []))
        except UsageError as error:
            problems.append({"target": name, "message": str(error)})
    if as_json:
        import json

        described = [_fields(entry) for entry in entries]
        print(
            json.dumps(
                {"schema": SCHEMA, "command": "list", "entries": described, "problems": problems}, indent=2
            )
        )
    else:
        from repro.render.terminal.catalogue import list_lines

        print(*list_lines(entries), sep="\n", flush=True)
    if problems:
        raise UsageError("\n".join(problem["message"] for problem in problems))


def _fields(entry: "Reproducer") -> dict[str, object]:
    keys = ("name", "title", "upstream", "size_name", "default_size", "sizes", "expected")
    return {**{key: getattr(entry, key) for key in keys}, "folder": str(entry.path.parent)}

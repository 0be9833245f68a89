"""Loads documented bugs: built-in ones, those in `--catalogue` folders, and files that define `CHECKS`."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from repro.errors import UsageError
from repro.targets.catalogue.expected import disagreements
from repro.targets.catalogue.metadata import read_metadata
from repro.targets.catalogue.source import defines_checks, reproducer_from_constants
from repro.targets.model import Reproducer
from repro.text import read_text

__all__ = [
    "METADATA_FILE",
    "REPRODUCER_FILE",
    "built_in_folder",
    "disagreements",
    "entry_folders",
    "entry_names",
    "in_checkout",
    "load_catalogue",
    "load_entry",
    "own_fixes",
    "reproducer_from_file",
]

METADATA_FILE = "issue.toml"
REPRODUCER_FILE = "reproducer.py"
FIX_FILE = "fix.py"


def built_in_folder() -> Path:
    """Returns the built-in catalogue: `issues/` in a checkout, or its copy inside an installed package."""
    spec = find_spec("repro.issues")
    if spec is None or spec.origin is None:
        return Path(__file__).resolve().parents[3] / "issues"
    return Path(spec.origin).parent


def in_checkout() -> bool:
    """Whether repro runs from its source tree. If it is installed, the built-in bugs must not be edited."""
    return (built_in_folder().parent / "pyproject.toml").is_file()


def entry_folders(extra: Sequence[Path] = ()) -> dict[str, Path]:
    """Returns the folder of each documented bug, by name.

    `extra` are the user's catalogues. If a name occurs twice, the later one wins, even over a built-in bug.
    """
    catalogues = [built_in_folder(), *extra]
    folders = {folder.name: folder for catalogue in catalogues for folder in _entries_in(catalogue)}
    return dict(sorted(folders.items()))


def entry_names(extra: Sequence[Path] = ()) -> list[str]:
    return list(entry_folders(extra))


def load_catalogue(extra: Sequence[Path] = ()) -> dict[str, Reproducer]:
    return {name: _load_folder(folder) for name, folder in entry_folders(extra).items()}


def load_entry(name: str, extra: Sequence[Path] = ()) -> Reproducer:
    folders = entry_folders(extra)
    if name in folders:
        return _load_folder(folders[name])
    nearest = difflib.get_close_matches(name, folders, n=1) or [known for known in folders if name in known]
    advice = f"Did you mean {nearest[0]}?" if nearest else "`repro list` shows the entries."
    raise UsageError(f"The catalogue has no entry named {name!r}. {advice}")


def own_fixes(extra: Sequence[Path] = ()) -> tuple[tuple[str, str], ...]:
    """Returns (name, text of fix.py) for each documented bug whose folder has a fix.py."""
    files = {name: folder / FIX_FILE for name, folder in entry_folders(extra).items()}
    return tuple((name, read_text(file)) for name, file in files.items() if file.is_file())


def reproducer_from_file(path: Path, source: str, name: str) -> Reproducer | None:
    """Reads a user's file that defines `CHECKS`, without importing it. None for an ordinary script."""
    if not defines_checks(source):
        return None
    path = path.absolute()
    metadata = path.with_name(METADATA_FILE)
    if path.name == REPRODUCER_FILE and metadata.is_file():
        return _completed(read_metadata(metadata, name, path, source))
    return _completed(reproducer_from_constants(name, path, source))


def _entries_in(catalogue: Path) -> list[Path]:
    catalogue = catalogue.expanduser()
    try:
        if (catalogue / METADATA_FILE).is_file():
            return [catalogue.resolve()]
        return [
            folder
            for folder in catalogue.resolve().iterdir()
            if not folder.name.startswith(".")
            and any((folder / file).is_file() for file in (METADATA_FILE, REPRODUCER_FILE))
        ]
    except OSError as error:
        raise UsageError(
            f"Cannot read the catalogue {catalogue}: {error.strerror}. "
            "Give --catalogue a folder of entries; `repro new NAME --catalogue DIR` starts one."
        ) from error


def _load_folder(folder: Path) -> Reproducer:
    for file in (METADATA_FILE, REPRODUCER_FILE):
        if not (folder / file).is_file():
            raise UsageError(f"{folder} has no {file}. Add one; `repro new` writes an example.")
    path = folder / REPRODUCER_FILE
    source = read_text(path)
    if not defines_checks(source, must_parse=path):
        raise UsageError(f"{path} has no CHECKS. Define it at the top level, as a dict of check functions.")
    return _completed(read_metadata(folder / METADATA_FILE, folder.name, path, source))


def _completed(reproducer: Reproducer) -> Reproducer:
    """Returns the reproducer with the fix.py beside it, and its PEP 723 dependencies, filled in."""
    fix = reproducer.path.with_name(FIX_FILE)
    if reproducer.path.name == REPRODUCER_FILE and fix.is_file():
        reproducer = replace(reproducer, fix=fix)
    if "# /// script" not in reproducer.source:
        return reproducer
    # Slow to import, and `repro list` rarely needs it.
    from repro.targets.script import declared_requirements

    return replace(reproducer, requirements=declared_requirements(reproducer.source, str(reproducer.path)))

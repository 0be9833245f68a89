"""Finds the modules beside a script that the script imports."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

MAX_ENTRIES = 5000
MAX_PACKAGE_FILES = 1000

_IMPORT = re.compile(r"^\s*(?:from\s+\.*(\w+)|import\s+([\w., ]+))", re.MULTILINE)


def local_modules(script: Path, source: str, *, is_test: bool = False) -> dict[Path, list[str]]:
    """Returns the modules and packages beside the script that it imports, even indirectly.

    Each path maps to the text of its Python files.
    """
    beside = entries_of(script.parent)
    beside.pop(script.name, None)
    found: dict[Path, list[str]] = {}
    pending = [source + ("\nimport conftest" if is_test else "")]
    while pending:
        for name in re.findall(r"\w+", " ".join(map(" ".join, _IMPORT.findall(pending.pop())))):
            path = beside.get(f"{name}.py") or beside.get(name)
            if path and path not in found:
                files = islice(path.rglob("*.py"), MAX_PACKAGE_FILES) if path.is_dir() else [path]
                found[path] = [_text(file) for file in files]
                pending += found[path]
    return found


def entries_of(folder: Path) -> dict[str, Path]:
    with suppress(OSError), os.scandir(folder) as listing:
        return {entry.name: folder / entry.name for entry in islice(listing, MAX_ENTRIES)}
    return {}


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", errors="replace")
    return ""

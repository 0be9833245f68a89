"""Records which files repro wrote in a folder, so that no file of the user's is ever replaced."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from repro.running.conditions import WRITTEN_RECORD

VERSION = 1


def users_files(folder: Path, files: Iterable[Path]) -> list[Path]:
    """Returns the files that exist and differ from what repro last wrote there."""
    ours = recorded(folder)
    return [
        file
        for file in files
        if os.path.lexists(file) and ours.get(os.path.relpath(file, folder), "") != _digest(file)
    ]


def record(folder: Path, files: Iterable[Path], earlier: dict[str, str | None]) -> None:
    digests = earlier | {os.path.relpath(file, folder): _digest(file) for file in files}
    there = {name: digest for name, digest in digests.items() if digest and os.path.exists(folder / name)}
    (folder / WRITTEN_RECORD).write_text(
        json.dumps({"version": VERSION, "files": there}, indent=2) + "\n", "utf-8"
    )


def recorded(folder: Path) -> dict[str, str | None]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / WRITTEN_RECORD).read_bytes())["files"])
    return {}


def _digest(file: Path) -> str | None:
    """Returns the file's SHA-256, or None if it is unreadable or not a regular file, such as a link."""
    if file.is_symlink() or not file.is_file():
        return None
    digest = hashlib.sha256()
    with suppress(OSError), file.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
        return digest.hexdigest()
    return None

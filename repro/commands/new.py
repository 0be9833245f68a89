"""`repro new`: creates the folder for a new entry in the catalogue of documented bugs."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from repro.commands.writeup.markers import WRITEUP_FILE, starter_writeup
from repro.errors import UsageError
from repro.running.worker_process import fixes_folder
from repro.targets.catalogue import starter
from repro.targets.catalogue.entries import (
    FIX_FILE,
    METADATA_FILE,
    REPRODUCER_FILE,
    built_in_folder,
    entry_folders,
    in_checkout,
    reproducer_from_file,
)
from repro.targets.catalogue.finding import read_finding
from repro.targets.catalogue.source import check_names, reproducer_from_constants
from repro.targets.model import Script
from repro.targets.script import load_script
from repro.text import read_text


def create_entry(
    name: str, catalogue: Path | None, script: Path | None, finding: Path | None = None
) -> tuple[Path, list[str]]:
    """Creates a catalogue entry. Returns its folder, and caveats about the script that it was made from."""
    folder, notes, fix = _free_folder(name, catalogue), [], None
    if script and finding:
        raise UsageError("An entry starts from one file. Pass either --script or --finding.")
    reproducer = reproducer_from_constants(name, folder / REPRODUCER_FILE, starter.EXAMPLE_SOURCE)
    if finding:
        found = read_finding(_loaded(finding, "--finding"))
        reproducer = reproducer_from_constants(name, reproducer.path, found.source)
        reproducer = replace(reproducer, title=found.title, sizes=found.sizes, covers=found.covers)
        fix = found.fix(read_text(fixes_folder() / "_wider.py"))
    elif script:
        loaded = _loaded(script, "--script")
        if given := reproducer_from_file(script, loaded.source, name):
            reproducer, fix = given, read_text(given.fix) if given.fix else None
        else:
            reproducer = reproducer_from_constants(name, reproducer.path, starter.wrap_script(loaded))
            notes = starter.caveats(loaded)
    files = {
        REPRODUCER_FILE: reproducer.source,
        METADATA_FILE: starter.metadata_text(reproducer, (check_names(reproducer.source) or ["my_check"])[0]),
        WRITEUP_FILE: starter_writeup(name),
        **({FIX_FILE: fix} if fix else {}),
    }
    try:
        _write(folder, files)
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error.strerror}. Choose another --catalogue.") from error
    return folder, notes


def _loaded(path: Path, option: str) -> Script:
    if path.suffix.lower() != ".py":
        raise UsageError(f"{path} is not a Python script. Give {option} a .py file.")
    return load_script(path, str(path))


def _free_folder(name: str, catalogue: Path | None) -> Path:
    if not re.fullmatch(r"[^\W_][\w-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot name an entry. Use up to 64 letters, digits and dashes, as in sum-nan."
        )
    if catalogue is None and not in_checkout():
        raise UsageError("This repro is not a checkout. Say where the entry goes, with --catalogue DIR.")
    folder = (catalogue.expanduser() if catalogue else built_in_folder()) / name
    taken = entry_folders().get(name, folder)
    if os.path.lexists(taken):
        raise UsageError(f"{taken} already exists. Choose another name.")
    return folder


def _write(folder: Path, files: dict[str, str]) -> None:
    folder.mkdir(parents=True)
    try:
        for file, text in files.items():
            (folder / file).write_text(text, "utf-8")
    except BaseException:
        shutil.rmtree(folder)
        raise

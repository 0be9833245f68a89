"""Finds the user's home folder, and tells which other folders hold it."""

import os
import tempfile
from pathlib import Path


def home_folder() -> Path:
    """Returns the home folder. `Path.home()` would raise without HOME or an entry in /etc/passwd."""
    return Path(os.path.expanduser("~"))


def is_broad(folder: Path) -> bool:
    """Whether `folder` is or contains the home or temporary folder, and so holds unrelated private files."""
    return any(path.resolve().is_relative_to(folder) for path in (home_folder(), Path(tempfile.gettempdir())))

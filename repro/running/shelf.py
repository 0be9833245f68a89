"""Stores the files that runs wrote until the command ends. Files with equal contents are stored once."""

import hashlib
import os
import re
import shutil
from pathlib import Path


def shelve(copy: Path, shelf: Path) -> str:
    """Moves the file `copy` into the folder `shelf`, and returns its new name: its hash plus its suffix.

    A symlink is refused.
    """
    digest = hashlib.sha256()
    with open(os.open(copy, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    key = digest.hexdigest()[:32] + "".join(re.findall(r"^\.\w+$", copy.suffix))
    shutil.move(copy, shelf / key)
    return key

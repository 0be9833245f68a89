"""Stores the files that runs wrote, each distinct content once, until the command ends."""

import hashlib
import os
import re
import shutil
from pathlib import Path


def shelve(copy: Path, shelf: Path) -> str:
    """Moves `copy` into `shelf`, and returns its name there: a digest plus its suffix. Refuses a symlink."""
    digest = hashlib.sha256()
    with open(os.open(copy, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    key = digest.hexdigest()[:32] + "".join(re.findall(r"^\.\w+$", copy.suffix))
    shutil.move(copy, shelf / key)
    return key

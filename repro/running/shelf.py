"""The contents of the files that runs wrote, each kept once for as long as a command lasts."""

import hashlib
import os
import re
import shutil
from pathlib import Path


def shelve(copy: Path, shelf: Path) -> str:
    """Moves it there, and returns its key, which ends in its suffix. A run's link is never followed."""
    digest = hashlib.sha256()
    with open(os.open(copy, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    key = digest.hexdigest()[:32] + "".join(re.findall(r"^\.\w+$", copy.suffix))
    shutil.move(copy, shelf / key)
    return key

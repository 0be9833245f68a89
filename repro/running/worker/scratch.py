"""Removes one run's temporary files before the same worker process makes the next run."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Sequence

# torch.compile's cache is kept, or every repeated run would be as slow as the first.
_KEPT = "torchinductor_"


class Scratch:
    def __init__(self, folders: Sequence[str]) -> None:
        """Lists the folders' current entries, which `restore` keeps, since torch made some at its import."""
        self._folders = folders
        self._before = {entry.path for entry in self._entries()}

    def restore(self) -> None:
        import shutil

        for entry in self._entries():
            if entry.path in self._before or entry.name.startswith(_KEPT):
                continue
            with suppress(OSError):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)

    def _entries(self) -> list[os.DirEntry[str]]:
        return [entry for folder in self._folders if os.path.isdir(folder) for entry in os.scandir(folder)]

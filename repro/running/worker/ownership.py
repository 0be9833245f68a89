"""Distinguishes the user's own code, in the script or a module of theirs, from a library's."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from typing import Sequence

from .messages import Request


class OwnCode:
    """`file in own` says whether the user wrote it."""

    def __init__(self, request: Request) -> None:
        self.script = request.file
        # Code in the temporary folder is generated, as by torch.compile.
        others = (*request.libraries, request.fixes, os.path.dirname(__file__), os.environ["TMPDIR"])
        self._others = (*others, os.path.dirname(os.__file__))
        self._own = (os.path.dirname(request.file), request.start, *request.folders)
        self._packages = [
            f"/site-packages/{name}{end}" for name in request.own_packages for end in ("/", ".py")
        ]
        self.start = request.start
        self.names_files = request.kind in ("module", "program", "suite")
        """Whether locations need a file name, because the target is not a single script."""

    def __contains__(self, file: str) -> bool:
        if file == self.script or any(package in file for package in self._packages):
            return True
        if not file.endswith(".py") or "site-packages" in file:
            return False
        torch = getattr(sys.modules.get("torch"), "__path__", ())
        return _depth(file, self._own) >= _depth(file, (*self._others, *torch))


@lru_cache(maxsize=None)
def _depth(file: str, folders: Sequence[str]) -> int:
    """Returns the length of the longest of `folders` that contains `file`, or 0.

    The user's folders and libraries' can lie within each other, so the closest one decides.
    """
    file = os.path.abspath(file)
    return max((len(folder) for folder in folders if file.startswith(os.path.join(folder, ""))), default=0)

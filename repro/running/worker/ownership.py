"""Distinguishes the user's own code, in the script or a module of theirs, from a library's."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from typing import Sequence

from .messages import Request


class OwnCode:
    """The set of files that the user wrote: `path in own_code` is False for a library's file."""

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
        """Whether a line number needs a file name with it, because more than a single script is run."""

    def __contains__(self, file: str) -> bool:
        if file == self.script or any(package in file for package in self._packages):
            return True
        if not file.endswith(".py") or "site-packages" in file:
            return False
        torch = getattr(sys.modules.get("torch"), "__path__", ())
        return _depth(file, self._own) >= _depth(file, (*self._others, *torch))


@lru_cache(maxsize=None)
def _depth(file: str, folders: Sequence[str]) -> int:
    """Returns the length of the longest path in `folders` that contains `file`, or 0.

    A library's folder can lie inside the user's, or the reverse, so the innermost one decides who owns a
    file.
    """
    file = os.path.abspath(file)
    return max((len(folder) for folder in folders if file.startswith(os.path.join(folder, ""))), default=0)

"""Calls a function when the user's code imports a module. Importing it up front would slow every run."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

_HOOK = """
import os, sys
sys.path[:] = [entry for entry in sys.path if entry != {folder!r}]
if sys.version_info >= (3, 7):
    import importlib.util
    with open({start!r}) as start:
        exec(start.read(), dict(__name__={name!r}, __file__={start!r}, FOLDER={folder!r}))
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize"):
        import sitecustomize
    sys.modules.setdefault("sitecustomize", ours)
"""


def start_up_hook(name: str, folder: str) -> str:
    """Returns the source of a `sitecustomize.py` that runs start.py with `__name__` set to `name`.

    Saved in `folder`, it runs in every new Python that has that folder on its PYTHONPATH.
    """
    return _HOOK.format(name=name, folder=folder, start=os.path.join(os.path.dirname(__file__), "start.py"))


def when_imported(name: str, act: Callable[[Any], None]) -> None:
    if name in sys.modules:
        act(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Waiting(name, act))


class _Waiting:
    def __init__(self, name: str, act: Callable[[Any], None]) -> None:
        self._name, self._act, self._asking = name, act, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._asking:
            return None
        self._asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking = False
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self._act(module)

            loader.exec_module = exec_module
        return spec

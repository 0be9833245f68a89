"""Finds the line of the user's code, and the `nn.Module`, that an operator call comes from."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple

from ..messages import Request
from ..ownership import OwnCode

_WORKER = os.path.dirname(os.path.dirname(__file__))


class CallSite(NamedTuple):
    file: str
    line: int
    """The innermost line of the user's own code on the stack."""
    through: str
    """The torch function that made the call, or empty if code outside torch made it."""


class CallSites:
    def __init__(self, torch: Any, request: Request) -> None:
        self._module_class, self._start = torch.nn.Module, request.start
        self._library = os.path.dirname(os.path.dirname(torch.__file__))
        self._own = OwnCode(request)
        self._whose = lru_cache(maxsize=None)(self._classify)

    def current(self) -> CallSite | None:
        """Returns where the current call comes from, or None during an import or in the profiler."""
        frame: FrameType | None = sys._getframe(1)
        through = None
        while frame:
            owner, file = self._whose(frame.f_code.co_filename)
            if owner == "chore":
                return None
            if through is None and owner != "recorder":
                through = f"{frame.f_code.co_name} in {file}" if owner == "torch" else ""
            if owner == "user":
                return CallSite(file, frame.f_lineno, through or "")
            frame = frame.f_back
        return CallSite("", 0, through or "")

    def module(self) -> str:
        """Returns the name of the `nn.Module` whose `forward` is running, such as `encoder.0.norm`."""
        frame: FrameType | None = sys._getframe(1)
        running = []
        while frame:
            if frame.f_code.co_name == "forward":
                running.append(frame.f_locals.get("self"))
            frame = frame.f_back
        running = [module for module in running if isinstance(module, self._module_class)]
        for outer in reversed(running):
            for name, module in outer.named_modules():
                if module is running[0]:
                    return str(name or type(module).__name__)
        return ""

    def _classify(self, file: str) -> tuple[str, str]:
        if file.startswith(_WORKER):
            return "recorder", file
        if file.startswith("<frozen importlib") or file.endswith("torch/autograd/profiler.py"):
            return "chore", file
        if file.startswith(os.path.join(self._library, "torch", "")):
            return "torch", os.path.relpath(file, self._library)
        if file == "<string>" and sys.argv[:1] == ["-c"]:
            return "user", file
        if file not in self._own:
            return "library", file
        _, installed, name = file.rpartition("/site-packages/")
        return "user", name if installed else os.path.relpath(os.path.join(self._start, file), self._start)

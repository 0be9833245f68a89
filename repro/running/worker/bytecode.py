"""Reports which library modules were imported without a `.pyc` file.

A run's own writes are not kept, so the tool compiles these modules afterwards to speed up later runs.
"""

from __future__ import annotations

import os
from importlib.machinery import SourceFileLoader
from typing import Any

from .messages import Facts
from .supervisor import Run

_compile = SourceFileLoader.source_to_code


def follow(run: Run) -> None:
    libraries, pid = tuple(os.path.join(folder, "") for folder in run.request.libraries), os.getpid()

    def send_and_compile(loader: Any, source: bytes, path: Any, *more: Any, **options: Any) -> Any:
        # Only this process reports. A forked child may have closed the pipe and reused its descriptor.
        if os.getpid() == pid and str(path).startswith(libraries):
            run.send(Facts(uncompiled=[str(path)]))
        return _compile(loader, source, path, *more, **options)

    setattr(SourceFileLoader, "source_to_code", send_and_compile)  # noqa: B010

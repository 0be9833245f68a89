"""The steps of `repro audit` that run inside torch's process. Each is loaded once torch is imported."""

from __future__ import annotations

import json
from importlib import import_module

from ..imports import when_imported
from ..supervisor import Run
from ..tracing.raw import Log


def start(run: Run) -> None:
    step, path, folder, order = run.request.hook_arguments

    def begin(torch: object) -> None:
        import_module(f"{__name__}.{step}").start(run.request, Log(path), folder, **json.loads(order))

    when_imported("torch", begin)

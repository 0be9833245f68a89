"""Changes one torch setting for `repro vary`: the compile backend, oneDNN or deterministic algorithms.

No environment variable controls these, so they are set as soon as torch is imported.
"""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

from .imports import when_imported
from .supervisor import Run

# An empty file of each name tells the tool that this release lacks the setting, that the script called
# torch.compile, or that it chose a backend other than Inductor.
LACKING = "lacking"
COMPILES = "compiles"
OTHER_BACKEND = "other-backend"
UNCOMPILED = "none"
# torch.compile's backends. Each does all that the one before does, and more.
BACKENDS = ("eager", "aot_eager", "aot_eager_decomp_partition", "inductor")


def start(run: Run) -> None:
    folder, setting, value = run.request.hook_arguments

    def leave_marker(name: str) -> None:
        with open(os.path.join(folder, name), "w"):
            pass

    def apply(torch: Any) -> None:
        if hasattr(torch, "compile"):
            torch.compile = _compiling_with(
                value if setting == "backend" else "", torch.compile, leave_marker
            )
        if setting == "onednn" and hasattr(torch._C, "_set_mkldnn_enabled"):
            torch.backends.mkldnn.enabled = False
        elif setting == "deterministic" and hasattr(torch, "use_deterministic_algorithms"):
            torch.use_deterministic_algorithms(True)
        elif setting in ("onednn", "deterministic"):
            leave_marker(LACKING)

    when_imported("torch", apply)


def _compiling_with(backend: str, original: Any, leave_marker: Callable[[str], None]) -> Any:
    @functools.wraps(original)
    def compile(model: Any = None, **options: Any) -> Any:
        leave_marker(COMPILES)
        if options.get("backend", "inductor") != "inductor":
            leave_marker(OTHER_BACKEND)
        if backend == UNCOMPILED:
            return (lambda model: model) if model is None else model
        return original(model, **with_backend(options, backend))

    return compile


def with_backend(options: dict[str, Any], backend: str) -> dict[str, Any]:
    """Returns the keywords for `torch.compile`, changed to use `backend` unless that is empty."""
    if not backend:
        return options
    # Only Inductor accepts `mode` and `options`.
    dropped = () if backend == "inductor" else ("mode", "options")
    return {**{name: value for name, value in options.items() if name not in dropped}, "backend": backend}

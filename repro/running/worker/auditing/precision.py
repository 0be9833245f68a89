"""Undoes for a moment the settings, such as TF32, that let torch compute float32 with fewer bits."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any, Iterator

import torch

# The parts of `torch.backends` that have an `fp32_precision`, from torch 2.9.
_OF_GPU = ("cuda.matmul", "cudnn.conv", "cudnn.rnn")
_OF_CPU = ("mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")
# A release may lack a setting, and torch refuses to read an older one once a newer one contradicts it.
_UNREADABLE = (AttributeError, AssertionError, RuntimeError)


@contextmanager
def full_precision(on_gpu: bool) -> Iterator[bool]:
    """Computes float32 in full within the block, and yields whether any setting had to change for that."""
    changed = False
    with ExitStack() as restore:
        # These are restored last, since torch's older settings overwrite them.
        for backend, before in _backends_with("fp32_precision", _OF_GPU + _OF_CPU):
            restore.callback(_restore, backend, before)
        with suppress(*_UNREADABLE):
            before = torch.get_float32_matmul_precision()
            if before != "highest":
                restore.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
                changed = True
        for backend, before in _backends_with("allow_tf32", ("cuda.matmul", "cudnn") if on_gpu else ()):
            if before:
                restore.callback(setattr, backend, "allow_tf32", True)
                backend.allow_tf32, changed = False, True
        for backend, before in _backends_with("fp32_precision", _OF_GPU if on_gpu else _OF_CPU):
            if before in ("tf32", "bf16"):
                backend.fp32_precision, changed = "ieee", True
        yield changed


def _backends_with(setting: str, paths: tuple[str, ...]) -> list[tuple[Any, Any]]:
    """Returns (backend, value of `setting`) for each of `paths`, such as "cuda.matmul", that has one."""
    found = []
    for path in paths:
        with suppress(*_UNREADABLE):
            backend = attrgetter(path)(torch.backends)
            found.append((backend, getattr(backend, setting)))
    return found


def _restore(backend: Any, precision: str) -> None:
    # "none" goes first, so that a value that was inherited from a wider setting stays inherited.
    for value in ("none", precision):
        if backend.fp32_precision != precision:
            backend.fp32_precision = value

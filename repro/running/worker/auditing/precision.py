"""Undoes for a moment the settings, such as TF32, that let torch compute float32 with fewer bits."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Iterator

import torch

# torch's older flags come first, since they also set the newer ones.
_OF_GPU = ("cuda.matmul.allow_tf32", "cudnn.allow_tf32")
_OF_GPU_BY_OPERATOR = ("cuda.matmul.fp32_precision", "cudnn.conv.fp32_precision", "cudnn.rnn.fp32_precision")
_OF_CPU = ("mkldnn.matmul.fp32_precision", "mkldnn.conv.fp32_precision", "mkldnn.rnn.fp32_precision")
_FULL = {True: False, "tf32": "ieee", "bf16": "ieee"}


@contextmanager
def full_precision(on_gpu: bool) -> Iterator[bool]:
    """Computes float32 in full within the block, and yields whether any setting had to change for that."""
    changed = False
    # A release may lack a setting, and torch refuses to read an older one once a newer one contradicts it.
    unreadable = suppress(AttributeError, RuntimeError)
    with ExitStack() as restore:
        with unreadable:
            before = torch.get_float32_matmul_precision()
            if before != "highest":
                restore.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
                changed = True
        for flag in (*_OF_GPU, *_OF_GPU_BY_OPERATOR) if on_gpu else _OF_CPU:
            path, _, name = flag.rpartition(".")
            with unreadable:
                owner = attrgetter(path)(torch.backends)
                before = getattr(owner, name)
                if before in _FULL:
                    setattr(owner, name, _FULL[before])
                    restore.callback(setattr, owner, name, before)
                    changed = True
        yield changed

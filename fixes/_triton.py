"""Helpers for launching the Triton kernels, and for checking them against the plain torch versions."""

from __future__ import annotations

import os
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, Callable, Iterable

import torch
from torch import Tensor


def launch(kernel: Any, programs: int, *arguments: Any) -> None:
    """Runs a Triton kernel with a grid of `programs` instances, on the device of its first argument."""
    first = arguments[0]
    with torch.cuda.device(first.device) if first.is_cuda else nullcontext():
        kernel[(programs,)](*arguments, **_options())


@lru_cache(maxsize=None)
def _options() -> dict[str, bool]:
    """Returns the launch options that turn off fused multiply-add, which would round differently.

    Triton 2.1 has no such option. Only sparse addition is affected, and its `prepare` detects the difference.
    """
    import triton

    return {} if triton.__version__.startswith("2.1.") else {"enable_fp_fusion": False}


def check_against_portable(
    device: torch.device, pairs: Callable[[], Iterable[tuple[Tensor, Tensor]]]
) -> None:
    """Raises unless the Triton kernels compile for this device and agree with the plain torch version.

    `pairs` yields (the kernel's result, the plain version's result) for a small test input.
    """
    if device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise RuntimeError("they are for CUDA tensors, unless TRITON_INTERPRET is 1")
    if not all(torch.equal(ours, portable) for ours, portable in pairs()):
        raise RuntimeError("they differ from the portable path on a sample; please report it")

"""Describes this machine's NVIDIA GPUs by querying their driver, without torch."""

import ctypes
import functools
import os
import re
import threading
from typing import NamedTuple

CudaVersion = tuple[int, int]
# From CUDA 11.0, a driver also runs code built for a later minor version of CUDA, unless that code is PTX.
_MINOR_COMPATIBILITY = (11, 0)
TURN = threading.Lock()
"""The lock held while anything runs on the GPU. Two runs at once would compete for memory and time."""


class Driver(NamedTuple):
    gpus: int
    cuda: CudaVersion
    """The newest CUDA version that the driver supports."""
    capability: tuple[int, int] | None = None
    """The GPUs' compute capability, or None if they differ, since CUDA and NVML order GPUs differently."""


@functools.cache
def driver() -> Driver | None:
    # NVML, unlike CUDA itself, leaves this process free to fork.
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    if nvml.nvmlInit_v2() != 0:
        return None
    count, cuda = ctypes.c_uint(), ctypes.c_int()
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    nvml.nvmlSystemGetCudaDriverVersion(ctypes.byref(cuda))
    cards = {_capability(nvml, number) for number in range(count.value)}
    nvml.nvmlShutdown()
    version = (cuda.value // 1000, cuda.value % 1000 // 10)
    return Driver(count.value, version, cards.pop() if len(cards) == 1 else None)


def _capability(nvml: ctypes.CDLL, number: int) -> tuple[int, int] | None:
    card, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    failed = nvml.nvmlDeviceGetHandleByIndex_v2(number, ctypes.byref(card))
    failed = failed or nvml.nvmlDeviceGetCudaComputeCapability(card, ctypes.byref(major), ctypes.byref(minor))
    return None if failed else (major.value, minor.value)


def has_gpu() -> bool:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and visible.strip()[:1] in ("", "-"):
        return False
    found = driver()
    return found is not None and found.gpus > 0


def cuda_of(tag: str) -> CudaVersion | None:
    """Returns the CUDA version in a wheel's tag (`cu126`) or a conda build's name (`cuda126_mkl_py312`)."""
    named = re.match(r"cu(?:da)?(\d+)(\d)", tag)
    return (int(named[1]), int(named[2])) if named else None


def suitability(tag: str) -> tuple[int, int]:
    """Returns a sort key for how well a CUDA tag, such as `cu126`, suits this machine's driver.

    Higher is better. A driver for CUDA 12.4 gives cu124 > cu118 > cu126 > cu128 > cu130. The key starts with
    0 if the driver cannot run that version at all, as with cu130 here.
    """
    cuda, found = cuda_of(tag) or (0, 0), driver()
    number = 10 * cuda[0] + cuda[1]
    if found is None or cuda <= found.cuda:
        return 2, number
    return int(cuda[0] == found.cuda[0] and cuda >= _MINOR_COMPATIBILITY), -number

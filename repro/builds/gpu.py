"""Whether this machine has an NVIDIA GPU, asked of its driver and not of torch."""

import ctypes
import functools
import os


@functools.cache
def has_gpu() -> bool:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and visible.strip()[:1] in ("", "-"):
        return False
    # NVML, unlike CUDA itself, leaves this process free to fork.
    try:
        driver = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return False
    if driver.nvmlInit_v2() != 0:
        return False
    count = ctypes.c_uint()
    driver.nvmlDeviceGetCount_v2(ctypes.byref(count))
    driver.nvmlShutdown()
    return count.value > 0

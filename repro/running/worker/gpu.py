"""Reads the state of the GPU during a run. Nothing here initializes CUDA, or slows a CPU-only run."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

# torch's own seeds have 53 random bits, and those that people choose seldom have over 32.
_LARGEST_CHOSEN_SEED = 2**32


def started_cuda() -> Any:
    """Returns `torch.cuda` if this process has started CUDA, or else None."""
    cuda = sys.modules.get("torch.cuda")
    is_ours = getattr(cuda, "_initialized", False) and not getattr(cuda, "_is_in_bad_fork", bool)()
    return cuda if is_ours else None


def peaks() -> dict[int, int]:
    """Returns the peak bytes held by tensors, for each device that held any."""
    cuda = started_cuda()
    with suppress(Exception):
        held = {device: cuda.max_memory_allocated(device) for device in range(cuda.device_count())}
        return {device: size for device, size in held.items() if size}
    return {}


def finish_kernels() -> Exception | None:
    """Waits for all queued CUDA kernels, and returns the error if there is one.

    After such an error, as from a device-side assertion, every later CUDA call would fail.
    """
    cuda = started_cuda()
    try:
        if cuda:
            cuda.synchronize()
        for device in peaks():
            with cuda.device(device):
                cuda.synchronize()
    except Exception as error:
        return error
    return None


def drew_unseeded() -> bool:
    """Returns whether the run drew random numbers on the GPU without setting a seed.

    The format of the generator's state varies by release, so it is compared whole with a freshly seeded one.
    """
    cuda = started_cuda()
    if not cuda or cuda.initial_seed() <= _LARGEST_CHOSEN_SEED:
        return False
    state = cuda.get_rng_state()
    cuda.manual_seed(cuda.initial_seed())
    unused = cuda.get_rng_state()
    cuda.set_rng_state(state)
    return bool(state.tolist() != unused.tolist())

"""histc and histogram stop counting a float32 bin at 16,777,216, in each thread.

Usage: python reproducer.py [values] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 20_000_000
BINS = 10


def count_lost(
    count: Any, size: int, device: str, seed: int, threads: int
) -> tuple[int, int, dict[str, int]]:
    """Put every value into one bin, and count those that its count is off by."""
    full = np.random.RandomState(seed).randint(BINS)
    values = torch.full((size,), full + 0.5, dtype=torch.float32, device=device)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        counted = int(count(values)[full])
    finally:
        torch.set_num_threads(before)
    # The result is a float32, so the best that it can be is the nearest one.
    return min(abs(counted - int(np.float32(size))), size), size, {"counted": counted}


def histc(ops: Any, size: int, device: str, seed: int, threads: int = 1) -> tuple[int, int, dict[str, int]]:
    """On one thread, so that the verdict is the same on every machine."""
    return count_lost(lambda values: ops.histc(values, BINS, 0, BINS), size, device, seed, threads)


def histogram(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, int]] | str:
    if not hasattr(torch, "histogram"):
        return "this release has no histogram"
    if device != "cpu":
        return "histogram is only for the CPU"
    return count_lost(lambda values: ops.histogram(values, BINS, range=(0, BINS))[0], size, device, seed, 1)


def all_threads(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, int]]:
    """As a plain script runs. Where each thread has counts of its own, more threads put the bug off."""
    return histc(ops, size, device, seed, torch.get_num_threads())


CHECKS: dict[str, Any] = {
    "histc_1_thread": histc,
    "histogram_1_thread": histogram,
    "histc_all_threads": all_threads,
}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

"""The norm of a long float32 vector drifts low, and in the end stops growing.

Usage: python reproducer.py [elements] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 30_000_000
# Far above float32's rounding, which is 6e-8.
TOLERANCE = 1e-5
# The values repeat after this many, which makes a long vector and its true norm cheap.
PERIOD = 100_003


def count_lost(ops: Any, size: int, device: str, seed: int, p: int) -> tuple[int, int, dict[str, float]]:
    """Count how many average terms the sum behind the norm is off by, unless the norm is within tolerance."""
    period = np.random.RandomState(seed).rand(PERIOD).astype(np.float32)
    terms = period.astype(np.float64) ** p
    expected = (size // PERIOD * terms.sum() + terms[: size % PERIOD].sum()) ** (1 / p)
    ratio = float(ops.norm(torch.from_numpy(np.resize(period, size)).to(device), p)) / expected
    lost = 0 if abs(ratio - 1) <= TOLERANCE else int(np.ceil(size * np.fmin(abs(ratio**p - 1), 1)))
    return lost, size, {f"relative_error_of_{p}-norm": float(f"{abs(ratio - 1):.2g}")}


def two_norm(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]]:
    return count_lost(ops, size, device, seed, 2)


def three_norm(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]]:
    return count_lost(ops, size, device, seed, 3)


CHECKS: dict[str, Any] = {"two_norm": two_norm, "three_norm": three_norm}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

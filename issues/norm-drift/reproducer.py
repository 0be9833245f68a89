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


def error_of(ops: Any, size: int, device: str, seed: int, p: int) -> dict[str, Any]:
    period = np.random.RandomState(seed).rand(PERIOD).astype(np.float32)
    terms = period.astype(np.float64) ** p
    expected = (size // PERIOD * terms.sum() + terms[: size % PERIOD].sum()) ** (1 / p)
    ratio = float(ops.norm(torch.from_numpy(np.resize(period, size)).to(device), p)) / expected
    return {"error": abs(ratio - 1), "tolerance": TOLERANCE, "dtype": "float32"}


def two_norm(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    return error_of(ops, size, device, seed, 2)


def three_norm(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    return error_of(ops, size, device, seed, 3)


CHECKS: dict[str, Any] = {"two_norm": two_norm, "three_norm": three_norm}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(f"{name}: off by {result['error']:.2g} of its size")
    sys.exit(not all(result["error"] <= result["tolerance"] for result in results.values()))

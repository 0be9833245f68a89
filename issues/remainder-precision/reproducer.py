"""float32 remainder loses every digit when the dividend is large: remainder(1e9, pi) is negative.

Usage: python reproducer.py [magnitude] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 1_000_000_000
COUNT = 1_000
PI = np.float32(np.pi)


def remainders(ops: Any, magnitude: int, device: str, seed: int) -> tuple[Any, Any]:
    """Dividends from half the magnitude up to it, and what the operator leaves of them."""
    dividends = (np.random.RandomState(seed).uniform(0.5, 1, COUNT) * float(magnitude)).astype(np.float32)
    divisors = torch.full((COUNT,), float(PI), device=device)
    return dividends, ops.remainder(torch.from_numpy(dividends).to(device), divisors).cpu().numpy()


def accurate(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]]:
    """Count the results more than 0.001 from NumPy's, which is exact in float64."""
    dividends, results = remainders(ops, size, device, seed)
    distances = np.abs(results - np.remainder(dividends.astype(np.float64), float(PI)))
    return COUNT - int((distances <= 1e-3).sum()), COUNT, {"largest_error": float(distances.max())}


def in_range(ops: Any, size: int, device: str, seed: int) -> tuple[int, int]:
    """Count the results outside [0, pi), where no remainder by pi can be."""
    _, results = remainders(ops, size, device, seed)
    return COUNT - int(((results >= 0) & (results < PI)).sum()), COUNT


CHECKS: dict[str, Any] = {"accurate": accurate, "in_range": in_range}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

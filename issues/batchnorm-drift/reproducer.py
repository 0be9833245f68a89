"""In training, batch_norm of many float32 rows gives neither a mean of 0 nor a deviation of 1.

Usage: python reproducer.py [rows] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 4_000_000
# Values near 100 are rounded by up to 4e-6, which is all the error that the inputs explain.
TOLERANCE = 1e-4


def normalised(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    values = (100 + np.random.RandomState(seed).randn(2, size)).astype(np.float32)
    wide = values.astype(np.float64)
    exact = ((wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)).T
    rows = torch.from_numpy(values.T.copy()).to(device)
    result = ops.nn.functional.batch_norm(rows, None, None, training=True)
    got = result.cpu().double().numpy()
    error = float(np.sqrt(np.mean((got - exact) ** 2)))
    figures = {"mean": round(float(got.mean()), 4), "deviation": round(float(got.std()), 4)}
    return {"error": error, "tolerance": TOLERANCE, "dtype": "float32", **figures}


CHECKS: dict[str, Any] = {"normalised": normalised}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(f"{name}: off by {result['error']:.2g} of its size")
    sys.exit(not all(result["error"] <= result["tolerance"] for result in results.values()))

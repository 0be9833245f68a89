"""group_norm of a channels-last float32 image has the wrong variance, and the more so the larger it is.

Usage: python reproducer.py [pixels] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 262_144
# Values near 100 are rounded by up to 4e-6, which is all the error that the inputs explain.
TOLERANCE = 1e-4
GROUPS, CHANNELS = 2, 8


def normalised(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    pixels = (100 + np.random.RandomState(seed).randn(1, size // 2, 2, CHANNELS)).astype(np.float32)
    groups = pixels.transpose(0, 3, 1, 2).astype(np.float64).reshape(GROUPS, -1)
    exact = (groups - groups.mean(1, keepdims=True)) / np.sqrt(groups.var(1, keepdims=True) + 1e-5)
    image = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2)
    result = ops.nn.functional.group_norm(image, GROUPS).reshape(GROUPS, -1)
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

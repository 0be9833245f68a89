"""In float16, log_softmax and logsumexp are infinite when over 65,504 values lie near the largest.

Usage: python reproducer.py [classes] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 131_072
# Ten times the rounding of float16.
TOLERANCE = 0.005


def logits(size: int, device: str, seed: int) -> Any:
    """Nearly equal, like those of a model that has not been trained."""
    values = (0.1 * np.random.RandomState(seed).randn(2, size)).astype(np.float32)
    return torch.from_numpy(values).to(device, torch.float16)


def array(tensor: Any) -> Any:
    return tensor.cpu().double().numpy()


def measured(got: Any, exact: Any) -> dict[str, Any]:
    error = float(np.linalg.norm(array(got) - exact) / np.linalg.norm(exact))
    return {"error": error, "tolerance": TOLERANCE, "dtype": "float16"}


def log_softmax(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    values = logits(size, device, seed)
    exact = array(values) - np.log(np.exp(array(values)).sum(1, keepdims=True))
    return measured(ops.log_softmax(values, 1), exact)


def logsumexp(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    values = logits(size, device, seed)
    return measured(ops.logsumexp(values, 1), np.log(np.exp(array(values)).sum(1)))


CHECKS: dict[str, Any] = {"log_softmax": log_softmax, "logsumexp": logsumexp}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(f"{name}: off by {result['error']:.2g} of its size")
    sys.exit(not all(result["error"] <= result["tolerance"] for result in results.values()))

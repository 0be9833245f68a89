"""In half precision, index_add and an accumulating index_put stop adding to a common index.

Usage: python reproducer.py [repeats] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 65_536
# Ten times the rounding of bfloat16.
TOLERANCE = 0.04


def uniform(shape: tuple[int, ...], dtype: str, device: str, seed: int) -> Any:
    """From 0.5 to 1.5."""
    values = (0.5 + np.random.RandomState(seed).rand(*shape)).astype(np.float32)
    return torch.from_numpy(values).to(device, getattr(torch, dtype))


def array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def measured(got: Any, exact: Any, dtype: str) -> dict[str, Any]:
    error = float(np.linalg.norm(array(got) - exact) / np.linalg.norm(exact))
    return {"error": error, "tolerance": TOLERANCE, "dtype": dtype}


def index_add(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    terms, index = uniform((4 * size,), "bfloat16", device, seed), torch.arange(4 * size, device=device) % 4
    totals = ops.index_add(terms.new_zeros(4), 0, index, terms)
    return measured(totals, array(terms).reshape(size, 4).sum(0), "bfloat16")


def index_put(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    terms, index = uniform((4 * size,), "bfloat16", device, seed), torch.arange(4 * size, device=device) % 4
    totals = ops.index_put(terms.new_zeros(4), (index,), terms, True)
    return measured(totals, array(terms).reshape(size, 4).sum(0), "bfloat16")


CHECKS: dict[str, Any] = {"index_add": index_add, "index_put": index_put}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(f"{name}: off by {result['error']:.2g} of its size")
    sys.exit(not all(result["error"] <= result["tolerance"] for result in results.values()))

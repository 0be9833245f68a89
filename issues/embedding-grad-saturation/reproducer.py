"""In half precision, the gradient of an embedding's row stops growing when its index is common.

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


def uniform(shape: tuple[int, ...], dtype: str, device: str, seed: int, scale: float = 1) -> Any:
    values = (scale * np.random.RandomState(seed).uniform(0.5, 1.5, shape)).astype(np.float32)
    return torch.from_numpy(values).to(device, getattr(torch, dtype))


def array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def measured(got: Any, exact: Any, dtype: str) -> dict[str, Any]:
    error = float(np.linalg.norm(array(got) - exact) / np.linalg.norm(exact))
    return {"error": error, "tolerance": TOLERANCE, "dtype": dtype}


def error_in(dtype: str, ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    table = uniform((2, 8), dtype, device, seed).requires_grad_()
    # Small enough for the true gradient to fit in float16.
    upstream = uniform((size, 8), dtype, device, seed, scale=1 / 64)
    ops.nn.functional.embedding(torch.zeros(size, dtype=torch.long, device=device), table).backward(upstream)
    return measured(table.grad[0], array(upstream).sum(0), dtype)


def bfloat16(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    return error_in("bfloat16", ops, size, device, seed)


def float16(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    return error_in("float16", ops, size, device, seed)


CHECKS: dict[str, Any] = {"bfloat16": bfloat16, "float16": float16}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(f"{name}: off by {result['error']:.2g} of its size")
    sys.exit(not all(result["error"] <= result["tolerance"] for result in results.values()))

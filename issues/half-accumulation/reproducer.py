"""layer_norm's gradient, 3-D pooling and nll_loss add in half precision, so long sums stop or overflow.

Usage: python reproducer.py [terms] [device]
"""

from __future__ import annotations

import re
import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 131_072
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


def layer_norm_gradient(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    rows, upstream = (uniform((size, 8), "bfloat16", device, seed + n) for n in range(2))
    weight, bias = (uniform((8,), "bfloat16", device, seed).requires_grad_() for _ in range(2))
    ops.nn.functional.layer_norm(rows, (8,), weight, bias).backward(upstream)
    return measured(bias.grad, array(upstream).sum(0), "bfloat16")


def adaptive_avg_pool3d(ops: Any, size: int, device: str, seed: int) -> dict[str, Any] | str:
    if re.match(r"1\.[2-9]\.", torch.__version__):
        return "this release lacks it in bfloat16, and aborts instead of saying so"
    # Two windows, since torch gives a single one to `mean`, which is accurate.
    volume = uniform((1, 4, 2, 1, size), "bfloat16", device, seed)
    pooled = ops.nn.functional.adaptive_avg_pool3d(volume, (2, 1, 1))
    return measured(pooled, array(volume).mean(4, keepdims=True), "bfloat16")


def nll_loss(ops: Any, size: int, device: str, seed: int) -> dict[str, Any]:
    logs, target = uniform((size, 2), "float16", device, seed, -0.25), torch.zeros(size, dtype=torch.long)
    return measured(ops.nn.functional.nll_loss(logs, target.to(device)), -array(logs)[:, 0].mean(), "float16")


CHECKS: dict[str, Any] = {
    "layer_norm_gradient": layer_norm_gradient,
    "adaptive_avg_pool3d": adaptive_avg_pool3d,
    "nll_loss": nll_loss,
}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    errors = {name: result["error"] for name, result in results.items() if not isinstance(result, str)}
    for name, result in results.items():
        print(f"{name}: off by {errors[name]:.2g} of its size" if name in errors else f"{name}: {result}")
    sys.exit(not all(error <= TOLERANCE for error in errors.values()))

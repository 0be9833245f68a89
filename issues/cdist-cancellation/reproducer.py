"""With more than 25 points, cdist loses the distances that are small beside the coordinates.

Usage: python reproducer.py [points] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 100
# Far above float32's rounding, which is 6e-8.
TOLERANCE = 1e-3


def distances(ops: Any, points: Any, device: str) -> Any:
    tensor = torch.from_numpy(points).to(device)
    return ops.cdist(tensor, tensor).cpu().numpy()


def count_wrong(
    ops: Any, size: int, device: str, seed: int, corner: int
) -> tuple[int, int, dict[str, float]] | str:
    """Of the distances between two points of a unit cube, count those more than 0.1% from NumPy's."""
    if size < 2:
        return "needs two points"
    points = (corner + np.random.RandomState(seed).rand(size, 3)).astype(np.float32)
    expected = np.sqrt(sum(np.subtract.outer(axis, axis) ** 2 for axis in points.T.astype(np.float64)))
    pairs = ~np.eye(size, dtype=bool)
    errors = np.abs(distances(ops, points, device) - expected)[pairs]
    right = int((errors <= TOLERANCE * expected[pairs]).sum())
    return len(errors) - right, len(errors), {f"largest_error_near_{corner}": float(f"{errors.max():.2g}")}


def near_10(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]] | str:
    return count_wrong(ops, size, device, seed, 10)


def near_1000(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]] | str:
    return count_wrong(ops, size, device, seed, 1000)


def to_itself(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]]:
    """Count the points, normal in 64 dimensions, whose distance to themselves is not zero."""
    diagonal = distances(
        ops, np.random.RandomState(seed).randn(size, 64).astype(np.float32), device
    ).diagonal()
    return int((diagonal != 0).sum()), size, {"largest_distance_to_itself": float(f"{diagonal.max():.2g}")}


CHECKS: dict[str, Any] = {"near_1000": near_1000, "near_10": near_10, "to_itself": to_itself}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

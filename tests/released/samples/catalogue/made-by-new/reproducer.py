"""Say in one line what goes wrong.

Usage: python reproducer.py [size] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 1_000


def matches_numpy(ops: Any, size: int, device: str, seed: int) -> tuple[int, int]:
    """Count the results that differ from an oracle. Replace the operator and the oracle with yours."""
    values = np.random.RandomState(seed).uniform(0, 100, size).astype(np.float32)
    # `ops` is torch, or torch with the fixes, so this one check judges both.
    results = ops.sqrt(torch.from_numpy(values).to(device)).cpu().numpy()
    return int((~np.isclose(results, np.sqrt(values))).sum()), size


CHECKS: dict[str, Any] = {"matches_numpy": matches_numpy}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

"""remainder is NaN when the quotient overflows, for the elements that the vectorised kernel handles.

Usage: python reproducer.py [elements] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 64


def huge_quotient(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, Any]]:
    """Count the remainders of about 1e38 by 1e-3 that are NaN, or any other number than NumPy's."""
    dividends = np.random.RandomState(seed).uniform(1e38, 2e38, size).astype(np.float32)
    divisors = np.full(size, 1e-3, np.float32)
    expected = np.remainder(dividends.astype(np.float64), divisors.astype(np.float64))

    operands = torch.from_numpy(dividends).to(device), torch.from_numpy(divisors).to(device)
    results = ops.remainder(*operands).cpu().numpy()
    # Infinity, at every length, is the older bug of remainder-precision. It is reported apart.
    infinite = np.isinf(results)
    figures: dict[str, Any] = {
        "fmod_nans": int(torch.isnan(ops.fmod(*operands)).sum()),
        "nans_in_one_element": int(torch.isnan(ops.remainder(*(each[:1] for each in operands)))),
    }
    if infinite.any():
        figures["other_fault"] = "the results are infinite, which is the bug of remainder-precision"
    return int(((results != expected) & ~infinite).sum()), size, figures


CHECKS: dict[str, Any] = {"huge_quotient": huge_quotient}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

"""Adding sparse tensors gives wrong values when one's values are not contiguous.

Usage: python reproducer.py [rows] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 1_000
COLUMNS = 3


def count_errors(ops: Any, values: torch.Tensor, seed: int) -> tuple[int, int, dict[str, int]]:
    """Add the values to ones stored at the same rows, and compare with the dense sum in NumPy."""
    rows = len(values)
    order = np.random.RandomState(seed).permutation(rows)
    indices = torch.from_numpy(order[None]).to(values.device)
    ones = torch.sparse_coo_tensor(indices, torch.ones(rows, COLUMNS, device=values.device), values.shape)
    total = ops.add(ones, torch.sparse_coo_tensor(indices, values, values.shape))

    # The sum may store a row twice. NumPy adds those up, so that no other sparse kernel is involved.
    stored_rows, stored = total._indices()[0].cpu().numpy(), total._values().cpu().numpy()
    dense = np.stack([np.bincount(stored_rows, column, rows) for column in stored.T], axis=1)
    errors = int((dense[order] != values.cpu().numpy() + 1).sum())
    return errors, rows * COLUMNS, {"stored_rows": len(stored_rows)}


def expanded(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, int]]:
    """The report's case. The bad kernel reads past the one stored number, so it can also crash."""
    # Unlike the report's 1, this number is not likely to lie in the memory that follows.
    return count_errors(ops, torch.tensor(1234.5, device=device).expand(size, COLUMNS), seed)


def transposed(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, int]]:
    """The bad kernel stays in bounds here, so it gives the same wrong answer on every run."""
    values = np.random.RandomState(seed).randint(2**20, size=(COLUMNS, size)).astype(np.float32)
    return count_errors(ops, torch.from_numpy(values).to(device).t(), seed)


CHECKS: dict[str, Any] = {"expanded": expanded, "transposed": transposed}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

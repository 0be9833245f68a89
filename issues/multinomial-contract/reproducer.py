"""What any multinomial must do: draw valid indices, never repeat one unasked, and refuse bad weights.

Usage: python reproducer.py [categories] [device]
"""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 4


def valid_draws(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, str]] | str:
    """Count the calls that give a wrong shape, an impossible index or a repeat, with and without out=."""
    if size < 2:
        return "needs two categories"
    random = np.random.RandomState(seed)
    one_hot = np.eye(size, dtype=np.float32)[random.randint(size, size=3)]
    wide = np.stack([random.permutation(np.geomspace(1e-5, 256, size, dtype=np.float32)) for _ in range(3)])
    cases = {  # weights, draws, replacement
        "one-hot": (one_hot, 1024, True),
        "permutation": (wide, size, False),
        "one zero": (random.uniform(0.1, 1, (3, size)) * (1 - one_hot), size - 1, False),
        "one draw": (np.vstack([one_hot[:1], wide[1:]]), 1, True),
        "1-D": (wide[0], 256, True),
        "one row": (wide[:1], 256, True),
        "strided 1-D": (one_hot.T.copy()[:, 0], 256, True),
        "strided 2-D": (one_hot.T.copy().T, 256, True),
    }
    torch.manual_seed(seed)
    failed = []
    for name, (weights, draws, replacement) in cases.items():
        tensor = torch.from_numpy(weights).to(device)
        out = torch.empty(0, dtype=torch.int64, device=device)
        ops.multinomial(tensor, draws, replacement, out=out)
        for drawn in (ops.multinomial(tensor, draws, replacement), out):
            if not is_valid(drawn.cpu().numpy(), weights, draws, replacement):
                failed.append(name)
    return len(failed), 2 * len(cases), {"failed": ", ".join(sorted(set(failed)))} if failed else {}


def is_valid(drawn: Any, weights: Any, draws: int, replacement: bool) -> bool:
    return (drawn.dtype, drawn.shape) == (np.int64, (*weights.shape[:-1], draws)) and all(
        set(indices) <= set(np.flatnonzero(row)) and (replacement or len(set(indices)) == draws)
        for indices, row in zip(np.atleast_2d(drawn), np.atleast_2d(weights))
    )


def tiny_weight(ops: Any, size: int, device: str, seed: int, rows: int = 100) -> tuple[int, int]:
    """Draw every category without replacement, one of them tiny, and count the rows with a repeat."""
    random = np.random.RandomState(seed)
    weights = random.uniform(0.01, 1, (rows, size)).astype(np.float32)
    weights[np.arange(rows), random.randint(size, size=rows)] = 1e-18
    torch.manual_seed(seed)
    drawn = ops.multinomial(torch.from_numpy(weights).to(device), size, False).tolist()
    return sum(sorted(row) != list(range(size)) for row in drawn), rows


def too_few_weights(ops: Any, size: int, device: str, seed: int, calls: int = 20) -> tuple[int, int] | str:
    """Ask for one more distinct index than there are positive weights, and count the calls that answer."""
    if device != "cpu":
        return "CUDA may refuse with a device-side assert, which ends the process's use of the GPU"
    if size < 2:
        return "needs two categories"
    random = np.random.RandomState(seed)
    torch.manual_seed(seed)
    answered = 0
    for _ in range(calls):
        positive = random.randint(1, size)
        weights = random.permutation(np.arange(size) < positive).astype(np.float32)
        with suppress(RuntimeError, ValueError):
            ops.multinomial(torch.from_numpy(weights), positive + 1, False)
            answered += 1
    return answered, calls


def bad_weights(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, str]] | str:
    """Count the invalid inputs that are accepted."""
    if device != "cpu":
        return "CUDA refuses them with a device-side assert, which ends the process's use of the GPU"
    cases = {str(value): torch.tensor([1.0] * (size - 1) + [value]) for value in (-0.5, np.inf, np.nan)}
    cases.update({"all zero": torch.zeros(size), "3-D": torch.ones(2, 2, size)})
    accepted = []
    for name, weights in cases.items():
        try:
            ops.multinomial(weights, 2, True)
        except (RuntimeError, ValueError):
            continue
        accepted.append(name)
    return len(accepted), len(cases), {"accepted": ", ".join(accepted)} if accepted else {}


CHECKS: dict[str, Any] = {
    "valid_draws": valid_draws,
    "tiny_weight": tiny_weight,
    "too_few_weights": too_few_weights,
    "bad_weights": bad_weights,
}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

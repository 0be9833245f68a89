"""multinomial with replacement draws the wrong index when there are many categories.

Usage: python reproducer.py [categories] [device]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

DEFAULT_SIZE = 1_000_000
DRAWS = 1_000


def probabilities(categories: int, seed: int, band: int = 5) -> Any:
    """The softmax of logits that are uniform over a band. The report's is 5 wide."""
    weights = np.exp(np.random.RandomState(seed).uniform(0, band, categories))
    return (weights / weights.sum()).astype(np.float32)


def draw(ops: Any, weights: Any, count: int, device: str, seed: int) -> Any:
    torch.manual_seed(seed)
    return ops.multinomial(torch.from_numpy(weights).to(device), count, True).cpu().numpy()


def exact(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]] | str:
    """Count the draws that differ from the float64 inverse CDF of the same uniforms."""
    if device != "cpu":
        return "only the CPU sampler's uniforms can be replayed"
    torch.manual_seed(seed)
    uniforms = torch.rand(DRAWS, dtype=torch.float64).numpy()
    # 64 equal weights add up without rounding, so a miss here would be another sampler, not this bug.
    if (draw(ops, np.ones(64, np.float32), DRAWS, device, seed) != np.floor(uniforms * 64)).any():
        return "this sampler does not invert the uniforms of torch.rand"

    weights = probabilities(size, seed)
    edges = np.cumsum(weights, dtype=np.float64)
    moves = np.abs(draw(ops, weights, DRAWS, device, seed) - np.searchsorted(edges / edges[-1], uniforms))
    return int(np.count_nonzero(moves)), DRAWS, {"furthest_move": int(moves.max())}


def never_drawn(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, float]] | str:
    """Count the categories too small to move a float32 running sum, if not one of them is ever drawn."""
    weights = probabilities(size, seed, band=10)
    tiny = np.append(False, np.diff(np.cumsum(weights, dtype=np.float32)) == 0)
    if not tiny.any():
        return 0, size, {}
    share = float(weights[tiny].sum(dtype=np.float64))
    draws = max(100_000, int(30 / share))
    if draws > 10_000_000:
        return "the smallest categories are too rare to tell whether they can be drawn"
    due, seen = round(share * draws), int(tiny[draw(ops, weights, draws, device, seed)].sum())
    return 0 if seen else int(tiny.sum()), size, {"their_draws_due": due, "their_draws_seen": seen}


def repeatable(ops: Any, size: int, device: str, seed: int) -> tuple[int, int]:
    """Count the draws that change when the call is repeated with one seed: the reported symptom."""
    weights = probabilities(size, seed)
    # CUDA's order of addition differs only now and then, so it gets the report's 1,000 calls.
    calls = np.stack([draw(ops, weights, DRAWS, device, seed) for _ in range(5 if device == "cpu" else 1000)])
    return int((calls != calls[0]).any(axis=0).sum()), DRAWS


CHECKS: dict[str, Any] = {"exact": exact, "never_drawn": never_drawn, "repeatable": repeatable}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        print(name, result if isinstance(result, str) else "{} wrong of {}".format(*result), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))

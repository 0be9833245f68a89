"""Repeats one seeded multinomial call on a GPU, in stock torch and with the fix, and counts what changes.

    .venv/bin/python scripts/cuda_repeatability.py [--trials N]

The weights are those of pytorch/pytorch#152854. The exit status is 1 if the fix's draws vary, or differ from
the CPU's for the same uniforms, and 3 without a GPU.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import fixes
from fixes._multinomial import portable

SEED, DRAWS = 42, 1000
SIZES = (10**4, 10**5, 10**6, 10**7)


def repeat(sample: Callable[[Tensor, int, bool], Tensor], weights: Tensor, trials: int) -> Tensor:
    """A row of draws for each trial, all from one seed."""
    rows = []
    for _ in range(trials):
        torch.manual_seed(SEED)
        rows.append(sample(weights, DRAWS, True))
    return torch.stack(rows).cpu()


def unstable(trials: Tensor) -> int:
    return int((trials != trials[0]).any(0).sum())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    device = torch.device(options.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        print(
            "This torch sees no CUDA device; run it with a CUDA build on a machine with one.", file=sys.stderr
        )
        return 3

    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"torch {torch.__version__}, {name}, {options.trials} trials of {DRAWS} draws\n")
    print("| categories | draws that vary in stock | with the fix | fixed draws unlike the CPU's |")
    print("|--:|--:|--:|--:|")
    faults = 0
    for size in SIZES:
        torch.manual_seed(SEED)
        weights = (5 * torch.rand(size, device=device)).softmax(0)
        stock, fixed = (repeat(ops.multinomial, weights, options.trials) for ops in (torch, fixes))
        torch.manual_seed(SEED)
        uniforms = torch.rand(1, DRAWS, dtype=torch.float64, device=device)
        unlike = int((portable.invert(weights[None].cpu(), uniforms.cpu()) != fixed[0]).sum())
        faults += unstable(fixed) + unlike
        print(f"| {size:,} | {unstable(stock)} | {unstable(fixed)} | {unlike} |", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())

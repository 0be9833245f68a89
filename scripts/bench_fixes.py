"""Times the fixes against stock torch: whole Python calls, with equal threads, on the CPU and any GPU.

    .venv/bin/python scripts/bench_fixes.py [--threads N] [--seconds S] [--only TEXT] [--device DEVICE]

Stock, the fix and a plain sum of the input take turns, and each keeps its best time. The exit status is 1 if
a CPU target is missed.
"""

from __future__ import annotations

import argparse
import math
import platform
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import fixes

Call = Callable[[], object]


@dataclass(frozen=True)
class Calls:
    stock: Call
    fixed: Call
    read: Call


@dataclass(frozen=True)
class Work:
    name: str
    prepare: Callable[[], Calls]
    target: float | None = None


def sampling(shape: tuple[int, ...], draws: int, replacement: bool) -> Calls:
    weights = (5 * torch.rand(shape)).softmax(-1)
    arguments = (weights, draws, replacement)
    return Calls(lambda: torch.multinomial(*arguments), lambda: fixes.multinomial(*arguments), weights.sum)


def modulo(size: int, largest: float, divisor: float | None, dtype: torch.dtype = torch.float32) -> Calls:
    values = largest * torch.rand(size, dtype=dtype)
    other = 1 + torch.rand_like(values) if divisor is None else divisor
    return Calls(lambda: torch.remainder(values, other), lambda: fixes.remainder(values, other), values.sum)


def sparse_sum(entries: int, layout: str, coalesced: bool) -> Calls:
    def operand() -> Tensor:
        rows = torch.randperm(2 * entries)[:entries]
        values = torch.randn(32, entries).t() if layout == "transposed" else torch.randn(entries, 64)[:, ::2]
        indices = (rows.sort().values if coalesced else rows)[None]
        size = (2 * entries, 32)
        return torch.sparse_coo_tensor(indices, values, size, is_coalesced=coalesced, check_invariants=True)

    a, b = operand(), operand()
    return Calls(
        lambda: (a + b).coalesce(),
        lambda: fixes.sparse_add(a, b),
        lambda: (a._values().sum(), b._values().sum()),
    )


def alike(name: str, shapes: tuple[tuple[int, ...], ...], *arguments: object) -> Calls:
    """An operator that has one name in torch and among the fixes."""
    inputs = [torch.rand(shape) for shape in shapes]
    stock, fixed = (partial(getattr(owner, name), *inputs, *arguments) for owner in (torch, fixes))
    return Calls(stock, fixed, inputs[0].sum)


def works() -> Iterator[Work]:
    yield Work("multinomial, 1e6 categories, 1,000 draws", partial(sampling, (10**6,), 1000, True), 3)
    yield Work("multinomial, 1e7 categories, 1,000 draws", partial(sampling, (10**7,), 1000, True), 8)
    yield Work("multinomial, 32 x 128,000, one draw each", partial(sampling, (32, 128_000), 1, False), 40)
    yield Work("remainder by pi, 1e6 values up to 1e9", partial(modulo, 10**6, 1e9, math.pi), 6)
    for layout in ("transposed", "sliced"):
        for order, coalesced in (("coalesced", True), ("unsorted", False)):
            yield Work(
                f"sparse add, 1e5 x 32, {layout}, {order}", partial(sparse_sum, 10**5, layout, coalesced), 2
            )

    yield Work("histc, 1e8 values, 100 bins", partial(alike, "histc", ((10**8,),), 100), 0.5)
    for p in (2, 3):
        yield Work(f"norm of order {p}, 1e8 values", partial(alike, "norm", ((10**8,),), p), 0.5)
    for size in (3, 64, 768):
        yield Work(
            f"cdist, 4,000 x 4,000 points of {size}", partial(alike, "cdist", ((4000, size),) * 2), 0.5
        )

    yield Work("multinomial, 1e6 categories, 1e6 draws", partial(sampling, (10**6,), 10**6, True))
    yield Work("multinomial, 1e5 x 10, one draw each", partial(sampling, (10**5, 10), 1, False))
    yield Work("multinomial, 32 x 128,000, 8 distinct each", partial(sampling, (32, 128_000), 8, False))
    yield Work("multinomial, 1e6 categories, all distinct", partial(sampling, (10**6,), 10**6, False))
    yield Work("multinomial, 10,000 categories, 100 draws", partial(sampling, (10**4,), 100, True), 1)
    yield Work("multinomial, 100 categories, 10 draws", partial(sampling, (100,), 10, True), 0.5)
    yield Work("multinomial, 100 categories, 10 distinct", partial(sampling, (100,), 10, False), 0.5)
    yield Work("remainder by a tensor, 1e6 values up to 1e9", partial(modulo, 10**6, 1e9, None))
    yield Work("remainder by pi, 1e6 values up to 10", partial(modulo, 10**6, 10, math.pi))
    yield Work("remainder by pi, 1e6 values up to 1e38", partial(modulo, 10**6, 1e38, math.pi))
    yield Work("remainder by pi, 1e6 float64 up to 1e9", partial(modulo, 10**6, 1e9, math.pi, torch.float64))
    yield Work("remainder by pi, 10,000 values up to 1e9", partial(modulo, 10**4, 1e9, math.pi), 1)
    yield Work("remainder by pi, 100 values up to 1e9", partial(modulo, 100, 1e9, math.pi), 0.5)
    yield Work(
        "sparse add, 1,000 x 32, transposed, coalesced", partial(sparse_sum, 1000, "transposed", True), 1
    )
    yield Work("sparse add, 313 x 32, transposed, coalesced", partial(sparse_sum, 313, "transposed", True), 1)
    yield Work("sparse add, 10 x 32, transposed, coalesced", partial(sparse_sum, 10, "transposed", True), 0.5)


def timed(call: Call, device: str) -> float:
    start = time.perf_counter()
    call()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def best_times(calls: list[Call], device: str, seconds: float) -> list[float]:
    best = [timed(call, device) for call in calls]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        best = [
            min(so_far, *(timed(call, device) for _ in range(3)))
            for so_far, call in zip(best, calls, strict=True)
        ]
    return best


def patch_overhead(seconds: float) -> float:
    """The seconds that patched() adds to one dense sum."""
    one = torch.ones(1)

    def sums() -> None:
        for _ in range(1000):
            one + one

    stock, patched = best_times([sums, fixes.patched()(sums)], "cpu", seconds)
    return (patched - stock) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=1.5, help="time spent on each row")
    parser.add_argument("--only", default="", help="only the rows that hold this text")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="only this device")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    devices = [options.device] if options.device else devices

    gpu = torch.cuda.get_device_name() if "cuda" in devices else "no GPU"
    print(f"torch {torch.__version__}, {platform.machine()}, {options.threads} threads, {gpu}\n")
    print("| work, float32 unless named | device | stock ms | fix ms | reading ms | speed-up | target |")
    print("|---|---|--:|--:|--:|--:|---|")
    missed = False
    for device in devices:
        for work in (work for work in works() if options.only in work.name):
            torch.manual_seed(0)
            with torch.device(device):
                calls = work.prepare()
            stock, fixed, read = best_times([calls.stock, calls.fixed, calls.read], device, options.seconds)
            verdict = ""
            if work.target and device == "cpu":
                met = stock / fixed >= work.target
                missed |= not met
                verdict = f"{work.target}x, {'met' if met else 'MISSED'}"
            times = " | ".join(f"{1000 * seconds:.4f}" for seconds in (stock, fixed, read))
            print(f"| {work.name} | {device} | {times} | {stock / fixed:.2f}x | {verdict} |", flush=True)
    print(f"\npatched() adds {1e6 * patch_overhead(options.seconds):.2f} microseconds to a dense sum.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Compares the fixes of norms and half-precision sums with stock torch, in time and in peak memory.

    .venv/bin/python scripts/bench_sums.py [--threads N] [--seconds S] [--only TEXT] [--device DEVICE]

The figures are multiples of stock's. The memory is the peak of torch's tensors, the inputs among them.
The exit status is 1 if a fix takes over twice stock's time or memory on the CPU.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from bench_fixes import best_times
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import fixes

MOST = 2
Work = tuple[str, Callable[..., Tensor], Callable[[], list[Tensor]]]


def values(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    return torch.rand(shape, dtype=dtype).contiguous(memory_format=layout).requires_grad_()


def normed(*shape: int, dtype: torch.dtype = torch.float32) -> list[Tensor]:
    return [values(*shape, dtype=dtype), values(shape[1], dtype=dtype), values(shape[1], dtype=dtype)]


def picks(count: int, among: int) -> Tensor:
    """As with words, a few are very common."""
    return (among ** torch.rand(count)).long() - 1


def works() -> Iterator[Work]:
    def batch_norm(x: Tensor, *scales: Any) -> Tensor:
        return F.batch_norm(x, None, None, scales[0], scales[1], True)

    def index_add(total: Tensor, index: Tensor, terms: Tensor) -> Tensor:
        return total.index_add(0, index, terms)

    half = torch.float16
    yield "batch_norm, 2^23 x 2, float32", batch_norm, lambda: normed(2**23, 2)
    yield "batch_norm, 64 x 64 x 64 x 64, channels-last, float32", batch_norm, lambda: normed(64, 64, 64, 64)
    yield (
        "group_norm, 8 x 128 x 128 x 128, channels-last, float32",
        lambda x, *scales: F.group_norm(x, 32, *scales),
        lambda: normed(8, 128, 128, 128),
    )
    yield (
        "layer_norm, 2^15 x 768, bfloat16",
        lambda x, *scales: F.layer_norm(x, (768,), *scales),
        lambda: normed(2**15, 768, dtype=torch.bfloat16),
    )
    yield (
        "embedding, 2^15 of 50,000 x 768, bfloat16",
        F.embedding,
        lambda: [picks(2**15, 50_000), values(50_000, 768)],
    )
    yield (
        "adaptive_avg_pool3d, 8 x 8 x 64^3, bfloat16",
        torch.nn.AdaptiveAvgPool3d(2),
        lambda: [values(8, 8, 64, 64, 64)],
    )
    yield (
        "nll_loss, 2^20 x 16, float16",
        F.nll_loss,
        lambda: [values(2**20, 16, dtype=half), picks(2**20, 16)],
    )
    yield (
        "cross_entropy, 2^20 x 16, float16",
        F.cross_entropy,
        lambda: [values(2**20, 16, dtype=half), picks(2**20, 16)],
    )
    yield (
        "index_add, 2^24 into 1,000, bfloat16",
        index_add,
        lambda: [values(1000), picks(2**24, 1000), values(2**24)],
    )
    yield (
        "index_add, 2^18 x 64 into 10,000, bfloat16",
        index_add,
        lambda: [values(10_000, 64), picks(2**18, 10_000), values(2**18, 64)],
    )
    yield (
        "index_put, 2^18 x 64 into 10,000, bfloat16",
        lambda total, index, terms: total.index_put((index,), terms, True),
        lambda: [values(10_000, 64), picks(2**18, 10_000), values(2**18, 64)],
    )
    yield "log_softmax, 256 x 2^17, float16", torch.nn.LogSoftmax(1), lambda: [values(256, 2**17, dtype=half)]
    yield "logsumexp, 256 x 2^17, float16", lambda x: x.logsumexp(1), lambda: [values(256, 2**17, dtype=half)]


def ratios(call: Callable[[], object], given: list[Tensor], device: str, seconds: float) -> list[float]:
    """The fix's time and its peak memory, as multiples of stock's."""
    calls = [call, fixes.patched()(call)]
    before, after = best_times(calls, device, seconds)
    least, most = (sum(one.nbytes for one in given) + peak_bytes(one) for one in calls)
    return [after / before, most / least]


def compared(
    operator: Callable[..., Tensor], inputs: list[Tensor], device: str, seconds: float
) -> list[float]:
    """For the forward pass alone, and then with the backward pass."""
    upstream, leaves = torch.rand_like(operator(*inputs)), [one for one in inputs if one.requires_grad]

    def both() -> object:
        return torch.autograd.grad(operator(*inputs), leaves, upstream)

    forward = torch.no_grad()(lambda: operator(*inputs))
    return ratios(forward, inputs, device, seconds) + ratios(both, [*inputs, upstream], device, seconds)


def peak_bytes(call: Callable[[], object]) -> int:
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [one for one in profile.profiler.kineto_results.events() if one.name() == "[memory]"]
    return int(max(accumulate(one.nbytes() for one in sorted(events, key=lambda one: one.start_ns()))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=1.5, help="time spent on each row")
    parser.add_argument("--only", default="", help="only the rows that hold this text")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"torch {torch.__version__}, {options.threads} threads, {options.device}\n")
    print("| work | forward: time | memory | both passes: time | memory |\n|---|--:|--:|--:|--:|")
    missed = False
    for name, operator, make in (work for work in works() if options.only in work[0]):
        with torch.device(options.device):
            inputs = make()
        found = compared(operator, inputs, options.device, options.seconds)
        missed |= options.device == "cpu" and max(found) > MOST
        print(f"| {name} | {' | '.join(f'{one:.2f}' for one in found)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Operators that accumulate, normalise or index, at large sizes, as a target for `repro audit`.

repro audit -- python scripts/accuracy/operators.py [NAME...]
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
LONG, ROWS = 2**24, 2**20
LENGTHS = torch.tensor([4096]), torch.tensor([64])


class Inputs:
    """Uniform random tensors, which all ask for their gradient."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *shape: int, around: float = 0, scale: float = 1) -> torch.Tensor:
        return (around + scale * torch.rand(shape)).to(self.dtype).requires_grad_()

    def small(self, *shape: int) -> torch.Tensor:
        """Their sum fits in float16."""
        return self(*shape, scale=1 / 512)

    def last(self, *shape: int, around: float = 0, scale: float = 1) -> torch.Tensor:
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        values = self(*shape, around=around, scale=scale).detach()
        return values.contiguous(memory_format=layout).requires_grad_()

    def zeros(self, *shape: int) -> torch.Tensor:
        return torch.zeros(shape, dtype=self.dtype)


def picks(count: int, among: int = 4) -> torch.Tensor:
    return torch.randint(among, (count,))


CASES: dict[str, Callable[[Inputs], Any]] = {
    # Reductions
    "sum": lambda x: torch.sum(x.small(LONG)),
    "sum of columns": lambda x: torch.sum(x.small(ROWS, 4), 0),
    "nansum": lambda x: torch.nansum(x.small(ROWS)),
    "mean": lambda x: torch.mean(x(LONG)),
    "prod": lambda x: torch.prod(x(2**14, around=0.99, scale=0.02)),
    "var": lambda x: torch.var(x(ROWS, 4, around=10), 0),
    "logsumexp": lambda x: torch.logsumexp(x(ROWS), 0),
    "trace": lambda x: torch.trace(x(2048, 2048)),
    "dot": lambda x: torch.dot(x.small(LONG // 4), x(LONG // 4)),
    "mv": lambda x: torch.mv(x.small(4, ROWS), x(ROWS)),
    "linear": lambda x: F.linear(x.small(ROWS // 4, 4), x(4, 4), x(4)),
    "conv2d": lambda x: F.conv2d(x.small(4, 2, 256, 256), x(2, 2, 3, 3), x(2)),
    "conv2d, channels-last": lambda x: F.conv2d(x.last(4, 2, 256, 256, scale=0.002), x(2, 2, 3, 3), x(2)),
    "prelu": lambda x: F.prelu(x(ROWS, 2, around=-1), x(2)),
    # Norms
    "vector_norm": lambda x: torch.linalg.vector_norm(x(LONG)),
    "vector_norm of order 1": lambda x: torch.linalg.vector_norm(x.small(LONG), 1),
    "normalize": lambda x: F.normalize(x(ROWS, 4), dim=0),
    "cosine_similarity": lambda x: F.cosine_similarity(x(ROWS), x(ROWS), 0),
    "cdist": lambda x: torch.cdist(x(256, 3, around=100), x(256, 3, around=100)),
    "batch_norm of rows": lambda x: F.batch_norm(x(ROWS, 2, around=10), None, None, x(2), x(2), True),
    "batch_norm": lambda x: F.batch_norm(x(16, 2, 256, 256, around=10), None, None, x(2), x(2), True),
    "batch_norm, channels-last": lambda x: F.batch_norm(
        x.last(16, 2, 256, 256), None, None, x(2), x(2), True
    ),
    "instance_norm": lambda x: F.instance_norm(x(1, 2, 1024, 1024, around=10)),
    "group_norm": lambda x: F.group_norm(x(2, 4, 512, 512, around=10), 2, x(4), x(4)),
    "group_norm, channels-last": lambda x: F.group_norm(x.last(2, 4, 512, 512, around=10), 2, x(4), x(4)),
    "layer_norm": lambda x: F.layer_norm(x(2**16, 16), (16,), x(16), x(16)),
    "layer_norm of long rows": lambda x: F.layer_norm(x(2, ROWS, around=10), (ROWS,)),
    "rms_norm": lambda x: F.rms_norm(x(2**16, 16), (16,), x(16), 1e-6),
    "softmax": lambda x: F.softmax(x(4, 2**18, scale=8), 1),
    "softmax of columns": lambda x: F.softmax(x(2**18, 4, scale=8), 0),
    "log_softmax": lambda x: F.log_softmax(x(4, 2**18), 1),
    "log_softmax of columns": lambda x: F.log_softmax(x(2**18, 4), 0),
    # Losses
    "nll_loss": lambda x: F.nll_loss(x(2**17, 4, around=-1), picks(2**17)),
    "cross_entropy": lambda x: F.cross_entropy(x(2**17, 4), picks(2**17)),
    "cross_entropy of images": lambda x: F.cross_entropy(x(2, 4, 256, 256), picks(2**17).view(2, 256, 256)),
    "mse_loss": lambda x: F.mse_loss(x(ROWS), x.zeros(ROWS)),
    "huber_loss": lambda x: F.huber_loss(x(ROWS), x.zeros(ROWS)),
    "binary_cross_entropy": lambda x: F.binary_cross_entropy(x(ROWS, scale=0.9), x.zeros(ROWS)),
    "kl_div": lambda x: F.kl_div(x(ROWS, 4, around=-3), x(ROWS, 4).detach(), reduction="batchmean"),
    "multi_margin_loss": lambda x: F.multi_margin_loss(x(ROWS, 4), picks(ROWS)),
    "ctc_loss": lambda x: F.ctc_loss(x(4096, 1, 8, around=-2.6), 1 + picks(64)[None], *LENGTHS),
    # Pooling
    "avg_pool2d": lambda x: F.avg_pool2d(x(1, 2, 1024, 1024), 512),
    "avg_pool2d, channels-last": lambda x: F.avg_pool2d(x.last(1, 2, 1024, 1024), 512),
    "avg_pool3d": lambda x: F.avg_pool3d(x(1, 2, 128, 64, 64), 64),
    "adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x(1, 2, 1024, 1024), 2),
    "adaptive_avg_pool2d, channels-last": lambda x: F.adaptive_avg_pool2d(x.last(1, 2, 1024, 1024), 2),
    "adaptive_avg_pool3d": lambda x: F.adaptive_avg_pool3d(x(1, 2, 64, 64, 64), 2),
    "max_pool2d": lambda x: F.max_pool2d(x(1, 2, 128, 128), 48, 1),
    # Attention
    "attention": lambda x: F.scaled_dot_product_attention(
        x(1, 1, 8, 8), x(1, 1, 2**16, 8), x(1, 1, 2**16, 8)
    ),
    "attention of many queries": lambda x: F.scaled_dot_product_attention(
        x(1, 1, 2**16, 8), x(1, 1, 16, 8), x(1, 1, 16, 8)
    ),
    # Indexing and scattering
    "embedding": lambda x: F.embedding(picks(2**16), x(4, 4)),
    "embedding_bag": lambda x: F.embedding_bag(picks(2**16)[None], x(4, 4), mode="mean"),
    "index_select": lambda x: torch.index_select(x(4, 4), 0, picks(2**16)),
    "gather": lambda x: torch.gather(x(4), 0, picks(2**16)),
    "indexing": lambda x: x(4)[picks(2**16)],
    "index_add": lambda x: torch.index_add(x.zeros(4), 0, picks(2**16), x(2**16)),
    "index_put": lambda x: torch.index_put(x.zeros(4), (picks(2**16),), x(2**16), True),
    "scatter_add": lambda x: torch.scatter_add(x.zeros(4), 0, picks(2**16), x(2**16)),
    "scatter_reduce": lambda x: torch.scatter_reduce(x.zeros(4), 0, picks(2**16), x(2**16), "mean"),
    # Scans
    "cumsum": lambda x: torch.cumsum(x.small(ROWS), 0),
    "cumprod": lambda x: torch.cumprod(x(2**14, around=0.99, scale=0.02), 0),
    "logcumsumexp": lambda x: torch.logcumsumexp(x(2**16), 0),
    # Interpolation
    "interpolate, linear": lambda x: F.interpolate(x(1, 1, ROWS + 1), 2 * ROWS + 5, mode="linear"),
    "interpolate, bilinear": lambda x: F.interpolate(x(1, 2, 4, 4), 1024, mode="bilinear"),
    "interpolate, nearest": lambda x: F.interpolate(x(1, 2, 4, 4), 1024),
    "interpolate, channels-last": lambda x: F.interpolate(x.last(1, 4, 4, 4), 512, mode="bilinear"),
    "grid_sample": lambda x: F.grid_sample(x(1, 1, 4, 4), x(1, 256, 256, 2).detach(), align_corners=True),
}


def forward(name: str, dtype: torch.dtype) -> Any:
    torch.manual_seed(0)
    return CASES[name](Inputs(dtype))


def upstream_for(result: torch.Tensor) -> torch.Tensor:
    """Small enough for the sum of a gradient to fit in float16."""
    return ((1 + torch.rand(result.shape)) / (64 if result.dim() else 1)).to(result.dtype)


def main(names: list[str]) -> None:
    for name in names or CASES:
        for dtype in DTYPES:
            with suppress(NotImplementedError):  # The audit lists it as not checked.
                result = forward(name, dtype)
                result.backward(upstream_for(result))


if __name__ == "__main__":
    main(sys.argv[1:])

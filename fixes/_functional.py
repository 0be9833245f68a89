"""Public functions such as `batch_norm` and `index_add`, with torch's signatures and the fixes inside."""

from __future__ import annotations

from functools import update_wrapper
from inspect import unwrap
from types import FunctionType
from typing import Any, Callable

import torch
from torch import Tensor

from ._patch import WithFixes

_TORCH = WithFixes(torch)


def _of_functional(name: str) -> Callable[..., Tensor]:
    """Returns a copy of `torch.nn.functional.<name>` that calls the fixes in place of torch's operators.

    The copy runs the same Python code, argument checks included, but its global `torch` is a `WithFixes`.
    """
    stock = unwrap(getattr(torch.nn.functional, name))
    fixed = FunctionType(stock.__code__, {**stock.__globals__, "torch": _TORCH}, name, stock.__defaults__)
    fixed.__kwdefaults__ = stock.__kwdefaults__
    return update_wrapper(fixed, stock, ("__doc__", "__annotations__"))


def _of_torch(name: str) -> Callable[..., Tensor]:
    def fixed(*args: Any, **kwargs: Any) -> Any:
        return getattr(_TORCH, name)(*args, **kwargs)

    fixed.__name__, fixed.__doc__ = name, f"`torch.{name}`, with accurate sums in half precision."
    return fixed


adaptive_avg_pool3d = _of_functional("adaptive_avg_pool3d")
batch_norm = _of_functional("batch_norm")
cross_entropy = _of_functional("cross_entropy")
embedding = _of_functional("embedding")
group_norm = _of_functional("group_norm")
layer_norm = _of_functional("layer_norm")
nll_loss = _of_functional("nll_loss")

index_add = _of_torch("index_add")
index_put = _of_torch("index_put")
log_softmax = _of_torch("log_softmax")
logsumexp = _of_torch("logsumexp")

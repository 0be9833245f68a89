"""Measures findings again, against NumPy in float64 instead of torch's own.

    python confirm.py '[["embedding", "bfloat16", "backward"], ...]'

It prints each one's relative error, or null where references.py lacks the operator.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import references
import torch
from operators import forward, upstream_for
from torch.overrides import TorchFunctionMode

_STEP = 1e-5


class LastCall(TorchFunctionMode):
    """A case makes its inputs first, so its last call is the operator."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        self.function, self.arguments, self.keywords = function, arguments, keywords or {}
        return function(*arguments, **self.keywords)

    def leaves(self) -> list[torch.Tensor]:
        everything = (*self.arguments, *self.keywords.values())
        return [one for one in everything if getattr(one, "requires_grad", False)]

    def in_numpy(self, moved: torch.Tensor | None = None, by: Any = 0) -> Any:
        def plain(value: Any) -> Any:
            return _array(value) + (by if value is moved else 0) if torch.is_tensor(value) else value

        reference = getattr(references, self.function.__name__.strip("_"))
        keywords = {name: plain(value) for name, value in self.keywords.items()}
        return reference(*map(plain, self.arguments), **keywords)


def error_of(case: str, dtype: str, pass_: str) -> float | None:
    with LastCall() as call:
        result = forward(case, getattr(torch, dtype))
    if not hasattr(references, call.function.__name__.strip("_")):
        return None
    if pass_ == "forward":
        exact = call.in_numpy()
        return _relative(_array(result) - exact, exact)
    upstream = upstream_for(result)
    gradients = torch.autograd.grad(result, call.leaves(), upstream)
    wide = _gradients_in_float64(call, upstream)
    return max(
        _gradient_error(lambda by, leaf=leaf: np.sum(call.in_numpy(leaf, by) * _array(upstream)), *pair)  # type: ignore[misc]
        for leaf, *pair in zip(call.leaves(), map(_array, gradients), map(_array, wide), strict=True)
    )


def _gradients_in_float64(call: LastCall, upstream: torch.Tensor) -> tuple[torch.Tensor, ...]:
    def wide(value: Any) -> Any:
        return value.double() if torch.is_tensor(value) and value.is_floating_point() else value

    arguments = [wide(one) for one in call.arguments]
    keywords = {name: wide(value) for name, value in call.keywords.items()}
    leaves = [one for one in (*arguments, *keywords.values()) if getattr(one, "requires_grad", False)]
    return torch.autograd.grad(call.function(*arguments, **keywords), leaves, upstream.double())


def _gradient_error(loss: Callable[[Any], float], got: Any, guess: Any) -> float:
    """A lower bound, from NumPy's slope in the direction in which torch's float64 says that it errs."""
    if not np.isfinite(got).all():
        return 1.0
    if not (length := np.abs(got - guess).max()):
        return 0.0
    direction = (got - guess) / length
    slope = (loss(_STEP * direction) - loss(-_STEP * direction)) / (2 * _STEP)
    return _relative((np.sum(got * direction) - slope) / np.linalg.norm(direction), guess)


def _relative(error: Any, exact: Any) -> float:
    """A NaN or an infinity counts as a total loss."""
    return float(np.linalg.norm(error) / np.linalg.norm(exact)) if np.isfinite(error).all() else 1.0


def _array(tensor: torch.Tensor) -> Any:
    return (tensor.detach().double() if tensor.is_floating_point() else tensor).numpy()


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps([error_of(*finding) for finding in json.loads(sys.argv[1])]))

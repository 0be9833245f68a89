"""Computes an operator in a wider dtype. It needs only torch, since `repro new` copies it into a fix.py."""

from __future__ import annotations

from typing import Any, Callable

import torch

_NARROW = [getattr(torch, name) for name in ("float32", "float16", "bfloat16") if hasattr(torch, name)]


def in_wider_dtype(operator: Callable[..., Any], wide: torch.dtype, args: Any, kwargs: Any) -> Any:
    """Calls `operator(*args, **kwargs)` with its float32 and half-precision tensors cast to `wide`.

    The results are cast back to the dtype of the first such tensor. In-place changes are copied to the
    original input if the operator returns that input, or if it is a vector such as a running mean.
    """
    copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def widened(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype not in _NARROW or value.dtype == wide:
            return value
        return copies.setdefault(id(value), (value, value.to(wide)))[1]

    result = operator(*_mapped(widened, args), **_mapped(widened, kwargs))
    if not copies:
        return result
    results: list[Any] = []
    _mapped(results.append, result)
    written = {}
    for original, copy in copies.values():
        # Running statistics are written without being returned.
        may_be_statistics = copy.dim() == 1 and not copy.requires_grad and not copy.is_sparse
        if any(copy is one for one in results) or (may_be_statistics and (copy != original.to(wide)).any()):
            written[id(copy)] = original.copy_(copy)
    narrow = next(iter(copies.values()))[0].dtype

    def narrowed(value: Any) -> Any:
        is_wide = isinstance(value, torch.Tensor) and value.dtype == wide and "dtype" not in kwargs
        return written[id(value)] if id(value) in written else value.to(narrow) if is_wide else value

    return _mapped(narrowed, result)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(change, item) for key, item in value.items()}
    if isinstance(value, (tuple, list)) and any(
        isinstance(item, (torch.Tensor, tuple, list)) for item in value
    ):
        return type(value)([_mapped(change, item) for item in value])
    return change(value)

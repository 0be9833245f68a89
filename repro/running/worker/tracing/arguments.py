"""Writes an operator call as Python source, such as `torch.add(t0, t1)`, and saves its tensors."""

from __future__ import annotations

import hashlib
import sys
from typing import Any

from .raw import Log, bytes_of, dtype_of

MOST_ITEMS = 2000
_LITERALS = (int, float, bool, str, complex, type(None))


class UnrecordableError(Exception):
    """A call cannot be recorded or checked. The message tells the user why."""


class Arguments:
    """Writes one call as Python source, and collects the `tensors` that `t0`, `t1`... stand for in it."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._items = torch, 0
        self.tensors: list[Any] = []

    def call(self, operator: str, arguments: Any, keywords: Any) -> str:
        words = [self._source(value) for value in arguments]
        # `generator=` is dropped. When the call is rerun, the default generator is seeded instead.
        words += [f"{name}={self._source(value)}" for name, value in keywords.items() if name != "generator"]
        if operator.startswith("torch.Tensor."):
            operator = words.pop(0) + operator[len("torch.Tensor") :]
        return f"{operator}({', '.join(words)})"

    def _source(self, value: Any) -> str:
        torch, numpy = self._torch, sys.modules.get("numpy")
        if type(value) in _LITERALS:
            return repr(value)
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, (tuple, list, range)):
            self._items += len(value)
            if self._items > MOST_ITEMS:
                raise UnrecordableError(f"it takes a list of over {MOST_ITEMS:,} items")
            items = ", ".join(map(self._source, value))
            return f"({items}{',' * (len(value) == 1)})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, slice):
            return "slice" + self._source((value.start, value.stop, value.step))
        if value is Ellipsis:
            return "..."
        if isinstance(value, torch.device):
            return repr(str(value))
        if type(value).__name__ in ("dtype", "layout", "memory_format") and str(value).startswith("torch."):
            return str(value)
        if numpy and isinstance(value, numpy.generic):
            return self._source(value.item())
        if numpy and isinstance(value, numpy.ndarray):
            return self._tensor(torch.from_numpy(value.copy())) + ".numpy()"
        raise UnrecordableError(f"it takes a {type(value).__name__}")

    def _tensor(self, tensor: Any) -> str:
        torch = self._torch
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise UnrecordableError(f"it takes a {type(tensor).__name__}")
        if tensor.is_sparse:
            parts = self._source((tensor._indices(), tensor._values(), tuple(tensor.shape)))
            return f"torch.sparse_coo_tensor{parts}" + (".coalesce()" if tensor.is_coalesced() else "")
        if tensor.layout is not torch.strided:
            raise UnrecordableError(f"it takes a {tensor.layout} tensor")
        _refuse_unusual(tensor)
        for number, known in enumerate(self.tensors):
            if known is tensor:
                return f"t{number}"
        self.tensors.append(tensor)
        return f"t{len(self.tensors) - 1}"


class Buffers:
    """Saves the storage under tensors, so that they can be rebuilt with the same strides and aliasing."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._stored: dict[str, int] = {}

    def save(self, tensors: list[Any], room: int, *, grad: bool) -> dict[str, Any]:
        """Saves the tensors' data, and returns their layout for the log. At most `room` bytes are allowed."""
        groups: dict[object, list[Any]] = {}
        for tensor in tensors:
            groups.setdefault(_storage_of(tensor), []).append(tensor)
        spans = {key: span_of(group) for key, group in groups.items()}
        if sum(len(spans[key]) * group[0].element_size() for key, group in groups.items()) > room:
            raise UnrecordableError("its inputs do not fit in the recording")
        return {
            "buffers": [self._save(group[0], spans[key]) for key, group in groups.items()],
            "tensors": [
                {
                    "buffer": list(groups).index(_storage_of(tensor)),
                    "shape": list(tensor.shape),
                    "strides": list(tensor.stride()),
                    "offset": tensor.storage_offset() - spans[_storage_of(tensor)].start,
                    "grad": grad and tensor.requires_grad,
                }
                for tensor in tensors
            ],
        }

    def _save(self, tensor: Any, span: range) -> dict[str, Any]:
        data = bytes_of(tensor.detach().as_strided((len(span),), (1,), span.start)) if span else b""
        digest = hashlib.sha1(data).hexdigest()
        if digest not in self._stored:
            self._stored[digest] = self._log.store(data)
        place = {"start": self._stored[digest], "count": len(span), "digest": digest}
        return {"dtype": dtype_of(tensor), "device": str(tensor.device), **place}


def autocasts(torch: Any) -> dict[str, str]:
    """Returns the dtype for each device on which autocast is enabled."""
    if not hasattr(torch, "autocast"):
        return {}
    if hasattr(torch, "get_autocast_dtype"):
        on = {name: torch.get_autocast_dtype(name) for name in ("cpu", "cuda")}
        on = {name: dtype for name, dtype in on.items() if torch.is_autocast_enabled(name)}
    else:
        on = {"cpu": torch.get_autocast_cpu_dtype()} if torch.is_autocast_cpu_enabled() else {}
        on.update({"cuda": torch.get_autocast_gpu_dtype()} if torch.is_autocast_enabled() else {})
    return {name: str(dtype).partition(".")[2] for name, dtype in on.items()}


def _refuse_unusual(tensor: Any) -> None:
    for flag in ("is_quantized", "is_meta", "is_nested", "is_conj", "is_neg"):
        found = getattr(tensor, flag, False)
        if found() if callable(found) else found:
            raise UnrecordableError(f"it takes a tensor that {flag}")


def _storage_of(tensor: Any) -> object:
    if not tensor.numel():
        return id(tensor)
    return tensor.data_ptr() - tensor.storage_offset() * tensor.element_size(), tensor.dtype, tensor.device


def span_of(tensors: list[Any]) -> range:
    """Returns the range of storage offsets that the tensors cover. They must share one storage."""
    start = min(tensor.storage_offset() for tensor in tensors)
    last = max(
        tensor.storage_offset() + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
        for tensor in tensors
    )
    return range(start, last + 1 if tensors[0].numel() else start)

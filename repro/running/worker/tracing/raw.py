"""Tensors as plain bytes, which every release can write and read, with or without NumPy."""

from __future__ import annotations

import ctypes
import json
import os
from typing import Any


class Log:
    """Writes a log: JSON lines in one file, and tensors' bytes in another. Several processes may append."""

    def __init__(self, path: str) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._lines, self._data = (os.open(path + end, flags, 0o600) for end in (".jsonl", ".data"))

    @property
    def size(self) -> int:
        return os.fstat(self._data).st_size + os.fstat(self._lines).st_size

    def write(self, **fields: Any) -> None:
        os.write(self._lines, json.dumps(fields).encode() + b"\n")

    def store(self, data: bytes) -> int:
        """Appends `data` to the data file, and returns the offset at which it starts."""
        if os.write(self._data, data) < len(data):
            raise OSError("the disk is full")
        return os.lseek(self._data, 0, os.SEEK_CUR) - len(data)


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).partition(".")[2]


def bytes_of(tensor: Any) -> bytes:
    tensor = tensor.detach().cpu().contiguous()
    for resolve in ("resolve_conj", "resolve_neg"):
        tensor = getattr(tensor, resolve)() if hasattr(tensor, resolve) else tensor
    return ctypes.string_at(tensor.data_ptr(), tensor.numel() * tensor.element_size())


def fill(tensor: Any, path: str, start: int) -> Any:
    with open(path, "rb") as file:
        file.seek(start)
        data = file.read(tensor.numel() * tensor.element_size())
    ctypes.memmove(tensor.data_ptr(), data, len(data))
    return tensor

"""Copies the files that a run wrote and that match `--compare`, so that the tool can compare them.

A file from `torch.save` is a pickle, so it is loaded here, in the run's process, and passed on as NumPy
arrays.
"""

from __future__ import annotations

import glob
import importlib
import inspect
import os
import shutil
import zipfile
from contextlib import suppress
from typing import Any, Iterator, Mapping

from .messages import Request

MOST_FILES = 1000
MOST_BYTES = 10**9
_OLD_FORMAT = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"


class TooMuchError(Exception):
    pass


def stamps(request: Request) -> dict[str, tuple[int, ...]]:
    """Returns (size, mtime) of each file that `request.compare` matches, by path from the working folder."""
    patterns = (os.path.join(glob.escape(request.start), pattern) for pattern in request.compare)
    paths = {path for pattern in patterns for path in glob.glob(pattern, recursive=True)}
    paths |= {
        os.path.join(folder, name) for path in paths for folder, _, names in os.walk(path) for name in names
    }
    found = {path: os.stat(path) for path in sorted(paths) if os.path.isfile(path)}
    return {
        os.path.relpath(path, request.start): (one.st_size, one.st_mtime_ns) for path, one in found.items()
    }


def hand_over(request: Request, before: Mapping[str, tuple[int, ...]]) -> list[tuple[str, str]]:
    """Copies the matching files that changed since `before`, and returns (name, copy's name) for each."""
    written = {name: stamp[0] for name, stamp in stamps(request).items() if stamp != before.get(name)}
    if len(written) > MOST_FILES or sum(written.values()) > MOST_BYTES:
        raise TooMuchError(f"it wrote over 1 GB or {MOST_FILES:,} files to compare; narrow --compare")
    copies = []
    for number, name in enumerate(written):
        path, copy = os.path.join(request.start, name), f"{request.failure_file}-file-{number}"
        if _is_torch_file(path) and _convert(path, copy + ".npz"):
            copy += ".npz"
        else:
            copy = shutil.copyfile(path, copy + os.path.splitext(name)[1].lower())
        copies.append((name, os.path.basename(copy)))
    return copies


def _is_torch_file(path: str) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return any(name.endswith("/data.pkl") for name in archive.namelist())
    with open(path, "rb") as file:
        return file.read(len(_OLD_FORMAT)) == _OLD_FORMAT


def _convert(path: str, copy: str) -> bool:
    """Saves a torch file as NumPy arrays in `copy`. Returns False if that fails, so bytes are compared."""
    try:
        torch, numpy = importlib.import_module("torch"), importlib.import_module("numpy")
        options = (
            {"weights_only": False} if "weights_only" in inspect.signature(torch.load).parameters else {}
        )
        leaves = _leaves(torch.load(path, map_location="cpu", **options), "", torch, numpy)
        numpy.savez(copy, **{f"{name} ": numpy.asarray(leaf) for name, leaf in leaves})
    except Exception:
        return False
    return True


def _leaves(value: Any, name: str, torch: Any, numpy: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        tensor = value.detach().to_dense() if value.layout != torch.strided else value.detach()
        tensor = tensor.dequantize() if getattr(tensor, "is_quantized", False) else tensor
        if "bfloat16" in str(tensor.dtype) or "float8" in str(tensor.dtype):
            name, tensor = f"{name} (bfloat16)", tensor.float()
        yield name, tensor.numpy()
    elif isinstance(value, (bool, int, float, complex, numpy.number, numpy.ndarray)):
        yield name, repr(value) if numpy.asarray(value).dtype == object else value
    elif isinstance(value, torch.nn.Module):
        yield from _leaves(value.state_dict(), name, torch, numpy)
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{name}.{key}".lstrip("."), torch, numpy)
    elif hasattr(value, "__dict__") and not callable(value):
        yield from _leaves(vars(value), name, torch, numpy)
    else:
        yield name, getattr(value, "__qualname__", None) or repr(value)

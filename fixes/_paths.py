"""Chooses among the three implementations of an operator, which all give the same answer.

Each operator's package has the modules `portable`, `cpp` and `triton`, with the same functions. The last two
also have `prepare(device)`, which raises if they cannot run.
"""

from __future__ import annotations

import logging
import os
from functools import lru_cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from . import _stock

_VARIABLE = "REPRO_FIXES_PATH"
_PATHS = ("portable", "cpp", "triton")
# Looking up an unset variable takes a microsecond in os.environ, and a twentieth of that in its inner dict.
variables: Any = getattr(os.environ, "_data", os.environ)
KEY = _VARIABLE if variables is os.environ else os.environ.encodekey(_VARIABLE)

log = logging.getLogger(__name__.rpartition(".")[0])
_announced: set[str] = set()


def kernels(operator: str, tensor: Tensor, *, has_kernel: bool = True) -> Any:
    """Returns the module to run on `tensor`: `portable`, `cpp` or `triton`, from the package `operator`."""
    forced = os.environ.get(_VARIABLE) if KEY in variables else None
    if not has_kernel or _stock.is_transformed():
        forced = "portable"
    module = _load(operator, forced, tensor.device) if forced else _best(operator, tensor.device)
    log.debug("running %s", module.__name__)
    return module


def say_once(topic: str, message: str) -> None:
    if topic not in _announced:
        _announced.add(topic)
        log.warning("%s: %s", log.name, message)


@lru_cache(maxsize=None)
def _best(operator: str, device: torch.device) -> Any:
    path = "triton" if device.type == "cuda" else "cpp"
    try:
        return _load(operator, path, device)
    except RuntimeError as error:
        say_once(path, f"{error}. Using the portable path: the same results, more slowly.")
        return _load(operator, "portable", device)


@lru_cache(maxsize=None)
def _load(operator: str, path: str, device: torch.device) -> Any:
    if path not in _PATHS:
        raise ValueError(f"{_VARIABLE} is {path!r}: unset it, or set it to one of {', '.join(_PATHS)}")
    if path == "portable":
        return import_module(".portable", operator)
    try:
        module = import_module(f".{path}", operator)
        module.prepare(device)
    except Exception as error:  # Triton's compiler and driver raise errors of many kinds.
        reason = str(error).strip().rpartition("\n")[2] or type(error).__name__
        raise RuntimeError(f"the {path} kernels cannot run on {device} ({reason})") from error
    return module

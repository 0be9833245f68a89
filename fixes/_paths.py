"""Chooses among the three implementations of an operator, which all give the same answer."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from torch import Tensor


def kernels(operator: str, tensor: Tensor) -> Any:
    """The module of the package `operator` that should work on `tensor`."""
    return import_module(".portable", operator)

"""Reproduce and bisect PyTorch bugs across releases, with `run`, `bisect`, `diff` and `audit`."""

# `repro.fixes` comes through here on Python 3.7, so nothing is imported until it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from repro.api import audit, bisect, diff, run

__all__ = ["audit", "bisect", "diff", "run"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "errors":
        return import_module("repro.errors")
    if name not in __all__:
        raise AttributeError(f"module 'repro' has no attribute {name!r}")
    return getattr(import_module("repro.api"), name)

"""Reproduce and bisect PyTorch bugs across releases, with `run`, `bisect`, `diff` and `audit`."""

# Importing `repro.fixes` runs this file, even on Python 3.7, so the API is imported lazily.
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

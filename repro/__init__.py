"""Reproduce and bisect PyTorch bugs across releases: `repro.run` and `repro.bisect`."""

# `repro.fixes` comes through here on Python 3.7, so nothing is imported until it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from repro.api import bisect, run

__all__ = ["bisect", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'repro' has no attribute {name!r}")
    from repro import api

    return getattr(api, name)

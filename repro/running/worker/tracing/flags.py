"""Records when the user's code sets a `torch.backends` flag that affects results, such as TF32.

Comparing the flags with their defaults is not enough. The code may set a flag to this release's default, and
the replay must set it too, since the other release's default may differ.
"""

from __future__ import annotations

from contextlib import suppress
from inspect import signature
from operator import attrgetter
from typing import Any, Callable

_HOLDERS = (
    "backends backends.cuda.matmul backends.cudnn backends.cudnn.conv backends.cudnn.rnn "
    "backends.mkldnn backends.mkldnn.matmul backends.mkldnn.conv backends.mkldnn.rnn"
)
_SET_BY_BLOCKS = {
    "torch.backends": (),
    "torch.backends.cudnn": ("enabled", "benchmark", "deterministic", "allow_tf32"),
    "torch.backends.mkldnn": ("enabled",),
}


def watch_flags(torch: Any, note: Callable[[str, str], None]) -> None:
    """Calls `note(name, statement)` whenever a flag is set. `statement` is source such as `name = True`."""
    holders = {}
    for path in _HOLDERS.split():
        with suppress(AttributeError):
            holders[f"torch.{path}"] = attrgetter(path)(torch)

    def assigned(holder: Any, name: str, value: Any) -> None:
        if type(value) in (bool, int, str) and not name.startswith("_"):
            for path in (path for path, one in holders.items() if one is holder):
                note(f"{path}.{name}", f"{path}.{name} = {value!r}")

    for kind in {type(holder) for holder in holders.values()}:
        with suppress(TypeError):  # A plain module has no flags.
            _watch_assignments(kind, assigned)

    def watch_blocks(path: str, names: tuple[str, ...]) -> None:
        """Reports the flags set by `with cudnn.flags(...)` and its like, which bypass the attributes."""
        backend, set_flags = holders[path], holders[path].set_flags

        def set_and_note(*arguments: Any, **keywords: Any) -> Any:
            before = set_flags(*arguments, **keywords)
            for name in names:
                with suppress(AttributeError, RuntimeError):
                    assigned(backend, name, getattr(backend, name))
            # The call itself is repeated, since assigning mkldnn's `fp32_precision` sets every backend's.
            given = signature(set_flags).bind(*arguments, **keywords).arguments
            if given.get("_fp32_precision"):
                note(f"{path}.set_flags", f"{path}.set_flags(_fp32_precision={given['_fp32_precision']!r})")
            return before

        set_flags.__globals__["set_flags"] = set_and_note

    for path, names in _SET_BY_BLOCKS.items():
        if hasattr(holders.get(path), "set_flags"):
            watch_blocks(path, names)


def _watch_assignments(kind: Any, assigned: Callable[[Any, str, Any], None]) -> None:
    assign = kind.__setattr__

    def assign_and_note(holder: Any, name: str, value: Any) -> None:
        assign(holder, name, value)
        assigned(holder, name, value)

    kind.__setattr__ = assign_and_note

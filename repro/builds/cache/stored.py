"""Reads one of the cache's JSON files into a dataclass."""

import json
from pathlib import Path
from typing import TypeVar

Stored = TypeVar("Stored")


def read_stored(path: Path, kind: type[Stored]) -> Stored | None:
    """Reads a JSON file as a `kind`. Returns None if it is missing or damaged, since it can be remade."""
    import msgspec

    try:
        # msgspec's own parser refuses the surrogates that stand for a file name that is not UTF-8.
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None

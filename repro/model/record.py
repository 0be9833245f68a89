"""Base classes for frozen dataclasses that can be written as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

SCHEMA = 1


def optional() -> Any:
    """Declares a field that JSON omits when it is None. Other fields are always written, even as null."""
    return field(default=None, metadata={"optional": True})


@dataclass(frozen=True)
class Record:
    def to_json(self) -> dict[str, Any]:
        values = ((one, getattr(self, one.name)) for one in fields(self))
        return {
            one.metadata.get("name", one.name): _plain(value)
            for one, value in values
            if value is not None or not one.metadata.get("optional")
        }


@dataclass(frozen=True, kw_only=True)
class Result(Record):
    """What a command returns. `to_json()` is the document that `--json` prints."""

    schema: int = SCHEMA


def _plain(value: object) -> object:
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value

"""The result of `repro list`. It has its own module so that listing need not import every other result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from repro.model.record import Record, Result


@dataclass(frozen=True, kw_only=True)
class ListedEntry(Record):
    name: str
    title: str
    upstream: tuple[str, ...]
    size_name: str
    default_size: int
    sizes: tuple[int, ...]
    expected: Mapping[str, Mapping[str, str]]
    folder: str


@dataclass(frozen=True, kw_only=True)
class BrokenEntry(Record):
    target: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CatalogueResult(Result):
    command: Literal["list"] = "list"
    entries: tuple[ListedEntry, ...]
    problems: tuple[BrokenEntry, ...]

"""The schema of a reproducer's metadata. msgspec is slow to import, so import this only to validate."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from repro.errors import UsageError

Text = Annotated[str, Meta(pattern=r"\S")]
Link = Annotated[str, Meta(pattern="^https?://")]
# 1e6 is a float, in TOML as in Python.
Size = Annotated[int, Meta(ge=1)] | Annotated[float, Meta(ge=1, multiple_of=1)]
Sizes = Annotated[list[Size], Meta(min_length=1)]


class Audit(Struct, forbid_unknown_fields=True):
    operators: tuple[str, ...]
    dtypes: tuple[str, ...] = ()
    gives_nan: bool | None = None


class Metadata(Struct):
    """The contents of issue.toml."""

    schema: int
    title: Text
    size_name: Text
    sizes: Sizes
    default_size: Size | msgspec.UnsetType = msgspec.UNSET
    """If unset, the reproducer's DEFAULT_SIZE is used."""
    upstream: list[Link] = []
    expected: dict[str, Any] = {}
    """Validated in `metadata.py` entry by entry, since msgspec's errors do not name a dict's keys."""
    audit: Audit | None = None


class Constants(Struct, rename="upper"):
    """The constants that a reproducer without an issue.toml may set."""

    size_name: Text = "size"
    default_size: Size | msgspec.UnsetType = msgspec.UNSET
    sizes: Sizes | msgspec.UnsetType = msgspec.UNSET


_WANTED = {
    "title": "some text in quotes",
    "size_name": "some text in quotes",
    "default_size": "a whole number from 1",
    "sizes": "a list of whole numbers from 1, such as [10, 100, 1000]",
    "upstream": "a list of links that start with https://",
    "audit": 'a table such as { operators = ["norm"] }, and perhaps dtypes and gives_nan',
    "expected": 'a table by check, then device, such as exact = { cpu = ">=1.3" }',
}

Record = TypeVar("Record", bound=Struct)


def checked(file: Path, table: dict[str, Any], kind: type[Record]) -> Record:
    """Converts the table to `kind`, or raises a UsageError that names the file and the wrong key."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        # msgspec says "Expected `int` >= 1 - at `$.sizes[1]`", or "Object missing required field `sizes`".
        cause, _, place = str(error).removesuffix("`").partition(" - at `$.")
        if not place:
            key, problem = cause.partition("`")[2], "is missing. Add it above the first [table]"
        else:
            key = place.partition("[")[0]
            problem = f"must be {_WANTED[key.lower()]}, not {table[key]!r}"
        raise UsageError(f"{file}: {key} {problem}.") from None


def one_line(text: str) -> str:
    return " ".join(text.split())


def rising(sizes: Sizes) -> tuple[int, ...]:
    return tuple(sorted(set(map(int, sizes))))

"""Reads issue.toml. Each mistake is reported with the file, the key and the cause."""

import difflib
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier

from repro.errors import UsageError
from repro.targets.catalogue.expected import parse_releases
from repro.targets.catalogue.source import check_names, default_size_in, mistake
from repro.targets.model import Covered, Reproducer
from repro.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SCHEMA = 1
_DEVICES = ("cpu", "cuda")


def read_metadata(file: Path, name: str, path: Path, source: str) -> Reproducer:
    """Returns the reproducer at `path`, as the issue.toml at `file` describes it."""
    from repro.targets.catalogue.schema import Metadata, checked, one_line, rising

    try:
        table = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}. Correct that line.") from error
    schema = table.get("schema", SCHEMA)
    if type(schema) is not int or schema != SCHEMA:
        raise mistake(file, "schema", f"is {schema!r}, but this repro reads {SCHEMA}. Correct it, or upgrade")
    for key in table:
        _require_known(file, key, key, Metadata.__struct_fields__, "key")
    metadata = checked(file, table, Metadata)
    audit = metadata.audit
    default_size = metadata.default_size or default_size_in(path, source)
    if default_size is None:
        raise mistake(file, "default_size", f"is missing. Add it, or set DEFAULT_SIZE in {path.name}")
    return Reproducer(
        name=name,
        source=source,
        path=path,
        title=one_line(metadata.title),
        size_name=one_line(metadata.size_name),
        default_size=int(default_size),
        sizes=rising(metadata.sizes),
        upstream=tuple(metadata.upstream),
        expected=_expected(file, metadata.expected, check_names(source)),
        covers=Covered(audit.operators, audit.dtypes, audit.gives_nan) if audit else None,
    )


def _require_known(file: Path, key: str, word: str, known: Collection[str], kind: str) -> None:
    if word not in known:
        nearest = difflib.get_close_matches(word, known, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(known)}"
        raise mistake(file, key, f"is not a known {kind}. {advice}")


def _expected(file: Path, expected: dict[str, Any], checks: list[str] | None) -> dict[str, dict[str, str]]:
    for check, by_device in expected.items():
        if checks is not None:
            _require_known(file, f"expected.{check}", check, checks, "check of the reproducer")
        if not isinstance(by_device, dict):
            raise mistake(file, f"expected.{check}", 'must be a table by device, such as { cpu = ">=1.3" }')
        for device, releases in by_device.items():
            key = f"expected.{check}.{device}"
            _require_known(file, key, device, _DEVICES, "device")
            try:
                parse_releases(str(releases))
            except InvalidSpecifier:
                forms = '"all", "none" or ranges such as ">=1.3,<1.6 or ==2.0.0"'
                raise mistake(file, key, f"must be {forms}, not {releases!r}") from None
    return expected

"""Reads a result.json back, checking it as far as drawing it requires."""

import json
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin, get_type_hints, is_typeddict

from repro.errors import UsageError
from repro.model.results import SCHEMA, BisectResult, RunResult
from repro.text import MEGABYTE, read_text

_SIZE_LIMIT = 100 * MEGABYTE
_UNKNOWN_MACHINE = {"system": "unknown system", "processor": "unknown processor", "cores": 0}


class _MalformedError(Exception):
    pass


def read_result(path: Path) -> RunResult | BisectResult:
    advice = "Give the result.json that `repro plot --out DIR` wrote."
    try:
        document = json.loads(read_text(path, _SIZE_LIMIT))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. {advice}") from error
    if not isinstance(document, dict) or document.get("command") not in ("run", "bisect"):
        raise UsageError(f"{path} is not the result of a run or a bisection. {advice}")
    if document.get("schema") != SCHEMA:
        raise UsageError(f"{path} has schema {document.get('schema')}, not {SCHEMA}. Upgrade repro.")
    try:
        if document["command"] == "bisect":
            _check_type(document, BisectResult, "")
            _check_bisection(document)
        else:
            _check_type(document, RunResult, "")
            _complete_run(document)
    except _MalformedError as error:
        raise UsageError(f"{path} is damaged: {error}. {advice}") from None
    return cast(RunResult | BisectResult, document)


def _check_type(value: Any, kind: Any, where: str) -> None:
    """Only the fields that are there are checked, so a document outlives the addition of others."""
    if not _has_type(value, kind):
        raise _MalformedError(f"{where.lstrip('.')} cannot be {json.dumps(value)[:40]}")
    if is_typeddict(kind):
        for key, field_kind in _fields(kind).items():
            if key in value:
                _check_type(value[key], field_kind, f"{where}.{key}")
    elif get_origin(kind) is list:
        for index, item in enumerate(value):
            _check_type(item, get_args(kind)[0], f"{where}[{index}]")


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _has_type(value: Any, kind: Any) -> bool:
    origin = get_origin(kind)
    if origin in (Union, UnionType):
        return any(_has_type(value, option) for option in get_args(kind))
    if origin is Literal:
        return value in get_args(kind)
    return isinstance(
        value, dict if is_typeddict(kind) else (int, float) if kind is float else origin or kind
    )


def _require(parts: list[dict[str, Any]], name: str, *keys: str) -> None:
    for key in keys:
        if any(key not in part for part in parts):
            raise _MalformedError(f"{name} has no {key}")


def _complete_run(document: dict[str, Any]) -> None:
    _require([document], "it", "results")
    _require(document.setdefault("problems", []), "a problem", "message")
    _require(document["results"], "a result", "target", "version", "verdict")
    document["machine"] = _UNKNOWN_MACHINE | document.get("machine", {})
    for row in document["results"]:
        row.setdefault("label", row["version"])
        row.setdefault("detail", "")
        _require(row.get("checks", []), "a check", "name", "implementation", "device")
        for check in row.get("checks", []):
            if "skipped" in check:
                check.setdefault("size", row.get("default_size", 1))
            _check_counts(check)


def _check_counts(check: dict[str, Any]) -> None:
    counted = "skipped" not in check and "crashed" not in check
    _require([check], "a check", "size", *(("errors", "total") if counted or "total" in check else ()))
    pairs = [[check.get("errors", 0), check.get("total", 0)], *check.get("trials", [])]
    if check["size"] < 1 or not all(len(pair) == 2 and 0 <= pair[0] <= pair[1] for pair in pairs):
        raise _MalformedError(f"the counts of {check['name']!r} at size {check['size']} are impossible")


def _check_bisection(document: dict[str, Any]) -> None:
    _require([document], "it", "target", "summary", "timeline", "builds", "changes")
    _require(document["timeline"], "a timeline entry", "id", "label", "tested", "verdict", "behaviour")
    _require(document["builds"], "a build", "id", "verdict", "detail")
    _require(document["changes"], "a change", "kind", "before_id", "after_id")
    ends = {change[end] for change in document["changes"] for end in ("before_id", "after_id")}
    if not ends <= {entry["id"] for entry in document["timeline"]}:
        raise _MalformedError("a change names a build that is not in the timeline")

"""Reads a result.json back, checking it as far as drawing it requires."""

import json
from pathlib import Path
from typing import Any

from repro.errors import UsageError
from repro.model.record import SCHEMA
from repro.model.results import BisectResult, RunResult
from repro.text import MEGABYTE, read_text

_SIZE_LIMIT = 100 * MEGABYTE
_UNKNOWN_MACHINE = {"system": "unknown system", "processor": "unknown processor", "cores": 0}


class _ImpossibleError(Exception):
    """A saved result's fields have the right types, but impossible or contradictory values."""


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
    # Slow to import, and only a saved result needs it.
    import msgspec

    try:
        if document["command"] == "bisect":
            _complete_bisection(document)
            return _checked_bisection(msgspec.convert(document, BisectResult))
        _complete_run(document)
        return _checked_run(msgspec.convert(document, RunResult))
    except (msgspec.ValidationError, _ImpossibleError) as error:
        raise UsageError(f"{path} is damaged: {error}. {advice}") from None


def _complete_run(document: dict[str, Any]) -> None:
    """Gives placeholder values to missing fields of a saved `repro run` result that drawing does not need."""
    _fill(document.setdefault("machine", {}), **_UNKNOWN_MACHINE)
    for row in _objects(document.get("results")):
        _fill(row, id="", label=row.get("version", ""), source="", detail="")
        for check in _objects(row.get("checks")):
            if "skipped" in check:
                _fill(check, size=row.get("default_size", 1))


def _complete_bisection(document: dict[str, Any]) -> None:
    _fill(document, status="inconclusive", exhaustive=False)
    _fill(document.setdefault("machine", {}), **_UNKNOWN_MACHINE)
    _fill(document.setdefault("cost", {}), installs=0, runs=0, downloaded_bytes=0, seconds=0)
    _fill(document.get("flaky"), rate=0, confidence=0)
    _fill(document.get("timeline"), version="")
    _fill(document.get("builds"), version="", label="", source="", runs=0, bad_runs=0)
    _fill(document.get("changes"), before="", after="")
    _fill(document.get("problems"), message="")
    for by_change in _objects(document.get("suspects")):
        for suspects in by_change.values():
            _fill(suspects, sha="", subject="", why="", pull_request=None)


def _fill(value: object, **blanks: object) -> None:
    for one in _objects(value):
        one.update(blanks | one)


def _objects(value: object) -> list[dict[str, Any]]:
    """Returns the JSON objects in a value, which may be one object or an array.

    Anything else is skipped, and left for msgspec to refuse.
    """
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _checked_run(result: RunResult) -> RunResult:
    for check in (check for row in result.results for check in row.checks or ()):
        where = f"{check.name!r} at size {check.size}"
        counted = check.total is not None or (check.skipped is None and check.crashed is None)
        if counted and None in (check.errors, check.total):
            raise _ImpossibleError(f"{where} has no {'errors' if check.errors is None else 'total'}")
        pairs = [(check.errors or 0, check.total or 0), *(check.trials or ())]
        if min(check.error or 0, *(check.error_range or (0,))) < 0:
            raise _ImpossibleError(f"the error of {where} is negative")
        if check.size < 1 or not all(0 <= errors <= total for errors, total in pairs):
            raise _ImpossibleError(f"the counts of {where} are impossible")
    return result


def _checked_bisection(result: BisectResult) -> BisectResult:
    ends = {end for change in result.changes for end in (change.before_id, change.after_id)}
    if not ends <= {entry.id for entry in result.timeline}:
        raise _ImpossibleError("a change names a build that is not in the timeline")
    return result

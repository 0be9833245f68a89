"""Computes the hashes under which runs are stored. Old hashes must stay valid when the classes change.

The fields in `_SPELT_OUT` are always hashed. If one is removed from its class, the value in that table is
hashed in its place. Other fields are hashed only when not at their default, so adding one changes no hash.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from repro.model.point import Point
from repro.model.results import Machine
from repro.model.traits import EarlyExit, Traits
from repro.running.job import CheckCall, Job, Limits, StartupHook


def _each(value: object, names: str) -> dict[str, object]:
    return dict.fromkeys(names.split(), value)


_SPELT_OUT: Mapping[type, Mapping[str, object]] = {
    Job: _each(
        None, "kind source path test check device seed threads limits traits match folder shelf prelude keep"
    )
    | _each(False, "fixed sandbox full")
    | _each((), "requirements variables arguments files own_packages only_files done_tests compare")
    | _each("", "measures own_fix python keep_as"),
    Traits: _each(False, "may_fork mentions_gpu compiles draws_unseeded times_itself is_measured")
    | _each(False, "asserts counts_errors shows_output")
    | _each((), "guards last_input"),
    EarlyExit: {"first_line": None, "last_line": None, "gpus": None, "certain": False},
    Limits: {"timeout": 120.0, "memory_bytes": None, "output_bytes": 256_000},
    CheckCall: _each(None, "name size device seed") | {"timed": False},
    StartupHook: {"module": None, "arguments": (), "folder": None},
    Machine: _each(None, "system processor cores"),
}
_STORED_NAMES: Mapping[tuple[type, str], str] = {(Job, "hook"): "prelude"}
"""The fields whose name in the stored format is not their name in the class."""


def fingerprint(*parts: object) -> str:
    """Returns a short hash of the parts, which may be plain data, paths and dataclasses."""
    return hashlib.sha256(json.dumps(parts, default=_serialised, sort_keys=True).encode()).hexdigest()[:24]


def key_of(conditions: str, method: object, point: Point, surroundings: Sequence[object]) -> str:
    return fingerprint(conditions, method, (point.id, point.build.version, point.whole, surroundings))


def _serialised(value: object) -> object:
    if not is_dataclass(value):
        return str(value)
    described = dict(_SPELT_OUT.get(type(value), {}))
    for field in fields(value):
        name = _STORED_NAMES.get((type(value), field.name), field.name)
        if name in described or getattr(value, field.name) != _default(field):
            described[name] = getattr(value, field.name)
    if isinstance(value, Machine):
        return f"Machine({', '.join(f'{name}={one!r}' for name, one in described.items())})"
    return described


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()

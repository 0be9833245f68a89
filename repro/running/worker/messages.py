"""The messages between the tool and the worker process that runs the user's code, one JSON object a line.

A field can hold anything that JSON can. One that holds another named tuple also needs a row in `_NESTED`.
They are named tuples because Python 3.7 has no TypedDict, and importing dataclasses would slow every run.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence, TypeVar

if TYPE_CHECKING:
    from typing import Literal


class CheckRequest(NamedTuple):
    """Which function of a reproducer's `CHECKS` to call, and its arguments."""

    name: str
    size: int
    device: str
    seed: int
    timed: bool = False


class Request(NamedTuple):
    """What the tool asks the worker to run, and how."""

    kind: Literal["script", "module", "program", "pytest", "suite", "list", "check"]
    source: str
    file: str
    start: str
    """The run's working folder."""
    test: str | None
    check: CheckRequest | None
    fixed: bool
    fixes: str
    """The folder of `repro.fixes`."""
    seed: int | None
    preload: bool
    """Whether to import torch before the target, so that later runs can be forks."""
    whole: bool
    """Whether the whole torch wheel is installed, and not just its CPU part, so cuDNN can be queried."""
    timeout: float
    output_bytes: int
    by_line: bool = False
    """Whether to report which line of the script printed what."""
    libraries: Sequence[str] = ()
    """The folders of Python and its installed packages, whose code is not the user's."""
    failure_file: str = ""
    """The file in which any thread or process of the run records the first failure."""
    scratch: Sequence[str] = ()
    """Temporary folders that only this worker has. What one run leaves there is removed before the next."""
    match: str | None = None
    """A pattern to look for in output that is too long to keep."""
    counts_gpus: bool = False
    folders: Sequence[str] = ()
    own_packages: Sequence[str] = ()
    """Code in `folders` and in `own_packages` counts as the user's."""
    arguments: Sequence[str] = ()
    only_files: Sequence[str] = ()
    done_tests: Sequence[str] = ()
    compare: Sequence[str] = ()
    """Glob patterns for the written files that count as the run's output."""
    measures: str = ""
    """The metric to measure: `time`, `memory`, `gpu-memory`, or empty for none."""
    meter_file: str = ""
    hook: str = ""
    hook_arguments: Sequence[str] = ()
    own_fix: str = ""
    """The name of the file beside a reproducer that holds its fix."""
    added_fixes: Sequence[Sequence[str]] = ()
    """(name, source of its fix.py) for each bug that the user has documented. `fixed` applies these too."""
    gpu_request_folder: str = ""
    """If given, a run that looks for a GPU leaves a file there and stops."""


class Ending(NamedTuple):
    """How the user's code ended. `Observation` documents the fields, which have the same names there."""

    outcome: Literal["passed", "exception", "signal", "exit", "timeout", "memory", "skipped"]
    name: str = ""
    message: str = ""
    line: int | None = None
    top_line: int | None = None
    in_script: bool = False
    deliberate: bool = False
    traceback: str = ""
    place: str = ""


class Tested(NamedTuple):
    """One test of a suite, or a file whose tests could not be collected."""

    id: str
    ending: Ending
    seconds: float = 0.0
    stdout: str = ""


class Facts(NamedTuple):
    """What a run reports about itself. It sends a few fields at a time, since it may crash at any moment.

    A field that is left at its default does not overwrite an earlier value.
    """

    importing: bool | None = None
    torch_version: str | None = None
    torch_file: str | None = None
    successor: int | None = None
    """The id of the process that supervises later runs."""
    finished: bool = False
    ending: Ending | None = None
    value: Any = None
    """The keys of a reproducer's `CHECKS`, or what one of those functions returned."""
    fixes: Sequence[str] | None = None
    """The names of the fixes that have been used so far."""
    threads: int | None = None
    cpu_capability: str | None = None
    gpu: str | None = None
    gpus: int | None = None
    exit_line: int | None = None
    """The line at which the script exited with status 0."""
    random: bool = False
    versions: Sequence[str] = ()
    prints: Sequence[tuple[int, int, str]] = ()
    python_done: bool = False
    """Whether Python has run its exit handlers, so that only the unloading of libraries is left."""
    testing: str | None = None
    """The test that is running, or the file that is being collected. It is empty between tests."""
    tested: Tested | None = None
    files: Sequence[tuple[str, str]] = ()
    """Each file to compare, and the name of its copy in the worker's folder."""
    uncompiled: Sequence[str] = ()
    """The library modules that had no `.pyc` file. Each is reported as it is imported."""

    def updated(self, news: Facts) -> Facts:
        return self._replace(**_non_default_fields(news))._replace(
            uncompiled=(*self.uncompiled, *news.uncompiled)
        )


class Reply(NamedTuple):
    """The answer to a `Request`: the `facts` that the run reported, with its output and exit status."""

    facts: Facts
    seconds: float
    timed_out: bool
    signal: int | None
    status: int | None
    stdout: str
    stderr: str
    truncated: bool
    stack: str
    logged: str = ""
    matched: bool = False
    tests: Sequence[Tested] = ()
    measured: float | None = None


Message = TypeVar("Message", Request, Facts, Reply)
_NESTED = {"check": CheckRequest, "ending": Ending, "facts": Facts, "tested": Tested, "tests": Tested}


def encode(message: Request | Facts | Reply) -> bytes:
    return json.dumps(_to_json(message)).encode() + b"\n"


def decode(line: bytes | bytearray, kind: type[Message]) -> Message:
    """Parses a JSON line as a `kind`. Raises ValueError or TypeError if it is not one."""
    message: Message = _from_json(json.loads(line), kind)
    return message


def _non_default_fields(record: NamedTuple) -> dict[str, Any]:
    defaults = record._field_defaults
    fields = record._asdict().items()
    return {name: value for name, value in fields if name not in defaults or value != defaults[name]}


def _to_json(record: Any) -> Any:
    if isinstance(record, list):
        return [_to_json(item) for item in record]
    fields = _non_default_fields(record).items()
    return {name: _to_json(value) if name in _NESTED and value else value for name, value in fields}


def _from_json(fields: Any, kind: Any) -> Any:
    record = kind(**fields)
    for name, value in fields.items():
        if name in _NESTED and isinstance(value, list):
            record = record._replace(**{name: [_from_json(item, _NESTED[name]) for item in value]})
        elif name in _NESTED and value is not None:
            record = record._replace(**{name: _from_json(value, _NESTED[name])})
    return record

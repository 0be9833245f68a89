"""What the tool and the worker say to each other, as one JSON object a line.

A field can hold anything that JSON can. One that holds another record also needs a row in `_NESTED`.
These are named tuples because Python 3.7 has no TypedDict, and importing dataclasses would slow every run.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence, TypeVar

if TYPE_CHECKING:
    from typing import Literal


class CheckRequest(NamedTuple):
    """One call of a reproducer's check."""

    name: str
    size: int
    device: str
    seed: int
    timed: bool = False


class Request(NamedTuple):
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
    """Whether the build is a whole wheel, not slim, so that it can be asked about CUDA's libraries."""
    timeout: float
    output_bytes: int
    by_line: bool = False
    """Whether to report which line of the script printed what."""
    libraries: Sequence[str] = ()
    """The folders of the environment, whose code is not the user's."""
    failure_file: str = ""
    """Where the first failure is noted."""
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
    """The (name, source of the fix) of each entry that the user added. `fixed` applies these too."""
    gpu_request_folder: str = ""
    """If given, a run that looks for a GPU leaves a file there and stops."""


class Ending(NamedTuple):
    """How a target ended. The fields are those of an observation."""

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
    """What a run reports, a few fields at a time, as it may crash at any point. A default is no news."""

    importing: bool | None = None
    torch_version: str | None = None
    torch_file: str | None = None
    successor: int | None = None
    """The id of the process that supervises later runs."""
    finished: bool = False
    ending: Ending | None = None
    value: Any = None
    """The names of a reproducer's checks, or what one returned."""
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
    """The test or file that is under way. Empty between two."""
    tested: Tested | None = None
    files: Sequence[tuple[str, str]] = ()
    """Each file to compare, and the name of its copy in the worker's folder."""
    uncompiled: Sequence[str] = ()
    """The library modules that had no bytecode. Each is reported as it is imported."""

    def updated(self, news: Facts) -> Facts:
        return self._replace(**_non_default_fields(news))._replace(
            uncompiled=(*self.uncompiled, *news.uncompiled)
        )


class Reply(NamedTuple):
    """What the run reported, and what its supervisor saw."""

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

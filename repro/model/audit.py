"""What `audit` returns. docs/audit.md describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from repro.model.explanations import Unchecked
from repro.model.record import Record, Result
from repro.model.results import BuildFields, Machine

Cause = Literal["size", "layout", "values"]
CompiledVerdict = Literal["same", "rounding", "wrong", "unknown"]
OutputChange = Literal["different", "rounding", "same", "unknown"]


@dataclass(frozen=True, kw_only=True)
class ErrorAtSize(Record):
    size: int
    error: float
    allowed: float


@dataclass(frozen=True, kw_only=True)
class Effect(Record):
    """How the target's own output changes when the operator alone is computed in float64."""

    output: OutputChange
    diff: tuple[str, ...] = ()
    why: str | None = None
    """The reason, when `output` is `unknown`."""


@dataclass(frozen=True, kw_only=True)
class Cast(Record):
    """A conversion of an inaccurate call's inputs that makes the call more accurate."""

    inputs: tuple[str, ...]
    """The conversions to apply to the inputs: a dtype, `contiguous`, or both."""
    error: float
    """The error that remains after the cast."""


@dataclass(frozen=True, kw_only=True)
class Inaccuracy(Record):
    """An operator call whose error against float64 is larger than its inputs allow."""

    operator: str
    pass_: Literal["forward", "backward"] = field(metadata={"name": "pass"})
    dtype: str
    file: str | None
    line: int | None
    module: str | None
    shapes: Mapping[str, tuple[int, ...]]
    output: str
    """Which tensor is wrong: `result`, or the name of an input that is updated or has a wrong gradient."""
    error: float
    allowed: float
    """`error` and `allowed` are root-mean-square errors, divided by the RMS of the float64 result."""
    elements: int
    total: int
    """The errors were measured on `elements` of the output's `total` elements."""
    not_finite: int
    explained: bool = False
    """True once the call has been retried with other sizes and casts, and as a stand-alone script."""
    depends_on: tuple[Cause, ...] = ()
    size: int | None = None
    size_name: str | None = None
    curve: tuple[ErrorAtSize, ...] = ()
    effect: Effect | None = None
    entry: str | None = None
    has_fix: bool = False
    """True if the fix for the documented bug `entry` was tried on this call and corrected it."""
    cast: Cast | None = None
    script: str | None = None

    @property
    def name(self) -> str:
        return self.operator + (" (gradient)" if self.pass_ == "backward" else "")


@dataclass(frozen=True, kw_only=True)
class CompiledCall(Record):
    """How the results of one `torch.compile` function compare with those of eager mode."""

    file: str | None
    line: int | None
    """`file` and `line` locate the call to `torch.compile`."""
    verdict: CompiledVerdict
    eager_error: float | None = None
    compiled_error: float | None = None
    output: str | None = None
    call: int | None = None
    """`output` and `call` say which output of which call the errors were measured on."""
    backend: str | None = None
    """The first `torch.compile` backend, in the order tried, that gives a wrong result."""
    why: str | None = None
    calls_checked: int = 0
    gradients_checked: int = 0


@dataclass(frozen=True, kw_only=True)
class AuditResult(Result):
    command: Literal["audit"] = "audit"
    complete: bool = True
    target: str
    summary: str
    build: BuildFields
    findings: tuple[Inaccuracy, ...]
    compiled: tuple[CompiledCall, ...]
    unchecked: tuple[Unchecked, ...]
    calls_made: int
    calls_checked: int
    gradients_checked: int
    finished: bool
    """False if the target stopped early, so that later calls were never made."""
    notes: tuple[str, ...]
    machine: Machine

    @property
    def is_bad(self) -> bool:
        return bool(self.findings) or any(one.verdict == "wrong" for one in self.compiled)

"""What `diff` and `vary` return. docs/why.md describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from repro.model.closeness import Gap
from repro.model.record import Record, Result, optional
from repro.model.results import BuildFields, Machine, Suspect

FindingKind = Literal["error", "value", "random", "rounding"]
"""The kinds of difference, most serious first."""
Agreement = Literal["same", "rounding", "different"]
AGREEMENTS: dict[Gap, Agreement] = {Gap.NONE: "same", Gap.ROUNDING: "rounding", Gap.REAL: "different"}


@dataclass(frozen=True, kw_only=True)
class Finding(Record):
    """An operator call that behaves differently on the two torch builds."""

    operator: str
    kind: FindingKind
    pass_: Literal["forward", "backward"] = field(metadata={"name": "pass"})
    file: str | None
    line: int | None
    module: str | None
    wrong: str | None
    """The torch version at fault: the one that crashes, or whose result disagrees with float64."""
    largest_error: float | None
    """The faulty build's error against float64, or else the two builds' difference. None if not finite."""
    relative_error: float | None = None
    """`largest_error`, relative to the size of the element that is furthest off."""
    noise: float | None = optional()
    """For a `rounding` finding: the older build's own largest error against float64."""
    detail: str
    script: str | None
    prints: Mapping[str, str] | None = optional()
    """What the stand-alone `script` printed, or how it failed, on each build."""

    @property
    def times_noise(self) -> float | None:
        return self.largest_error / self.noise if self.largest_error and self.noise else None


@dataclass(frozen=True, kw_only=True)
class SharedFault(Record):
    """An operator that is less accurate than its inputs allow on both builds."""

    operator: str
    pass_: Literal["forward", "backward"] = field(metadata={"name": "pass"})
    dtype: str
    file: str | None
    line: int | None
    errors: tuple[float, ...]
    """The relative error against float64 on each build."""


@dataclass(frozen=True, kw_only=True)
class Unchecked(Record):
    operator: str
    why: str


@dataclass(frozen=True, kw_only=True)
class PartingStep(Record):
    """One build's side of a `Parting`: the first call at which it differs from the other build."""

    build: str
    call: str | None = None
    """The call as Python text, or None if this build made no more calls for that line of the user's code."""
    turn: int | None = None
    """Tells apart the calls that `function` makes to the same operator, by numbering them in order."""
    function: str | None = None


@dataclass(frozen=True, kw_only=True)
class Parting(Record):
    """A line of the user's code for which torch's own Python code makes different calls on the two builds."""

    file: str | None
    line: int | None
    steps: tuple[PartingStep, ...]


@dataclass(frozen=True, kw_only=True)
class DiffResult(Result):
    command: Literal["diff"] = "diff"
    complete: bool = True
    target: str
    summary: str
    builds: tuple[BuildFields, ...]
    runs: Agreement
    """How the target's output compares between the two builds, in plain runs that record no operators."""
    prints_nothing: bool | None = optional()
    """True if the target prints nothing, so that `same` only means that both runs pass."""
    diff: tuple[str, ...]
    findings: tuple[Finding, ...]
    wrong_on_both: tuple[SharedFault, ...]
    partings: tuple[Parting, ...]
    unchecked: tuple[Unchecked, ...]
    calls_made: int
    calls_checked: int
    notes: tuple[str, ...]
    suspects: tuple[Suspect, ...] | None = optional()
    machine: Machine


@dataclass(frozen=True, kw_only=True)
class Factor(Record):
    """One setting that `repro vary` changes, such as the number of threads, and its effect on the result."""

    name: str
    matters: bool | None
    """Whether varying this factor changes the result. None if it could not be varied."""
    detail: str
    diff: tuple[str, ...] | None = optional()


@dataclass(frozen=True, kw_only=True)
class VaryResult(Result):
    command: Literal["vary"] = "vary"
    complete: bool = True
    target: str
    summary: str
    build: BuildFields
    steady: bool
    """True if every repeat of the baseline run gave the same result."""
    diff: tuple[str, ...] | None = optional()
    """The diff between two baseline runs that disagreed."""
    factors: tuple[Factor, ...]
    notes: tuple[str, ...]
    machine: Machine

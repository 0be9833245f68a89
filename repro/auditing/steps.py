"""Runs each step of `repro audit` in a separate process that has torch, and reads the step's log.

Untrusted code may have written the log, so each line is validated against one of the classes here.
"""

import json
from collections.abc import Callable
from itertools import count
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from repro.model.audit import Cause, CompiledVerdict
from repro.model.observation import Observation
from repro.running.budget import Budget
from repro.running.job import StartupHook
from repro.tracing.logs import Count, Log, LogLine, OneLine, Operator, Skipped, Total, Word
from repro.tracing.side import Side

TIMEOUT_FACTOR = 10
"""A step may take this many times the usual time-out, since it repeats operator calls, also in float64."""

Share = Annotated[float, msgspec.Meta(ge=0)]
L = TypeVar("L", bound=LogLine)


class Checked(LogLine, frozen=True, kw_only=True):
    """Logged for each operator call that was compared with float64, whether it was accurate or not."""

    backward: bool


class Inaccurate(LogLine, frozen=True, kw_only=True):
    """An operator call that is too far from float64, and the worst so far of that operator at that line."""

    operator: Operator
    backward: bool
    dtype: Word
    dtypes: tuple[Word, ...]
    """The dtypes of the call's inputs."""
    file: str
    line: int
    module: str
    shapes: dict[Word, tuple[Count, ...]]
    output: OneLine
    error: Share
    allowed: Share
    elements: Count
    total: Count
    not_finite: Count
    saved: Annotated[str, msgspec.Meta(pattern=r"\A[\w-]+\Z")]
    """The name of the file in which the call and its inputs are saved."""


class Remedy(LogLine, frozen=True, kw_only=True):
    """What makes an inaccurate call accurate: its replacement in `repro.fixes`, or casts of its inputs."""

    fix: bool
    casts: tuple[Literal["contiguous", "float32", "float64"], ...] = ()
    error: Share = 0


class Script(LogLine, frozen=True, kw_only=True):
    source: str


class MeasuredSize(msgspec.Struct, frozen=True):
    size: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    error: Share
    allowed: Share


class Growth(LogLine, frozen=True, kw_only=True):
    """What an inaccurate call's error depends on (size, values or layout), and the error at other sizes."""

    causes: tuple[Cause, ...]
    size: Count | None = None
    size_name: OneLine | None = None
    curve: tuple[MeasuredSize, ...] = ()


class Compiles(LogLine, frozen=True, kw_only=True):
    """Logged when the user's code calls `torch.compile`."""

    file: str
    line: int
    backend: str
    """The backend's name, or empty if the backend was given as a function."""


class Compared(LogLine, frozen=True, kw_only=True):
    """How one compiled function compares with eager mode. Its worst result is `output` of call `turn`."""

    file: str
    line: int
    verdict: CompiledVerdict
    output: str
    turn: Count
    eager_error: Share | None
    compiled_error: Share | None
    why: str
    calls: Count
    gradients: Count


_DECODER = msgspec.json.Decoder(
    Checked | Inaccurate | Skipped | Total | Remedy | Script | Growth | Compiles | Compared
)


class StepLog:
    """The run of one audit step, and the lines that it logged."""

    def __init__(self, run: Observation, log: Log) -> None:
        self.run, self._lines = run, list(log.lines(_DECODER))

    def all(self, kind: type[L]) -> list[L]:
        return [line for line in self._lines if isinstance(line, kind)]

    def first(self, kind: type[L]) -> L | None:
        return next(iter(self.all(kind)), None)


class Steps:
    """Runs the steps of `repro audit` on one build of torch."""

    def __init__(self, side: Side, budget: Budget) -> None:
        self._side, self._budget, self._numbers = side, budget, count()

    @property
    def stopped(self) -> str:
        """Why the audit was cut short, by --budget or Ctrl-C, or "". What was logged before still counts."""
        return self._budget.stopped

    def run_with_target(self, step: str, **keywords: Any) -> StepLog:
        """Calls `start(**keywords)` of `worker/auditing/<step>.py`, in the process that runs the target."""
        log, hook = self._prepare(step, keywords)
        return StepLog(self._run(lambda: self._side.run_target(hook, TIMEOUT_FACTOR)), log)

    def run_without_target(self, step: str, **keywords: Any) -> StepLog:
        """Calls `start(**keywords)` of `worker/auditing/<step>.py`, in a process of its own."""
        log, hook = self._prepare(step, keywords)
        return StepLog(
            self._run(lambda: self._side.run_alone("", hook, TIMEOUT_FACTOR * self._side.timeout)), log
        )

    def run_unaudited(self) -> Observation:
        return self._run(self._side.run)

    def try_script(self, source: str) -> Observation:
        return self._run(lambda: self._side.try_script(source))

    def _run(self, run: Callable[[], Observation]) -> Observation:
        runs: list[Observation] = []
        self._budget.attempt(lambda: runs.append(run()))
        return runs[0] if runs else Observation("skipped", message=self.stopped)

    def _prepare(self, step: str, keywords: dict[str, Any]) -> tuple[Log, StartupHook]:
        folder = self._side.folder
        log = Log(folder / f"audit-{next(self._numbers)}")
        return log, StartupHook("auditing", (step, str(log.path), str(folder), json.dumps(keywords)), folder)

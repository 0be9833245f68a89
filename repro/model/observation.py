"""What one run did. Facts only, so that verdicts can be computed from them again."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

Outcome = Literal["passed", "exception", "signal", "exit", "timeout", "memory", "skipped", "broken"]
History = Mapping[int, Sequence["Observation"]]
"""The runs at each point, by its place."""

GAP = re.compile(r"\n\[\.\.\. output left out.* \.\.\.\]\n")
"""Matches the marker that replaces the middle of an output that was too long to keep."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Runtime:
    """What a run ran on. Anything here can change a result, not only torch."""

    full_version: str | None = None
    git_version: str | None = None
    python: str | None = None
    numpy: str | None = None
    slim: bool | None = None
    threads: int | None = None
    cpu_capability: str | None = None
    gpu: str | None = None


@dataclass(frozen=True)
class Observation:
    outcome: Outcome
    """`broken` means that the environment failed before the target started."""
    name: str = ""
    """The exception's class, the signal, or the exit status."""
    message: str = ""
    line: int | None = None
    """The script's innermost line at the failure."""
    top_line: int | None = None
    """The script's outermost line at the failure, which shows how far the run got."""
    in_script: bool = False
    """The exception came from the user's own frame, not from Python code that it called."""
    deliberate: bool = False
    """One of the user's own checks failed the run: `assert`, `raise`, or a testing function."""
    part: str = ""
    """The name of the reproducer's check in which the run failed."""
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    logged: str = ""
    """What the user's own code logged or wrote to stderr, without a logger's format or tracebacks' frames."""
    prints: tuple[tuple[int, int, str], ...] = ()
    """If requested, for each print: the script's innermost line, its outermost line, and the text."""
    signal_at_exit: str = ""
    """The signal that killed the process as it exited, after the run had already failed."""
    truncated: bool = False
    matched: str | None = None
    """A pattern that was found in output too long to keep."""
    seconds: float = 0.0
    """The run's duration, without the import of torch or Python's shutdown."""
    limit: float | None = None
    """The run's timeout in seconds, if known."""
    seed: int | None = None
    forked: bool = False
    random: bool = False
    """The run drew random numbers without seeding them."""
    versions: tuple[str, ...] = ()
    """Version strings of the environment that the script may have printed."""
    runtime: Runtime = Runtime()
    packages: tuple[tuple[str, str], ...] = ()
    """What was installed beside torch, with its version."""
    value: Any = None
    """What a reproducer's check returned."""
    fixes: tuple[str, ...] | None = None
    """The fixes that applied, or None if the run did not load the fixes."""
    files: tuple[tuple[str, str], ...] = ()
    """If requested: each file that the run wrote, and the key under which its contents are stored."""
    overwrote: tuple[str, ...] = ()
    """The user's files and folders that the run would have changed or removed, had its writes been real."""
    measured: float | None = None
    """If requested: the seconds or the peak bytes of the user's own work."""
    place: str = ""
    """The file and line of the failure, for a target that is not one script."""
    test: str = ""
    """The pytest id of the test, or of the uncollectable file, that this observation describes."""
    tests: "tuple[Observation, ...]" = ()
    """For a suite: one observation for each test. The suite's own outcome says only if pytest finished."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def error(self) -> str:
        """The failure in words; empty for a run that passed."""
        what = {
            "exception": self.name,
            "signal": f"killed by {self.name}",
            "exit": f"exit status {self.name}",
        }.get(self.outcome, "")
        return ": ".join(part for part in (what, self.message) if part)

    @property
    def headline(self) -> str:
        """The failure in one line, with its place."""
        first, _, rest = _COLOUR.sub("", self.error).strip().partition("\n")
        # A tensor's first row ends in a comma.
        first = first.rstrip(": ") + (" …" if rest and first.endswith(",") else "")
        first = first if len(first) <= 200 else first[:199] + "…"
        first = f"{self.part}: {first}" if self.part else first
        where = self.place or (self.line and f"line {self.line}")
        return f"{first} ({where})" if where else first

    def to_json(self) -> dict[str, Any]:
        stored = _without_defaults(self)
        if "runtime" in stored:
            stored["runtime"] = _without_defaults(self.runtime)
        if self.tests:
            stored["tests"] = [test.to_json() for test in self.tests]
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Observation":
        """Builds an observation from its stored JSON. Raises ValueError if the data is not one."""
        import msgspec

        return msgspec.convert(stored, cls)


def _without_defaults(record: Observation | Runtime) -> dict[str, Any]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: value for field, value in values if value != field.default}


def fixes_in(runs: Sequence[Observation]) -> tuple[str, ...] | None:
    """Returns the fixes that applied in any of the runs, or None if no run loaded the fixes."""
    applied = [run.fixes for run in runs if run.fixes is not None]
    return tuple(sorted({name for names in applied for name in names})) if applied else None

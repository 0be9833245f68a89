"""The record of what one run did. It holds no verdict, so a stored run can be judged again."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

Outcome = Literal["passed", "exception", "signal", "exit", "timeout", "memory", "skipped", "broken"]
History = Mapping[int, Sequence["Observation"]]
"""The runs of each release or commit, keyed by its index in the list being searched."""

GAP = re.compile(r"\n\[\.\.\. output left out.* \.\.\.\]\n")
"""Matches the marker that replaces the middle of an output that was too long to keep."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Runtime:
    """The software and hardware that a run used. Any of it can change a result, not only torch's version."""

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
    """What one run of a target did: how it ended, what it printed, and what it ran on."""

    outcome: Outcome
    """`broken` means that the environment failed before the target started."""
    name: str = ""
    """The exception's class, the signal, or the exit status."""
    message: str = ""
    line: int | None = None
    """The line number of the script's innermost frame at the failure."""
    top_line: int | None = None
    """The line number of the script's outermost frame at the failure, which shows how far the run got."""
    in_script: bool = False
    """The exception came from the user's own frame, not from Python code that it called."""
    deliberate: bool = False
    """One of the user's own checks failed the run: `assert`, `raise`, or a testing function."""
    part: str = ""
    """For a documented bug's script: the name of the check that failed."""
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    logged: str = ""
    """What the user's own code logged or wrote to stderr, without log prefixes or traceback frames."""
    prints: tuple[tuple[int, int, str], ...] = ()
    """If requested, for each print: the script's line numbers, as in `line` and `top_line`, and the text."""
    signal_at_exit: str = ""
    """The signal that killed the process as it exited, after the run had already failed."""
    truncated: bool = False
    matched: str | None = None
    """The `--match` pattern, if it was found in output that was too long to keep whole."""
    seconds: float = 0.0
    """The run's duration, without the import of torch or Python's shutdown."""
    limit: float | None = None
    """The run's timeout in seconds, if known."""
    seed: int | None = None
    forked: bool = False
    random: bool = False
    """The run drew random numbers without seeding them."""
    versions: tuple[str, ...] = ()
    """Version strings, such as torch's, that may appear in the script's output."""
    runtime: Runtime = Runtime()
    packages: tuple[tuple[str, str], ...] = ()
    """The name and version of each package that was installed along with torch."""
    value: Any = None
    """For a documented bug's script: what its check returned."""
    fixes: tuple[str, ...] | None = None
    """The names of the `repro.fixes` replacements that the run used, or None if it did not load them."""
    files: tuple[tuple[str, str], ...] = ()
    """If requested: each file that the run wrote, and the key under which its contents are stored."""
    overwrote: tuple[str, ...] = ()
    """The user's files and folders that the run changed or removed in its private copy. They are intact."""
    measured: float | None = None
    """With `--metric`: the seconds or the peak bytes that the user's own code took."""
    place: str = ""
    """The file and line of the failure, for a target that is not one script."""
    test: str = ""
    """The pytest id of the test that this record describes, or of a file that could not be collected."""
    tests: "tuple[Observation, ...]" = ()
    """For a test suite: each test's record. The outer `outcome` then says only whether pytest finished."""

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
        """The failure in one line, followed by the line of code where it happened."""
        first, _, rest = _COLOUR.sub("", self.error).strip().partition("\n")
        # A line that ends in a comma, like a printed tensor's first row, is marked as cut short.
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
    """Returns the names of the `repro.fixes` replacements that any run used, or None if none loaded them."""
    applied = [run.fixes for run in runs if run.fixes is not None]
    return tuple(sorted({name for names in applied for name in names})) if applied else None

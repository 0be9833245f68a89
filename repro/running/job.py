"""What to run, and within which limits."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from repro.model.point import Point
from repro.model.traits import Traits

DEFAULT_TIMEOUT = 120.0
DEFAULT_OUTPUT_BYTES = 256_000


@dataclass(frozen=True)
class Limits:
    timeout: float = DEFAULT_TIMEOUT
    memory_bytes: int | None = None
    """Resident memory of the whole process tree. None is half of the machine that runs it."""
    output_bytes: int = DEFAULT_OUTPUT_BYTES


@dataclass(frozen=True)
class CheckCall:
    name: str
    size: int
    device: str
    seed: int


@dataclass(frozen=True)
class Job:
    """One run. Plain data, so that it can be sent to another machine."""

    kind: Literal["script", "pytest", "list", "check"]
    """`list` names a reproducer's checks, and `check` calls one."""
    source: str
    path: Path | None = None
    """The file that the source came from, whose neighbours it can use."""
    test: str | None = None
    check: CheckCall | None = None
    device: str | None = None
    fixed: bool = False
    seed: int | None = None
    sandbox: bool = False
    full: bool = False
    requirements: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    limits: Limits = Limits()
    traits: Traits = field(default_factory=Traits)
    match: str | None = None
    """A pattern to look for in output that is too long to keep."""

    def at(self, point: Point) -> "Job":
        """With what the point adds to its build."""
        return replace(
            self,
            full=point.whole,
            requirements=(*self.requirements, *point.packages),
            variables=point.variables,
        )

"""The results of `repro envs`. docs/environments.md describes their fields."""

from dataclasses import dataclass
from typing import Literal

from repro.model.record import Record, Result
from repro.model.results import Problem


@dataclass(frozen=True, kw_only=True)
class Row(Record):
    id: str
    label: str
    kind: str
    version: str | None
    full_version: str | None
    source: str | None
    python: str | None
    slim: bool | None
    path: str | None


@dataclass(frozen=True, kw_only=True)
class CachedRow(Row):
    bytes: int
    own_bytes: int
    last_used: str
    in_use: bool


@dataclass(frozen=True, kw_only=True)
class CacheSummary(Record):
    path: str
    bytes: int
    limit_bytes: int


@dataclass(frozen=True, kw_only=True)
class ListResult(Result):
    command: Literal["envs list"] = "envs list"
    environments: tuple[CachedRow, ...]
    installed: tuple[Row, ...]
    available: tuple[Row, ...]
    cache: CacheSummary


@dataclass(frozen=True, kw_only=True)
class InstallResult(Result):
    command: Literal["envs install"] = "envs install"
    environments: tuple[Row, ...]
    problems: tuple[Problem, ...]
    installs: int
    downloaded_bytes: int

    @property
    def sole_failure(self) -> str | None:
        """The error message, if every build failed with the same one."""
        messages = {problem.message for problem in self.problems}
        return messages.pop() if len(messages) == 1 and not self.environments else None


@dataclass(frozen=True, kw_only=True)
class RemoveResult(Result):
    command: Literal["envs remove", "envs prune"]
    removed: tuple[Row, ...]
    kept: tuple[Row, ...]
    freed_bytes: int
    cache: CacheSummary


@dataclass(frozen=True, kw_only=True)
class DoctorCheck(Record):
    topic: str
    state: Literal["ok", "warning", "problem"] = "ok"
    """A `problem` prevents installing torch. A `warning` only disables some feature."""
    found: str
    remedy: str | None = None


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    command: Literal["envs doctor"] = "envs doctor"
    checks: tuple[DoctorCheck, ...]

    @property
    def has_problems(self) -> bool:
        return any(check.state == "problem" for check in self.checks)

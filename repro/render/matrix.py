"""A run's rows, arranged as targets by builds, and the phrases that both of its views use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.model.results import Check, RunResult, RunRow, Statement

NO_ANSWER = "no answer"


@dataclass(frozen=True)
class Matrix:
    builds: dict[str, str]
    """Labels by id, oldest first."""
    rows: dict[str, dict[str, RunRow]]
    """By target, then build id."""

    @classmethod
    def of(cls, result: RunResult) -> "Matrix":
        rows: dict[str, dict[str, RunRow]] = {}
        for row in result.results:
            rows.setdefault(row.target, {})[row.id] = row
        fullest_first = sorted(rows.values(), key=len, reverse=True)
        builds = {id: row.label for by_build in fullest_first for id, row in by_build.items()}
        for problem in result.problems:
            rows.setdefault(problem.target or "", {})
            if problem.id:
                builds.setdefault(problem.id, problem.version or problem.id)
        return cls(builds, rows)

    def verdict(self, target: str, build_id: str) -> str:
        row = self.rows[target].get(build_id)
        return row.verdict if row else NO_ANSWER

    def latest_failure(self, target: str) -> RunRow | None:
        """The row that says most about a target: the newest bad one, else the newest that is not good."""
        failures = [row for row in self.rows[target].values() if row.verdict != "good"]
        return max(reversed(failures), key=lambda row: row.verdict == "bad", default=None)

    def criterion(self, target: str) -> Statement | None:
        """That of the failure which is shown, or else of any row that has one."""
        rows = (self.latest_failure(target), *self.rows[target].values())
        return next((row.criterion for row in rows if row and row.criterion), None)


def side_by_side(checks: Sequence[Check]) -> Iterator[tuple[Check, str, str]]:
    """Each stock check, with its result and the fix's in words."""
    fixed = {_key(check): check for check in checks if check.implementation == "fixed"}
    for check in checks:
        if check.implementation == "stock":
            yield check, _in_words(check), _in_words(fixed[_key(check)]) if _key(check) in fixed else ""


def problem_lines(result: RunResult) -> list[str]:
    """A build that could not be installed is named once, not for every target."""
    lines = (f"{problem.version or problem.target}: {problem.message}" for problem in result.problems)
    return list(dict.fromkeys(lines))


def unexpected_lines(result: RunResult) -> list[str]:
    return [f"{row.target} on {row.label}: {line}" for row in result.results for line in row.unexpected or ()]


def _key(check: Check) -> tuple[str, str, int]:
    return check.name, check.device, check.size


def _in_words(check: Check) -> str:
    if check.skipped is not None:
        return f"skipped: {check.skipped}"
    return (
        f"crashed: {check.crashed}" if check.crashed is not None else f"{check.errors:,} of {check.total:,}"
    )

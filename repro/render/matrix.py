"""The results of `repro run` as a grid, and the sentences about them that terminal and Markdown share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from repro.model.results import Check, RunResult, RunRow, Statement
from repro.render.fixes import NO_FIX
from repro.render.text import counted, excerpt

NO_ANSWER = "no answer"
MOST_TESTS_SHOWN = 20
MOST_ALIKE_SHOWN = 3

INCOMPLETE = "Incomplete: the work was stopped early, so some runs were not made."


@dataclass(frozen=True)
class Matrix:
    """The results of `repro run`, with a row for each script or test and a column for each torch build."""

    builds: dict[str, str]
    """The builds' labels by id, oldest first."""
    rows: dict[str, dict[str, RunRow]]
    """The results by the name of the script or test, and then by build id."""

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

    @property
    def has_tests(self) -> bool:
        return any(row.suite for rows in self.rows.values() for row in rows.values())

    def without_uniform_tests(self) -> "Matrix":
        """Drops the tests that always pass or are always skipped. A small suite stays whole."""
        if not self.has_tests or len(self.rows) <= MOST_TESTS_SHOWN:
            return self
        quiet = ({"good"}, {"skipped"})
        return self._with(test for test in self.rows if set(self._verdicts(test)) not in quiet)

    def worth_showing(self) -> "Matrix":
        """Shortens a large suite for display. A small suite stays whole.

        Tests that always pass or are always skipped are dropped. Where many tests have the same verdict on
        each build, only the first few are kept.
        """
        if (mixed := self.without_uniform_tests()) is self:
            return self
        alike: dict[tuple[str, ...], list[str]] = {}
        for test in mixed.rows:
            alike.setdefault(self._verdicts(test), []).append(test)
        shown = {test for tests in alike.values() for test in tests[:MOST_ALIKE_SHOWN]}
        return self._with(test for test in self.rows if test in shown)

    def _with(self, targets: Iterable[str]) -> "Matrix":
        return Matrix(self.builds, {target: self.rows[target] for target in targets})

    def _verdicts(self, target: str) -> tuple[str, ...]:
        return tuple(self.verdict(target, build_id) for build_id in self.builds)

    def verdict(self, target: str, build_id: str) -> str:
        row = self.rows[target].get(build_id)
        return NO_ANSWER if row is None else "skipped" if row.skipped else row.verdict

    def latest_failure(self, target: str) -> RunRow | None:
        """Returns the script's or test's result on its newest bad build, or else its newest non-good one."""
        failures = [row for row in self.rows[target].values() if row.verdict != "good"]
        return max(reversed(failures), key=lambda row: row.verdict == "bad", default=None)

    def criterion(self, target: str) -> Statement | None:
        """Returns what counted as the bug for this script or test, preferably in its latest failure."""
        rows = (self.latest_failure(target), *self.rows[target].values())
        return next((row.criterion for row in rows if row and row.criterion), None)


def hidden_line(matrix: Matrix) -> str:
    """Returns a sentence that counts the tests left out of a large suite's table, or "" if all are shown."""
    mixed, shown = len(matrix.without_uniform_tests().rows), len(matrix.worth_showing().rows)
    kinds = {
        "that passed, or were skipped, on every build": len(matrix.rows) - mixed,
        "with the same verdicts as one above": mixed - shown,
    }
    hidden = [f"{counted(count, 'test')} {kind}" for kind, count in kinds.items() if count]
    return f"Not shown: {'; '.join(hidden)}." if hidden else ""


def passing_lines(matrix: Matrix) -> list[str]:
    """Returns lines that say which builds pass every test. A skipped test does not count as passing."""

    def passing(tests: Sequence[str]) -> str:
        labels = [
            label
            for id, label in matrix.builds.items()
            if all(matrix.verdict(test, id) == "good" for test in tests)
        ]
        return ", ".join(labels) or "none"

    ran = [test for test, rows in matrix.rows.items() if not all(row.skipped for row in rows.values())]
    lines = [
        f"Builds that pass everything ({counted(len(matrix.rows), 'test')}): {passing(list(matrix.rows))}."
    ]
    if 0 < len(ran) < len(matrix.rows):
        lines.append(f"Apart from {len(matrix.rows) - len(ran)} that every build skips: {passing(ran)}.")
    return lines


def side_by_side(checks: Sequence[Check]) -> Iterator[tuple[Check, str, str]]:
    """Yields each check with two phrases: its result with torch's own operators, and with the fixes."""
    fixed = {check.case: check for check in checks if check.implementation == "fixed"}
    for check in checks:
        if check.implementation == "stock":
            yield check, _in_words(check), _in_words(fixed[check.case]) if check.case in fixed else ""


def remark_lines(rows: Iterable[RunRow]) -> list[str]:
    """Returns the failing checks' messages, such as an assertion's, with the builds that gave each."""
    said: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows:
        for check in row.checks or ():
            name = check.name + (" with the fix" if check.implementation == "fixed" else "")
            for key, figure in ({} if check.lacks_fix else check.figures or {}).items():
                if isinstance(figure, str) and (check.failed or check.other_fault):
                    said.setdefault((name, f"{key.replace('_', ' ')}: {figure}"), {})[row.label] = None
    return [f"{name} on {', '.join(labels)}, {excerpt(text)}" for (name, text), labels in said.items()]


def problem_lines(result: RunResult) -> list[str]:
    """Returns a line for each thing that could not be run. A build that failed to install appears once."""
    lines = (f"{problem.version or problem.target}: {problem.message}" for problem in result.problems)
    return list(dict.fromkeys(lines))


def unexpected_lines(result: RunResult) -> list[str]:
    return [f"{row.target} on {row.label}: {line}" for row in result.results for line in row.unexpected or ()]


def _in_words(check: Check) -> str:
    if check.lacks_fix:
        return NO_FIX
    if check.skipped is not None:
        return f"skipped: {check.skipped}"
    return f"crashed: {check.crashed}" if check.crashed is not None else check.in_words.removesuffix(" wrong")

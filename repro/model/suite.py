"""A suite's runs, as each of its tests saw them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from repro.model.observation import Observation

_NOT_COLLECTED = Observation("skipped", message="not collected")


class SuiteRun:
    def __init__(self, run: Observation) -> None:
        self.run = run
        self._by_id = {test.test: test for test in run.tests}
        self._as_runs: dict[str, tuple[Observation, Observation]] = {}

    def entry(self, test: str) -> Observation | None:
        """The test's own outcome, or else that of the class, file or folder that failed to collect it."""
        if test in self._by_id:
            return self._by_id[test]
        return next((self._by_id[name] for name in holders(test) if name in self._by_id), None)

    def outcome(self, test: str) -> Observation:
        """What stopped the whole run also stopped the tests that it did not reach."""
        return self.entry(test) or (replace(_NOT_COLLECTED, test=test) if self.run.passed else self.run)

    def as_run(self, outcome: Observation) -> Observation:
        """A search asks again at every step, so the answer is kept."""
        kept = self._as_runs.get(outcome.test)
        if kept is None or kept[0] is not outcome:
            kept = self._as_runs[outcome.test] = outcome, self._with_facts(outcome)
        return kept[1]

    def _with_facts(self, outcome: Observation) -> Observation:
        run = self.run
        return replace(
            outcome,
            runtime=run.runtime,
            packages=run.packages,
            seed=run.seed,
            limit=run.limit,
            fixes=run.fixes,
            tests=(),
        )


def tests_in(runs: Iterable[Observation]) -> list[str]:
    """By file, in the order of running. A file stands for itself only where no run collected its tests."""
    names = dict.fromkeys(test.test for run in runs for test in run.tests)
    collected = {holder for name in names for holder in holders(name)}
    return sorted((name for name in names if name not in collected), key=file_of)


def file_of(test: str) -> str:
    return test.partition("::")[0]


@lru_cache(maxsize=4096)
def holders(test: str) -> tuple[str, ...]:
    """The innermost first."""
    parts = test.partition("[")[0].split("::") if "::" in test else [test]
    within_file = ("::".join(parts[:end]) for end in range(len(parts) - 1, 0, -1))
    return (*within_file, *map(str, PurePosixPath(parts[0]).parents))

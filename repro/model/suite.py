"""Splits the runs of a test suite into one outcome for each test."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from repro.model.observation import Observation

WHOLE = "(pytest itself)"
"""The test id given to a failure that belongs to no test, such as a crash after the last one."""

_NOT_COLLECTED = Observation("skipped", message="not collected")
_VERSION = re.compile(r"\d+(\.\d+)+[\w.+]*")


class SuiteRun:
    """One pytest run, in which each test's outcome can be looked up by its id."""

    def __init__(self, run: Observation) -> None:
        self.run = run
        self._by_id = {test.test: test for test in run.tests}
        self.versioned: dict[str, list[str]] = defaultdict(list)
        """The test ids with a version in their parameters, grouped: `test[2.5.1]` is under `test[*]`."""
        for test in run.tests:
            function, bracket, parameters = test.test.partition("[")
            if "::" in function and (masked := _VERSION.sub("*", parameters)) != parameters:
                alike = self.versioned[name := function + bracket + masked]
                self._by_id.setdefault(_numbered(name, len(alike)), test)
                alike.append(test.test)
        self._as_runs: dict[str, tuple[Observation, Observation]] = {}

    def names(self, varying: set[str]) -> list[str]:
        """Returns this run's test ids, with `test[2.5.1]` renamed to `test[*]` if `varying` has `test[*]`."""
        renamed = {
            test: _numbered(name, number)
            for name in varying
            for number, test in enumerate(self.versioned.get(name, ()))
        }
        return [renamed.get(test.test, test.test) for test in self.run.tests]

    def entry(self, test: str) -> Observation | None:
        """Returns the test's outcome, or None if the run has none.

        If pytest could not collect the test's class, file or folder, that outcome is returned instead.
        """
        if test in self._by_id:
            return self._by_id[test]
        return next((self._by_id[name] for name in parents_of(test) if name in self._by_id), None)

    def outcome(self, test: str) -> Observation:
        """Returns the test's outcome. A test that the run never reached gets the whole run's failure."""
        if test == WHOLE:
            return self.run
        return self.entry(test) or (replace(_NOT_COLLECTED, test=test) if self.run.passed else self.run)

    def as_run(self, outcome: Observation) -> Observation:
        """Returns a test's outcome as a run of its own, with the suite's environment, seed and time limit.

        It is cached, as searches ask often.
        """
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


def tests_in(runs: Sequence[SuiteRun]) -> list[str]:
    """Returns the ids of the tests in these runs, by file and then in running order.

    A file or class that pytest could not collect is normally left out, as each of its tests gets that
    failure. It is listed if no run has a test inside it, or if the same run has both the failure and such a
    test.
    """
    varying = _varying(runs)
    names = dict.fromkeys(name for one in runs for name in one.names(varying))
    collected = {holder for name in names for holder in parents_of(name)}
    for one in runs:
        failed = {test.test for test in one.run.tests if test.outcome != "skipped"} & collected
        collected -= {holder for test in one.run.tests if failed for holder in parents_of(test.test)} & failed
    whole = [WHOLE] if any(one.run.tests and not one.run.passed for one in runs) else []
    return sorted((name for name in names if name not in collected), key=file_of) + whole


def _varying(runs: Sequence[SuiteRun]) -> set[str]:
    """Returns a name such as `test[*]` for each test whose id has a version that differs between runs.

    For example, one run has `test[2.5.1]` and another `test[2.6.0]`. They count as one test only if every run
    that has such ids has the same number of them.
    """
    lists: dict[str, list[list[str]]] = defaultdict(list)
    for run in runs:
        for name, ids in run.versioned.items():
            lists[name].append(ids)
    return {
        name
        for name, seen in lists.items()
        if len(set(map(len, seen))) == 1 and len(set(map(frozenset, seen))) > 1
    }


def _numbered(name: str, earlier: int) -> str:
    return f"{name} #{earlier + 1}" if earlier else name


def file_of(test: str) -> str:
    return test.partition("::")[0]


@lru_cache(maxsize=4096)
def parents_of(test: str) -> tuple[str, ...]:
    """Returns the ids of the classes, file and folders that contain a test, innermost first."""
    parts = test.partition("[")[0].split("::") if "::" in test else [test]
    within_file = ("::".join(parts[:end]) for end in range(len(parts) - 1, 0, -1))
    return (*within_file, *map(str, PurePosixPath(parts[0]).parents))

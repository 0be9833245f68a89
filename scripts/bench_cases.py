"""Bisect every script in tests/cases on real releases, beside classic bisection.

    .venv/bin/python scripts/bench_cases.py [CASE...]

Each search is made to see an empty cache, so `installs` is what a first search needs. The releases really
come from your cache, so after the first time `seconds` is the time spent running. Exits 1 on a wrong answer.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from repro.builds.model import BuildOptions, Environment
from repro.builds.provider import Provider
from repro.commands.bisect import BisectPlan, bisect_target
from repro.commands.lab import Lab
from repro.commands.trials import ScriptTrial
from repro.model.point import Build
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.job import DEFAULT_TIMEOUT, Limits
from repro.targets.load import load_target
from repro.targets.model import Target

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"

Changes = list[tuple[str, str, str]]


class SeeminglyEmptyCache(Provider):
    def __init__(self, first_costs: dict[str, float]) -> None:
        super().__init__(BuildOptions(), Progress())
        self.first_costs = first_costs
        self.opened: set[str] = set()

    def install_cost(self, build: Build) -> float:
        return 0 if build.id in self.opened else self.first_costs[build.id]

    def environment(  # type: ignore[override]
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = ()
    ) -> AbstractContextManager[Environment]:
        self.opened.add(build.id)
        return super().environment(build, full=full, requirements=requirements)


@dataclass(frozen=True)
class Score:
    right: bool
    installs: int
    seconds: float

    def __str__(self) -> str:
        return f"{'right' if self.right else 'WRONG'} {self.installs:8} {self.seconds:7.0f}"


def ours(target: Target, builds: list[Build], lab: Lab, bad: Build | None, exhaustive: bool) -> Changes:
    result = bisect_target(target, builds, lab, BisectPlan(bad=bad, exhaustive=exhaustive))
    return [(change.kind, change.before, change.after) for change in result.changes]


def classic(target: Target, builds: list[Build], lab: Lab, bad: Build | None, exhaustive: bool) -> Changes:
    """One change between two ends that differ, one run each, and any failure is the bug."""

    def fails(index: int) -> bool:
        (run,) = lab.executor.perform(builds[index], ScriptTrial(lab.job_for(target)))
        return not run.passed

    low, high = 0, len(builds) - 1
    low_fails, high_fails = fails(low), fails(high)
    if low_fails == high_fails:
        if bad is None or low_fails:
            return []
        high = builds.index(bad)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fails(middle) == low_fails else (low, middle)
    return [("fixed" if low_fails else "introduced", builds[low].version, builds[high].version)]


def costs_when_empty() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, REPRO_CACHE_DIR=empty):
        provider = Provider(BuildOptions(), Progress())
        return {build.id: provider.install_cost(build) for build in provider.builds()}


def main() -> int:
    case_options = argparse.ArgumentParser()
    case_options.add_argument("--bad")
    case_options.add_argument("--all", action="store_true")
    case_options.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT)
    cases = json.loads((CASES / "expected.json").read_text())
    first_costs = costs_when_empty()
    print(f"{'':28}repro installs seconds   classic installs seconds")
    rows = []
    for name in sys.argv[1:] or cases:
        options = case_options.parse_args(cases[name]["options"])
        expected = [(change["kind"], change["before"], change["after"]) for change in cases[name]["changes"]]
        target, scores = load_target(str(CASES / f"{name}.py")), []
        for method in (ours, classic):
            source, started = SeeminglyEmptyCache(first_costs), time.monotonic()
            bad = source.find(options.bad) if options.bad else None
            with Lab(LocalExecutor(source, Progress()), limits=Limits(options.timeout)) as lab:
                found = method(target, source.builds(), lab, bad, options.all)
            scores.append(Score(found == expected, len(source.opened), time.monotonic() - started))
            if method is ours and found != expected:
                print(f"{name}: found {found}", file=sys.stderr)
        print(f"{name:28}{scores[0]}     {scores[1]}", flush=True)
        rows.append((options.all, scores))
    for column, method_name in enumerate(("repro", "classic")):
        searches = [scores[column] for exhaustive, scores in rows if not exhaustive]
        print(f"{method_name}: {sum(scores[column].right for _, scores in rows)} of {len(rows)} right")
        if searches:
            installs, seconds = mean(s.installs for s in searches), mean(s.seconds for s in searches)
            print(f"  without --all: {installs:.1f} installs and {seconds:.0f} s on average")
    return 0 if all(scores[0].right for _, scores in rows) else 1


if __name__ == "__main__":
    sys.exit(main())

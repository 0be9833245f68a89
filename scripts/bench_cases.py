"""Bisect every script in tests/cases on real releases, beside classic bisection.

    .venv/bin/python scripts/bench_cases.py [--no-classic] [CASE...]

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

from repro.axes.axis import Axis
from repro.axes.releases import release_axis
from repro.builds.model import BuildOptions, Environment
from repro.builds.provider import Provider
from repro.commands.bisect.script import search_script
from repro.commands.options import BisectOptions
from repro.model.point import Build
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.job import DEFAULT_TIMEOUT, Limits
from repro.running.repeats import Repeats
from repro.running.runner import Runner, Settings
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
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = (), gpu: bool = False
    ) -> AbstractContextManager[Environment]:
        self.opened.add(build.id)
        return super().environment(build, full=full, requirements=requirements, gpu=gpu)


@dataclass(frozen=True)
class Score:
    right: bool
    installs: int
    seconds: float

    def __str__(self) -> str:
        return f"{'right' if self.right else 'WRONG'} {self.installs:8} {self.seconds:7.0f}"


def ours(target: Target, axis: Axis, runner: Runner, options: BisectOptions) -> Changes:
    return [
        (change.kind, change.before, change.after)
        for change in search_script(target, axis, runner, options).changes
    ]


def classic(target: Target, axis: Axis, runner: Runner, options: BisectOptions) -> Changes:
    """One change between two ends that differ, one run each, and any failure is the bug."""
    builds, bad = [point.build for point in axis.points], options.bad and axis.find(options.bad).build

    def fails(index: int) -> bool:
        (run,) = runner.observe(axis.points[index], Repeats(runner.job_for(target)))
        return not run.passed

    low, high = 0, len(builds) - 1
    low_fails, high_fails = fails(low), fails(high)
    if low_fails == high_fails:
        if not bad or low_fails:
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
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("cases", nargs="*")
    command.add_argument("--no-classic", action="store_true")
    arguments = command.parse_args()
    methods = {"repro": ours} if arguments.no_classic else {"repro": ours, "classic": classic}
    cases = json.loads((CASES / "expected.json").read_text())
    first_costs = costs_when_empty()
    print(" " * 28 + "   ".join(f"{name} installs seconds" for name in methods))
    rows = []
    for name in arguments.cases or cases:
        options = case_options.parse_args(cases[name]["options"])
        expected = [(change["kind"], change["before"], change["after"]) for change in cases[name]["changes"]]
        target, scores = load_target(str(CASES / f"{name}.py")), []
        for method in methods.values():
            source, started = SeeminglyEmptyCache(first_costs), time.monotonic()
            settings = Settings(Limits(options.timeout))
            with Runner(LocalExecutor(source, Progress()), settings) as runner:
                found = method(
                    target, release_axis(source), runner, BisectOptions(bad=options.bad, all=options.all)
                )
            scores.append(Score(found == expected, len(source.opened), time.monotonic() - started))
            if method is ours and found != expected:
                print(f"{name}: found {found}", file=sys.stderr)
        print(f"{name:28}" + "     ".join(map(str, scores)), flush=True)
        rows.append((options.all, scores))
    for column, method_name in enumerate(methods):
        searches = [scores[column] for exhaustive, scores in rows if not exhaustive]
        print(f"{method_name}: {sum(scores[column].right for _, scores in rows)} of {len(rows)} right")
        if searches:
            installs, seconds = mean(s.installs for s in searches), mean(s.seconds for s in searches)
            print(f"  without --all: {installs:.1f} installs and {seconds:.0f} s on average")
    return 0 if all(scores[0].right for _, scores in rows) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Run every script in tests/cases on every release, and save what happened for the search's tests.

.venv/bin/python scripts/record_cases.py
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.model.observation import Observation, Runtime
from repro.render.terminal.console import ConsoleProgress
from repro.running.executor import LocalExecutor
from repro.running.job import Job, Limits
from repro.targets.model import Script
from repro.targets.traits import traits_of

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"
# For the cases that hang, which otherwise end within a second.
HANG_LIMITS = Limits(timeout=4)
# A flaky case is repeated on the releases that are known to have it, so that its failure is on record too.
FLAKY_RUNS = 25


def essentials(run: Observation) -> dict[str, Any]:
    """What verdicts depend on, without what names this machine or differs on every release."""
    printed_version = run.runtime.full_version if (run.runtime.full_version or "") in run.stdout else None
    runtime = Runtime(full_version=printed_version)
    return replace(
        run, stderr="", traceback="", seconds=0, forked=False, versions=(), runtime=runtime
    ).to_json()


def has_bug(case: dict[str, Any], version: str) -> bool:
    bad = [span for span in case["releases"] if span.get("verdict") == "bad"]
    return any(Version(span["from"]) <= Version(version) <= Version(span["to"]) for span in bad)


def main() -> None:
    progress = ConsoleProgress()
    provider = Provider(BuildOptions(), progress)
    expected = json.loads((CASES / "expected.json").read_text())
    builds = provider.builds()
    seen: dict[str, dict[str, list[str]]] = {name: {} for name in expected}
    for build in builds:
        progress.notice(build.version)
        with LocalExecutor(provider, progress).session(build) as session:
            for name, case in expected.items():
                limits = HANG_LIMITS if "--timeout" in case["options"] else Limits()
                script = Script(name, (CASES / f"{name}.py").read_text())
                job = Job("script", script.source, limits=limits, traits=traits_of(script))
                runs = [session.run(job, fork=True)]
                if runs[0].random and "--bad" in case["options"] and has_bug(case, build.version):
                    runs += [session.run(job, fork=True) for _ in range(FLAKY_RUNS)]
                for run in {run.passed: run for run in runs}.values():
                    seen[name].setdefault(json.dumps(essentials(run)), []).append(build.version)
    lines = [
        json.dumps({"case": name, "releases": " ".join(versions), "observation": json.loads(run)})
        for name, runs_of_case in seen.items()
        for run, versions in runs_of_case.items()
    ]
    header = json.dumps({"format": 1, "releases": " ".join(build.version for build in builds)})
    (CASES / "recorded.jsonl").write_text("\n".join([header, *lines]) + "\n")


if __name__ == "__main__":
    main()

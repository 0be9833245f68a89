"""Run the scripts of the reports in tests/cases/reports on every release, and save what happened.

    .venv/bin/python scripts/record_reports.py

The tests replay whole searches from that. Only scripts and releases that are not on record are run, so this
is quick after a change to the reader. A report about time is left out, since a timing is only of its moment.
"""

import hashlib
import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.commands.criterion import metric_for
from repro.commands.options import RunOptions
from repro.commands.sharing import Sharing
from repro.criteria.steadiness import SEED
from repro.model.observation import Observation, Runtime
from repro.model.point import Build
from repro.render.terminal.console import ConsoleProgress
from repro.running.executor import LocalExecutor
from repro.running.job import Job
from repro.targets.load import load_target
from repro.targets.model import Script
from repro.targets.traits import traits_of

REPORTS = Path(__file__).resolve().parents[1] / "tests/cases/reports"
RECORD = REPORTS.with_name("recorded_reports.jsonl")
TRACEBACK_CHARACTERS = 600

Key = tuple[str, str, bool]
"""A script's digest, a release, and whether the run was seeded."""


def wanted() -> dict[str, tuple[Script, Version, Version]]:
    """Each script by its digest, with the first and last release that its search may run."""
    scripts: dict[str, tuple[Script, Version, Version]] = {}
    for name, truth in json.loads((REPORTS / "expected.json").read_text()).items():
        options = dict(zip(truth["options"][::2], truth["options"][1::2], strict=True))
        report = load_target(str(REPORTS / name), device=options.get("--device"))
        assert isinstance(report, Script)
        first, last = truth.get("recorded") or (options.get("--from", "0"), options.get("--to", "99"))
        for script in () if metric_for(report, RunOptions()) else (report, *report.alternatives):
            digest = hashlib.sha256(script.source.encode()).hexdigest()[:12]
            _, since, until = scripts.get(digest, (script, Version(first), Version(last)))
            scripts[digest] = script, min(since, Version(first)), max(until, Version(last))
    return scripts


def essentials(run: Observation) -> str:
    """What verdicts depend on, without what names this machine or differs on every release."""
    run = Sharing("run", [], RunOptions()).without_paths(run)
    unindented = "".join(line for line in run.traceback.splitlines(keepends=True) if line[:1].strip())
    warnings = "".join(line for line in run.stderr.splitlines(keepends=True) if "Warning: " in line)
    run = replace(run, traceback=unindented[-TRACEBACK_CHARACTERS:], stderr=warnings, seconds=0, seed=None)
    return json.dumps(replace(run, versions=(), packages=(), runtime=Runtime()).to_json())


def main() -> None:
    progress, scripts = ConsoleProgress(), wanted()
    provider = Provider(BuildOptions(), progress)
    entries = map(json.loads, RECORD.read_text().splitlines() if RECORD.exists() else ())
    seen: dict[Key, str] = {
        (entry["script"], version, entry["seeded"]): json.dumps(entry["observation"])
        for entry in entries
        for version in entry["releases"].split()
        if entry["script"] in scripts
    }

    def record(build: Build) -> None:
        with LocalExecutor(provider, progress).session(build) as session:
            for digest, (script, first, last) in scripts.items():
                if first <= Version(build.version) <= last and (digest, build.version, False) not in seen:
                    job = Job(script.kind, script.source, sandbox=True, traits=traits_of(script))
                    seen[digest, build.version, False] = essentials(run := session.run(job))
                    if run.random and run.stdout:
                        seen[digest, build.version, True] = essentials(session.run(replace(job, seed=SEED)))
        progress.notice(build.version)

    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(record, provider.builds()))
    finally:
        releases = defaultdict(list)
        for digest, version, seeded in sorted(seen, key=lambda key: (key[0], key[2], Version(key[1]))):
            releases[digest, seeded, seen[digest, version, seeded]].append(version)
        lines = (
            {
                "script": digest,
                "seeded": seeded,
                "releases": " ".join(versions),
                "observation": json.loads(run),
            }
            for (digest, seeded, run), versions in releases.items()
        )
        RECORD.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


if __name__ == "__main__":
    main()

"""Lets `--resume` move runs from a journal into today's store.

A journal is the file in which older versions (commit 491d39d) kept interrupted runs. It is found by hashing
the command, so only the same command can find it. Do not change `_JOB`, `_LIMITS` or `_SWEEP`, since the
hashes must match the old ones.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from repro.builds.cache.location import cache_root
from repro.commands.options import BisectOptions, RunOptions
from repro.commands.run_plans import all_runs_of, one_run_of
from repro.credentials import Secrets
from repro.model.observation import Observation
from repro.model.point import Point
from repro.running.job import Job
from repro.running.keys import fingerprint
from repro.running.neighbours import local_sources
from repro.running.run_plan import RunPlan
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.targets.model import Target

_JOB = "kind source path test check device fixed seed sandbox full requirements"
_LIMITS = "timeout memory_bytes output_bytes"
_SWEEP = "size_name default_size sizes devices seeds implementations"

_Task = tuple[str, RunPlan]
"""The hash that names a task in the journal, and today's description of the same runs."""


def convert_run_journal(
    references: Sequence[str],
    targets: Sequence[Target],
    points: Sequence[Point],
    runner: Runner,
    options: RunOptions,
    identity: object,
) -> None:
    plan = (
        f"RunPlan(sizes={options.sizes!r}, trials={options.trials or 1}, runs={options.runs or 1}, "
        f"match={options.match!r}, fixed={options.fixed}, check={options.check})"
    )
    arguments = (references or None, options.torch, options.env or None, plan, identity)
    _convert(_journal("run", *arguments), _run_tasks(targets, runner, options), points, runner)


def convert_bisect_journal(
    target: Target, points: Sequence[Point], runner: Runner, options: BisectOptions, identity: object
) -> None:
    if not options.package:  # Journals distinguish builds of torch, but not a package's releases.
        journal = _journal("bisect", target.name, options.build, identity)
        _convert(journal, _bisect_tasks(target, runner), points, runner)


def _journal(command: str, *arguments: object) -> Path:
    return cache_root() / "journals" / f"{fingerprint(command, Path.cwd(), *arguments)}.jsonl"


def _run_tasks(targets: Sequence[Target], runner: Runner, options: RunOptions) -> Iterator[_Task]:
    for target in targets:
        run_plan = all_runs_of(target, runner.job_for(target), options)
        plan = (
            _fields(run_plan, _SWEEP)
            if isinstance(run_plan, Sweep)
            else {"runs": run_plan.runs, "match": options.match}
        )
        yield fingerprint({"job": _described(run_plan.job), **plan}, local_sources(run_plan.job)), run_plan


def _bisect_tasks(target: Target, runner: Runner) -> Iterator[_Task]:
    run_plan = one_run_of(target, runner.job_for(target))
    size = run_plan.checks and run_plan.checks.default_size
    yield fingerprint(_described(run_plan.job), local_sources(run_plan.job), size), run_plan


def _convert(journal: Path, tasks: Iterable[_Task], points: Sequence[Point], runner: Runner) -> None:
    """On `--resume`, moves the journal's matching runs into the store, and deletes the journal.

    The journal stays if none of its runs fit this command, or if they could not be saved.
    """
    if not runner.settings.resume or runner.settings.threads:  # No journal was made under --threads.
        return
    with suppress(OSError):
        written, saved = journal.stat().st_mtime_ns, _read(journal)
        converted = {
            runner.key(point, run_plan): runs
            for (task, run_plan), point in product(tasks, points)
            if (runs := saved.get((point.build.id, point.build.version, task)))
        }
        if converted:
            runner.store.add_earlier(written, converted, Secrets())
            journal.unlink()


def _read(journal: Path) -> dict[tuple[str, str, str], list[Observation]]:
    runs = defaultdict(list)
    for line in journal.read_bytes().splitlines():
        with suppress(ValueError, KeyError, TypeError):  # A kill can truncate a line.
            entry = json.loads(line)
            run = Observation.from_json(entry["observation"])
            runs[entry["build"], entry["version"], entry["task"]].append(run)
    return runs


def _described(job: Job) -> dict[str, object]:
    return {**_fields(job, _JOB), "limits": _fields(job.limits, _LIMITS)}


def _fields(record: object, names: str) -> dict[str, object]:
    return {name: getattr(record, name) for name in names.split()}

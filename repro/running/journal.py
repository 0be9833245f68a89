"""Reads journal format 1, in which earlier releases kept an interrupted command's runs.

A journal was named by a fingerprint of its command, and a task by one of its job. Those recipes are part of
the format, so they are spelt out here and must never follow the classes that they once described.
"""

import json
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from repro.model.observation import Observation
from repro.model.point import Build
from repro.running.conditions import fingerprint
from repro.running.job import Job
from repro.running.neighbours import local_sources
from repro.running.repeats import Repeats
from repro.running.sweep import Sweep
from repro.running.trial import Trial

_JOB = (
    "kind",
    "source",
    "path",
    "test",
    "check",
    "device",
    "fixed",
    "seed",
    "sandbox",
    "full",
    "requirements",
)
_LIMITS = ("timeout", "memory_bytes", "output_bytes")
_SWEEP = ("size_name", "default_size", "sizes", "devices", "seeds", "implementations")
_RUN_PLAN = ("sizes", "trials", "runs", "match", "fixed", "check")


class Journal:
    """`command` and `arguments` are what its name was made of."""

    def __init__(self, cache: Path, command: str, *arguments: object, match: str | None = None) -> None:
        self._path = cache / "journals" / f"{fingerprint(command, Path.cwd(), *arguments)}.jsonl"
        self._command, self._match = command, match

    @staticmethod
    def run_plan(*values: object) -> str:
        fields = (f"{name}={value!r}" for name, value in zip(_RUN_PLAN, values, strict=True))
        return f"RunPlan({', '.join(fields)})"

    def earlier(self, build: Build, trial: Trial) -> list[Observation]:
        if trial.job.threads or not self._runs:  # No journal was made under --threads.
            return []
        return self._runs.get((build.id, build.version, self._task(trial)), [])

    def delete(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    @cached_property
    def _runs(self) -> dict[tuple[str, str, str], list[Observation]]:
        runs = defaultdict(list)
        with suppress(OSError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    run = Observation.from_json(entry["observation"])
                    runs[entry["build"], entry["version"], entry["task"]].append(run)
        return runs

    def _task(self, trial: Trial) -> str:
        job, sources = _described(trial.job), local_sources(trial.job)
        if isinstance(trial, Sweep):
            return fingerprint({"job": job, **_fields(trial, _SWEEP)}, sources)
        assert isinstance(trial, Repeats)
        if self._command == "run":
            return fingerprint({"job": job, "runs": trial.runs, "match": self._match}, sources)
        return fingerprint(job, sources, trial.checks and trial.checks.default_size)


def _described(job: Job) -> dict[str, object]:
    return {**_fields(job, _JOB), "limits": _fields(job.limits, _LIMITS)}


def _fields(record: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(record, name) for name in names}

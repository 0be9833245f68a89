"""Describes each worker's hardware and software, and chooses the workers for a command."""

import asyncio
import hashlib
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from repro.builds.net.settings import load_settings
from repro.credentials import redact
from repro.errors import UsageError
from repro.model.results import Machine
from repro.model.traits import Traits
from repro.running.cluster.tuning import workers_variables
from repro.running.machine import MOST_JOBS_BY_DEFAULT, this_machine
from repro.running.sandbox import sandbox_problem
from repro.running.variables import tuning_in

PLACE = "repro"
"""The Dask resource that limits a worker's simultaneous runs to a few, as each may use every core."""


@dataclass(frozen=True)
class WorkerNeeds:
    """Whether a command needs Dask workers with a GPU, or with a working sandbox."""

    gpu: Literal["required", "preferred", "no"] = "no"
    sandbox: bool = False

    @classmethod
    def of(cls, targets: Iterable[Traits], device: str | None, *, sandbox: bool) -> "WorkerNeeds":
        if device == "cuda":
            return cls("required", sandbox)
        return cls("preferred" if not device and any(one.mentions_gpu for one in targets) else "no", sandbox)


@dataclass(frozen=True, eq=False)
class WorkerInfo:
    address: str
    name: str
    release: str
    code: str
    machine: Machine
    places: int
    """How many builds the worker can run at once."""
    conditions: tuple[str, ...]
    """Other things that could change a result: usable cores, GPU model, package index and variables."""
    gpu_resource: str | None = None
    """The Dask resource that stands for the worker's GPUs. None if it has none, or the command wants none."""
    gpus: int = 0
    sandbox_problem: str | None = None

    @property
    def kind(self) -> tuple[object, ...]:
        """The worker's hardware and settings. Two workers' results are comparable if this is equal."""
        return (*astuple(self.machine), *self.conditions, bool(self.gpus), bool(self.sandbox_problem))

    @property
    def peers(self) -> tuple[object, ...]:
        """A key that is equal for interchangeable workers: the same hardware, settings and copy of repro."""
        return self.kind, self.release, self.code, self.gpu_resource


def best_group(surveys: Sequence[WorkerInfo], wants: WorkerNeeds) -> list[WorkerInfo]:
    """Groups interchangeable workers, and returns the best group.

    It prefers GPUs and then a working sandbox, if `wants` asks for them, and then the most builds at once.
    """
    if wants.gpu == "required" and not any(survey.gpus for survey in surveys):
        raise UsageError(
            "--device cuda needs a worker that declares a GPU, and none does. "
            "Start one with `dask worker ADDRESS --resources GPU=1`."
        )
    groups = defaultdict(list)
    for survey in sorted(surveys, key=lambda survey: survey.name):
        groups[survey.peers].append(survey)
    return max(
        groups.values(),
        key=lambda group: (bool(group[0].gpus), not group[0].sandbox_problem, sum(s.places for s in group)),
    )


async def survey(wants: WorkerNeeds, dask_worker: Any) -> WorkerInfo:
    """Runs on a Dask worker, and describes it. If it has no limit on simultaneous runs, one is set."""
    if PLACE not in dask_worker.state.total_resources:
        await dask_worker.set_resources(**{PLACE: MOST_JOBS_BY_DEFAULT})
    return await asyncio.to_thread(_survey, wants, dask_worker)


@cache
def this_repro() -> tuple[str, str]:
    """Returns repro's version, and a digest of its code that distinguishes commits of one version."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[2].rglob("*")):
        if file.suffix in (".py", ".cpp", ".h"):
            digest.update(file.read_bytes())
    return version("torch-repro"), digest.hexdigest()[:8]


def _survey(wants: WorkerNeeds, worker: Any) -> WorkerInfo:
    declared = {name: int(amount) for name, amount in worker.state.total_resources.items() if amount >= 1}
    resource = next((name for name in declared if name.upper() == "GPU" and wants.gpu != "no"), None)
    conditions = (
        f"{len(os.sched_getaffinity(0))} usable cores" if hasattr(os, "sched_getaffinity") else "",
        _gpu_model() if resource else "",
        redact(load_settings().index or ""),
        *sorted(map("=".join, tuning_in(workers_variables(worker)).items())),
    )
    return WorkerInfo(
        worker.address,
        str(worker.name),
        *this_repro(),
        this_machine(),
        min(worker.state.nthreads, *(declared.get(name, 0) for name in (PLACE, resource or PLACE))),
        conditions,
        resource,
        declared[resource] if resource else 0,
        sandbox_problem() if wants.sandbox else None,
    )


def _gpu_model() -> str:
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    # Inside a job's allocation, or for a slice of a GPU, nvidia-smi may not know that number.
    for command in ([*query, f"--id={first}"], query):
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
            return said.stdout.partition("\n")[0]
    return ""

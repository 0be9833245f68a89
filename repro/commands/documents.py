"""The parts that every result document has."""

from collections.abc import Sequence

from repro.credentials import redact
from repro.model.observation import Observation, Runtime
from repro.model.point import Build
from repro.model.results import BuildFields, Problem


def build_fields(build: Build, runs: Sequence[Observation]) -> BuildFields:
    # A run that crashed could not be asked about threads.
    runtime = max((run.runtime for run in runs), key=lambda one: one.threads is not None, default=Runtime())
    return BuildFields(
        id=build.id,
        version=build.version,
        label=build.label,
        source=build.source,
        full_version=runtime.full_version,
        python=runtime.python,
        numpy=runtime.numpy,
        slim=runtime.slim,
        threads=runtime.threads,
        cpu_capability=runtime.cpu_capability,
        gpu=runtime.gpu,
        git_version=runtime.git_version,
    )


def error_text(run: Observation) -> str:
    """A failure in full. One without a traceback often explains itself on stderr."""
    return run.traceback or "\n".join([*run.stderr.splitlines()[-10:], run.error])


def problem(error: Exception, *, target: str | None = None, build: Build | None = None) -> Problem:
    return Problem(
        target=target,
        id=build.id if build else None,
        version=build.version if build else None,
        message=redact(str(error)),
    )

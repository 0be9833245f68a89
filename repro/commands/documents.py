"""Builds the parts that all commands' results share, and masks secrets in results."""

from collections.abc import Sequence
from typing import Any, TypeVar

from repro.commands.declaring import Options
from repro.credentials import Secrets, redact
from repro.model.observation import Observation, Runtime
from repro.model.point import Build, Point
from repro.model.results import Problem
from repro.model.texts import map_texts

T = TypeVar("T")


def without_secrets(result: T, words: Sequence[str], options: Options) -> T:
    """Returns the result with secrets masked.

    Commands call this after the verdicts are made, and before anything is shown or saved.
    """
    return map_texts(result, Secrets([*words, *options.words(also=())]).mask)


def build_fields(point: Point, runs: Sequence[Observation]) -> dict[str, Any]:
    """Returns keyword arguments for `BuildFields`: a build's id and version, its Python and the like."""
    # Prefer a run that reported its number of threads, which one that crashed could not do.
    runtime = max((run.runtime for run in runs), key=lambda one: one.threads is not None, default=Runtime())
    return {
        "id": point.id,
        "version": point.version,
        "label": point.label,
        "source": point.build.source,
        **vars(runtime),
    }


def error_text(run: Observation) -> str:
    """Returns a failed run's traceback, or else the end of its stderr, which often explains the error."""
    return run.traceback or "\n".join([*run.stderr.splitlines()[-10:], run.error])


def problem(error: Exception, *, target: str | None = None, build: Build | None = None) -> Problem:
    return Problem(
        target=target,
        id=build.id if build else None,
        version=build.version if build else None,
        message=redact(str(error)),
    )

"""The files of `--out`."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from repro.credentials import redact
from repro.errors import NoAnswerError, UsageError

if TYPE_CHECKING:
    from repro.model.record import Result

# These say nothing about the question, and consent is for each reader to give.
_LOCAL_FLAGS = {"--json", "--resume", "--yes", "-y"}
_LOCAL_OPTIONS = {"--out", "--jobs", "--cluster", "--repo"}


def prepare(folder: Path | None, inputs: Iterable[str] = ()) -> None:
    """Find out before the work, not after it, that its results could not be written."""
    if folder is None:
        return
    report = folder / "report.md"
    if os.path.exists(report) and any(os.path.exists(name) and report.samefile(name) for name in inputs):
        raise UsageError(f"The result would be written over its target, {report}. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --out."
        ) from error
    if not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write in {folder}. Choose another --out.")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoAnswerError(f"Cannot write the result in {folder}: {error.strerror}.") from error


def write_result(folder: Path, result: "Result", report: str) -> None:
    with writing(folder):
        (folder / "result.json").write_text(json.dumps(result.to_json(), indent=2) + "\n", "utf-8")
        (folder / "report.md").write_text(report, "utf-8", errors="backslashreplace")


def command_line() -> str:
    """This command, for someone else to repeat."""
    local = _LOCAL_OPTIONS - ({"--repo"} if any(word.startswith("--build") for word in sys.argv) else set())
    kept, words = ["repro"], iter(sys.argv[1:])
    for word in words:
        if word in local:
            next(words, None)
        elif word not in _LOCAL_FLAGS and word.partition("=")[0] not in local:
            kept.append(redact(word))
    return shlex.join(kept)

"""The files of `--out`."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from repro.errors import NoAnswerError, UsageError
from repro.model.results import Result

RESULT_FILE = "result.json"
REPORT_FILE = "report.md"


def prepare(folder: Path | None, inputs: Iterable[str] = ()) -> None:
    """Find out before the work, not after it, that its results could not be written."""
    if folder is None:
        return
    report = folder / REPORT_FILE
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


def save(result: Result, folder: Path, report: str | None = None, *, compact: bool = False) -> None:
    """`compact` gives one check a line, which is small enough to commit, with changes that can be read."""
    text = json.dumps(result.to_json(), indent=None if compact else 2)
    # Quotes inside JSON strings are escaped, so these can only be the starts of objects.
    for start in ('{"id": ', '{"name": ') if compact else ():
        text = text.replace(f" {start}", start).replace(start, f"\n{start}")
    with writing(folder):
        (folder / RESULT_FILE).write_text(text + "\n", "utf-8")
        if report is not None:
            (folder / REPORT_FILE).write_text(report, "utf-8", errors="backslashreplace")

"""Writes the files of `--out`, without replacing any file of the user's."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from repro.commands import written
from repro.errors import NoAnswerError, UsageError
from repro.model.results import Result

RESULT_FILE = "result.json"
REPORT_FILE = "report.md"
_OF_A_RESULT = (
    *(RESULT_FILE, REPORT_FILE, "shrunk.py", "shrunk_again.py"),
    *("timeline.png", "timeline.svg", "error-rate.png", "error-rate.svg", "error-rate.csv"),
)


def prepare(folder: Path | None, names: Iterable[str] = (), flag: str = "--out") -> None:
    """Creates the output folder, and checks that it is writable and that none of `names` is a user's file.

    Raises UsageError if not. Commands call this first, so that no work is wasted.
    """
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another {flag}."
        ) from error
    if not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write in {folder}. Choose another {flag}.")
    if _has_unrecorded_result(folder):
        names = (name for name in names if name not in _OF_A_RESULT)
    if theirs := written.users_files(folder, (folder / name for name in names)):
        raise UsageError(
            f"{theirs[0]} would be replaced, and is not as repro wrote it. Move it, or use another {flag}."
        )


def _has_unrecorded_result(folder: Path) -> bool:
    """Whether the folder has a result of `run`, `bisect` or `shrink` that is not in its record of files.

    The user may have edited that result's files, so `writing` renames them before it saves the new ones.
    """
    with suppress(OSError, ValueError, KeyError, TypeError):
        result = json.loads((folder / RESULT_FILE).read_bytes())
        is_ours = result["schema"] == 1 and result["command"] in ("run", "bisect", "shrink")
        return is_ours and RESULT_FILE not in written.recorded(folder)
    return False


def refuse_to_replace_target(folder: Path | None, references: Iterable[str]) -> None:
    """Raises UsageError if saving would overwrite the report.md that is being run, even if repro wrote it."""
    report = folder and folder / REPORT_FILE
    if report and report.exists() and any(os.path.exists(one) and report.samefile(one) for one in references):
        raise UsageError(f"The result would be written over its target, {report}. Choose another --out.")


@contextmanager
def writing(folder: Path, names: Sequence[str] = ()) -> Iterator[None]:
    """Wraps the writing of the named files, and records them as written by repro.

    A file that is not as repro wrote it, such as one that the user edited meanwhile, is first renamed.
    """
    files, earlier = [folder / name for name in names], written.recorded(folder) if names else {}
    try:
        for file in written.users_files(folder, files) if names else ():
            others = (file.with_stem(f"{file.stem}-yours-{number}") for number in count(1))
            file.rename(next(other for other in others if not os.path.lexists(other)))
        try:
            yield
        finally:
            with suppress(OSError):
                if names:
                    written.record(folder, files, earlier)
    except OSError as error:
        raise NoAnswerError(f"Cannot write the result in {folder}: {error.strerror}.") from error


def as_json(result: Result, *, compact: bool = False) -> str:
    """Returns the result as JSON.

    `compact` puts each check on one line, which is small enough to commit and gives readable diffs.
    """
    text = json.dumps(result.to_json(), indent=None if compact else 2)
    # Quotes inside JSON strings are escaped, so these can only be the starts of objects.
    for start in ('{"id": ', '{"name": ') if compact else ():
        text = text.replace(f" {start}", start).replace(start, f"\n{start}")
    return text + "\n"


def save_files(files: Mapping[str, bytes], folder: Path) -> None:
    with writing(folder, list(files)):
        for name, contents in files.items():
            (folder / name).write_bytes(contents)


def save(result: Result, folder: Path, report: str | None = None) -> None:
    texts = {RESULT_FILE: as_json(result), **({} if report is None else {REPORT_FILE: report})}
    with writing(folder, list(texts)):
        for name, text in texts.items():
            (folder / name).write_text(text, "utf-8", errors="backslashreplace")

"""Turns what the user typed, such as a file name, a URL or a documented bug's name, into a target to run."""

import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from repro.errors import UsageError
from repro.targets.catalogue.entries import entry_names, load_entry, reproducer_from_file
from repro.targets.command import MARK, is_program, load_command
from repro.targets.model import Script, Target
from repro.targets.script import load_script
from repro.targets.suites import as_suite, folder_suite, holds_tests, is_suite
from repro.text import MEGABYTE, decode, plain, read_stream, read_text

STANDARD_INPUT = "-"
# Saved plots make notebook files large. The text inside one still has the same limit as any report.
NOTEBOOK_LIMIT = 20 * MEGABYTE

_TARGET_SUFFIXES = {".py", ".md", ".markdown", ".txt", ".ipynb"}
_NOT_TARGETS = ("readme", "__init__", "conftest", "requirements", "license")


def split_command(words: Sequence[str], catalogues: Sequence[Path] = ()) -> tuple[list[str], list[str]]:
    """Splits the arguments into (names of targets, words of a command). At most one of the two is filled.

    What follows `--` is a command, unless its first word names a target, as in `-- report.md`.
    """
    if MARK not in words:
        return list(words), []
    before, after = list(words[: words.index(MARK)]), list(words[words.index(MARK) + 1 :])
    if not after or _is_reference(after[0], catalogues):
        return before + after, []
    if before:
        raise UsageError(
            f"Give either {before[0]} or a command. For its arguments, write `-- python FILE ARGS`."
        )
    return [], after


def load_target_or_suite(
    reference: str, *, catalogues: Sequence[Path] = (), device: str | None = None
) -> Target:
    """Like `load_target`, but also takes a shell script, and loads a file or folder of tests as a suite."""
    path = Path(reference)
    if reference not in entry_names(catalogues):
        if os.path.isdir(path) and not _is_entry(path) and holds_tests(path):
            return folder_suite(reference)
        if path.suffix == ".sh" and os.path.isfile(path):
            return load_command(["bash", reference])
    target = load_target(reference, catalogues=catalogues, device=device)
    return as_suite(target) if isinstance(target, Script) else target


def load_target(reference: str, *, catalogues: Sequence[Path] = (), device: str | None = None) -> Target:
    """Loads a documented bug by name, a script, a pytest id, a report, a GitHub URL, or `-` for stdin."""
    if reference == STANDARD_INPUT:
        return _report(_standard_input(), reference, device)
    if _is_url(reference):
        from repro.targets.report.github import fetch_issue

        return _report(fetch_issue(reference), reference, device)

    names = entry_names(catalogues)
    if reference in names:
        return load_entry(reference, catalogues)

    file, separator, test = (reference, "", "") if os.path.exists(reference) else reference.partition("::")
    path = Path(file)
    if not os.path.exists(file):
        raise _not_found(file, names)
    if separator:
        if path.suffix.lower() != ".py" or not test:
            raise UsageError(f"{reference} is not a pytest id. Write it as FILE.py::TEST.")
        return load_script(path, reference, test)
    if path.is_dir():
        if not _is_entry(path):
            raise UsageError(f"{reference} is a folder. Name one script or report in it.")
        path /= "reproducer.py"
    if path.suffix.lower() == ".py":
        script = load_script(path, reference)
        if script.claims:
            return script
        return reproducer_from_file(path.absolute(), script.source, reference) or script
    text = read_text(path, NOTEBOOK_LIMIT) if path.suffix.lower() == ".ipynb" else read_text(path)
    return _report(text, reference, device)


def expand(references: Sequence[str], catalogues: Sequence[Path] = ()) -> list[str]:
    """Replaces each folder in `references` by the scripts and reports in it.

    The folder of a test suite or of one documented bug is kept, since it is a single target.
    """
    expanded = []
    for reference in references:
        is_folder = reference != STANDARD_INPUT and os.path.isdir(reference)
        is_one = is_folder and (_is_entry(Path(reference)) or is_suite(Path(reference)))
        if is_folder and not is_one and reference not in entry_names(catalogues):
            expanded += _targets_in(reference)
        else:
            expanded.append(reference)
    return expanded


def _targets_in(folder: str) -> list[str]:
    try:
        found = [path.name for path in Path(folder).iterdir() if _is_target(path)]
    except OSError as error:
        raise UsageError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error
    if not found and holds_tests(Path(folder)):
        return [folder]
    if not found:
        raise UsageError(f"{folder} holds no scripts, reports or catalogue entries. Name another folder.")
    return [os.path.join(folder, name) for name in sorted(found)]


def _is_reference(word: str, catalogues: Sequence[Path]) -> bool:
    file = word.partition("::")[0]
    if word == STANDARD_INPUT or _is_url(word) or word in entry_names(catalogues):
        return True
    if Path(file).suffix.lower() in _TARGET_SUFFIXES:
        return True
    # `-- python x.py` is a command even if the project has a folder called `python`, as many do.
    return os.path.exists(file) and not is_program(word) and not word.endswith(".sh")


def _is_target(path: Path) -> bool:
    if path.name.startswith(".") or path.name.lower().partition(".")[0] in _NOT_TARGETS:
        return False
    return _is_entry(path) if path.is_dir() else path.suffix.lower() in _TARGET_SUFFIXES


def _is_entry(folder: Path) -> bool:
    return os.path.isfile(folder / "reproducer.py")


def _is_url(reference: str) -> bool:
    starts = ("http://", "https://", "github.com/", "www.github.com/")
    return reference.lower().startswith(starts) and not os.path.exists(reference)


def _standard_input() -> str:
    if sys.stdin is None:
        raise UsageError("Standard input is closed. Pipe the report in, or name its file.")
    return plain(decode(read_stream(sys.stdin.buffer, "Standard input"), "Standard input"))


def _report(text: str, name: str, device: str | None) -> Script:
    from repro.targets.report import read_report

    return read_report(text, name, to_cpu=device == "cpu")


def _not_found(reference: str, names: Sequence[str]) -> UsageError:
    if reference.startswith("-") or is_program(reference):
        return UsageError(f"'{reference}' is not a target. Write a command after `--`: -- python FILE ARGS")
    if Path(reference).suffix or os.sep in reference:
        return UsageError(f"There is no file {reference}. Check the path.")
    similar = get_close_matches(reference, names, n=1)
    advice = f"Did you mean {similar[0]}?" if similar else "`repro list` shows the catalogue."
    return UsageError(f"'{reference}' is neither a file nor a catalogue name. {advice}")

"""Patches a release's Python files with a commit's changes, to test the commit without building torch."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro.errors import NoAnswerError
from repro.history.repository import Repository

Files = Mapping[str, bytes | None]
"""File contents by path in the repository. None stands for a file that does not exist."""

_PYTHON = re.compile(r"torch(?:/\w[\w.-]*)+\.py")
_TESTS_AND_DOCS = re.compile(
    r"^(?:test|docs|benchmarks|torch/testing/_internal|aten/src/ATen/test|\.[\w-]+)/"
    r"|^torch/_\w+_docs\.py$|^(?:\.[^/]+|[^/]+\.ini|CODEOWNERS)$|\.(?:md|rst|pyi|pyi\.in)$"
)


class CannotPatchError(NoAnswerError):
    """A commit cannot be applied as a patch. The message is a clause, such as "it conflicts in PATH"."""


@dataclass(frozen=True)
class PythonChange:
    before: Files
    after: Files

    @property
    def reverted(self) -> "PythonChange":
        return PythonChange(self.after, self.before)


def python_change(repository: Repository, sha: str) -> PythonChange:
    """Returns the Python files of torch that a commit changes, as they were before and after.

    Changes to tests and docs are ignored. Raises CannotPatchError if nothing is left, or if another kind of
    file changes, such as C++.
    """
    fields = repository.run("diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", sha).split("\0")
    blobs = {
        path: entry.split()[2:4]
        for entry, path in zip(fields[::2], fields[1::2], strict=False)
        if not _TESTS_AND_DOCS.search(path)
    }
    if others := [path for path in blobs if not _PYTHON.fullmatch(path)]:
        raise CannotPatchError(f"it changes {others[0]}, which needs a build")
    if not blobs:
        raise CannotPatchError("it changes only tests and docs")
    before, after = (
        {path: repository.blob(ids[side]) if ids[side].strip("0") else None for path, ids in blobs.items()}
        for side in (0, 1)
    )
    return PythonChange(before, after)


def merged(repository: Repository, change: PythonChange, release: Files) -> Files:
    """Returns the release's files with the whole change merged in. Raises CannotPatchError on a conflict."""
    return {
        path: _merged(repository, path, own, change.before[path], change.after[path])
        for path, own in release.items()
    }


def _merged(
    repository: Repository, path: str, own: bytes | None, before: bytes | None, after: bytes | None
) -> bytes | None:
    if own in (before, after):
        return after
    if own is None:
        raise CannotPatchError(f"that has no {path}")
    if before is not None and after is not None:
        with tempfile.TemporaryDirectory() as folder:
            files = {"own": own, "before": before, "after": after}
            _write(Path(folder), files)
            if repository.execute("merge-file", *(str(Path(folder, name)) for name in files))[0] == 0:
                return Path(folder, "own").read_bytes()
    raise CannotPatchError(f"it conflicts in {path}")


def as_diff(repository: Repository, old: Files, new: Files) -> bytes:
    """Returns a diff from `old` to `new`, to apply with `patch -p1` in the folder that holds `torch`."""
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder, "a"), old)
        _write(Path(folder, "b"), new)
        options = (
            "--no-index",
            "--no-prefix",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
            "--unified=3",
        )
        repository.execute("-C", folder, "diff", *options, "--no-color", "--output=diff", "a", "b")
        return Path(folder, "diff").read_bytes()


def _write(folder: Path, files: Files) -> None:
    folder.mkdir(exist_ok=True)
    for path, contents in files.items():
        if contents is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents)

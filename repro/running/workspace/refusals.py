"""Recognises a run that failed because repro blocked one of its writes, or the temporary disk is full.

repro caused such a failure, so it must never become a verdict on torch.
"""

import errno
import os
import re
import shlex
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from repro.model.observation import Observation
from repro.running.job import Job
from repro.running.workspace.folders import is_within, nearest_existing
from repro.running.workspace.view import View


def _words_for(*errors: int) -> str:
    return "|".join(map(os.strerror, errors))


_BY_A_MOUNT = re.compile(_words_for(errno.EROFS, errno.EOVERFLOW))
# Errors that may come from a blocked write. The patterns after the first line are torch's and
# sqlite3's own wording.
_MAYBE_REFUSED = re.compile(
    _words_for(errno.EACCES, errno.EPERM if sys.platform == "darwin" else errno.EACCES)
    + "|File (?P<file>.+) cannot be opened|PytorchStreamWriter failed writing file version"
    + "|unable to open database file|a readonly database"
)
_BETWEEN_MOUNTS = re.compile(_words_for(errno.EXDEV))
_NO_ROOM = re.compile(_words_for(errno.ENOSPC, errno.EDQUOT))
# Paths in an error: quoted, as by Python and coreutils, or before a colon, as by a shell.
_PATHS = (re.compile(r"""(?<!\w)['\u2018]([^'\u2019]+)['\u2019]"""), re.compile(r"(?:^|\s)(\S*[/.]\S*): "))
_LAST_LINES = 5
_TRIAL_BYTES = 1 << 20


@dataclass(frozen=True)
class _Failure:
    message: str
    refused: Path | None = None
    """The path that the run tried to write, if the error names it."""


def without_our_failures(
    run: Observation, job: Job, view: View, private: Path
) -> tuple[Observation, set[Path]]:
    """Marks a run as `broken` if repro caused its failure, and returns (run, paths it could not write).

    `private` is the run's temporary folder. Call this before `View.with_real_paths` rewrites the run's paths.
    """
    refused: set[Path] = set()
    is_full = any(map(_has_failed, (run, *run.tests))) and _is_full(private)

    def mended(one: Observation) -> Observation:
        if not _has_failed(one):
            return one
        lines = _error_lines(one)
        failure = _lack_of_room(lines, private, is_full=is_full) or _refusal(lines, job, view, private)
        if failure is None:
            return one
        # A new file may have another name in each run, so its folder is recorded instead.
        refused.update([nearest_existing(failure.refused)] if failure.refused else [])
        return replace(
            one,
            outcome="broken",
            name="",
            message=failure.message,
            traceback="",
            deliberate=False,
            matched=None,
        )

    return replace(mended(run), tests=tuple(map(mended, run.tests))), refused


def _lack_of_room(lines: list[str], private: Path, *, is_full: bool) -> _Failure | None:
    disk = private.parent
    if is_full:
        remedy = "free some space, or set TMPDIR to a larger disk"
        return _Failure(f"it ran out of room in {disk}, where a run's writes are kept; {remedy}")
    if any(map(_NO_ROOM.search, lines)):
        return _Failure(f"it ran out of room; check {disk}, where a run's writes are kept, and /dev/shm")
    return None


def _refusal(lines: list[str], job: Job, view: View, private: Path) -> _Failure | None:
    for line in lines if view.plan.guard else ():
        if _BETWEEN_MOUNTS.search(line):
            return _Failure("its rename does not work in a private view; use shutil.move, which does")
        maybe = _MAYBE_REFUSED.search(line)
        if not (found := _BY_A_MOUNT.search(line) or maybe):
            continue
        named = (maybe and maybe["file"]) or next(
            (paths[-1] for one in _PATHS if (paths := one.findall(line))), ""
        )
        path = Path(os.path.realpath(view.start_of(job) / named.replace("\0", "")))
        is_open = view.is_private(path) or is_within(path, (private, *view.plan.writable))
        # If a relative path is writable from the starting folder, the run must have changed folder first.
        if not named or (is_open and not os.path.isabs(named) and not os.path.lexists(path)):
            return _Failure(_advice(f"outside its own folder ({found[0]})", "FOLDER", view))
        if is_open and found is maybe:
            continue
        if not (view.plan.in_sandbox or os.access(nearest_existing(path), os.W_OK)):
            return _Failure(f"it needs permission for {path}, which you do not have")
        folder = nearest_existing(path.parent)
        return _Failure(_advice(f"in {folder}", shlex.quote(str(folder)), view), path)
    return None


def _advice(where: str, folder: str, view: View) -> str:
    if view.plan.in_sandbox:
        return f"the sandbox refused its write {where}; have it write in its current folder"
    return (
        f"its write {where} could not be kept private; have it write in its current folder, "
        f"or pass --writable {folder} to make writes there real"
    )


def _has_failed(run: Observation) -> bool:
    return run.outcome not in ("passed", "skipped")


def _error_lines(run: Observation) -> list[str]:
    """Returns the lines of the run's error and its causes, plus part of stderr after an exit or abort."""
    lines = [line for line in f"{run.message}\n{run.traceback}".splitlines() if not line.startswith("  ")]
    if run.outcome == "exit" or run.name == "CalledProcessError":
        lines += run.stderr.splitlines()[-_LAST_LINES:]
    if run.outcome == "signal":
        lines += [line for line in run.stderr.splitlines() if "what():" in line]
    return lines


def _is_full(folder: Path) -> bool:
    """Tests for a full disk by writing to it, since torch may abort on a full disk without saying why."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False

"""Temporary folders that are removed even if the command that made them is killed.

A folder is locked for as long as its command lives, so a later command can tell which ones are left over.
"""

import fcntl
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.running.workspace.copying import walk

_PREFIX, _SUFFIX = "repro-", ".scratch"
SHORT_FOLDER = "/tmp"
_SOCKET_BYTES = 108 if sys.platform == "linux" else 104
# The longest socket path that torch or multiprocessing makes in the temporary folder, as for a DataLoader.
_SOCKET = "/torch-shm-dir-XXXXXX/manager.sock"


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    folder, lock = _locked_folder(parent)
    try:
        yield folder
    finally:
        remove_folder(folder)
        os.close(lock)


def room_for_sockets() -> str | None:
    """Returns the parent for a run's temporary folder: /tmp, or None to use TMPDIR.

    /tmp is used if repro's subfolder of a long TMPDIR would make a Unix socket's path exceed the OS limit.
    """
    usual = tempfile.gettempdir()
    ours = f"{os.path.realpath(usual)}/{_PREFIX}XXXXXXXX{_SUFFIX}"
    theirs_fits, ours_fits = (len(os.fsencode(one + _SOCKET)) < _SOCKET_BYTES for one in (usual, ours))
    return SHORT_FOLDER if theirs_fits and not ours_fits and os.access(SHORT_FOLDER, os.W_OK) else None


def clear_leftovers() -> None:
    parents = filter(None, [tempfile.gettempdir(), room_for_sockets()])
    for folder in (one for parent in parents for one in Path(parent).glob(f"{_PREFIX}????????{_SUFFIX}")):
        with suppress(OSError):
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(lock).st_uid == os.geteuid():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_folder(folder)
            finally:
                os.close(lock)


def remove_folder(folder: Path) -> None:
    """Removes a folder, including the subfolders without permissions that overlayfs leaves behind."""
    for entry in walk(folder):
        with suppress(OSError):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _locked_folder(parent: str | None) -> tuple[Path, int]:
    # Another command may clear a new folder in the moment before it is locked.
    while True:
        folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent)).resolve()
        with suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            with suppress(OSError):  # On a file system without locks, nobody can clear it either.
                fcntl.flock(lock, fcntl.LOCK_SH)
            if folder.exists():
                return folder, lock
            os.close(lock)

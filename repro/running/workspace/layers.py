"""Copy-on-write for runs. A layer is an overlayfs mount that catches a folder's writes, whatever its size."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

import psutil

from repro.running.scratch import scratch_folder
from repro.running.workspace.copying import Copy
from repro.running.workspace.folders import ROOT, is_within, mirrored, with_parents
from repro.running.workspace.guards import SHARED_MEMORY, Bubblewrap, binds, self_test_problem

# Each overlay mount adds about two milliseconds to every run.
MOST_SPARE_LAYERS = 24
MOST_SHARED_MEMORY_ENTRIES = 64
_SYSTEM_NAMES = (
    "bin",
    "boot",
    "dev",
    "etc",
    "lib",
    "lib64",
    "proc",
    "run",
    "sbin",
    "snap",
    "sys",
    "usr",
    "var",
)
_SYSTEM = tuple(ROOT / name for name in _SYSTEM_NAMES)


class Layers:
    """Overlay mounts that catch a run's writes to `folders`. They cannot be reset, so are used once.

    `seeded` lists paths to copy in before the run, since an overlay cannot copy another user's files itself.
    """

    def __init__(self, folders: Sequence[Path], store: Path, seeded: Sequence[Path] = ()) -> None:
        self._folders, self._store = [folder for folder in folders if folder.is_dir()], store
        for name in ("written", *map(str, range(len(self._folders)))):
            (store / name).mkdir()
        self._copy = Copy([*self._folders, *seeded], store / "written")
        self._copy.restore()

    def mounts(self, root: Path = ROOT) -> list[str]:
        words: list[str | Path] = []
        for number, folder in enumerate(self._folders):
            written, work = mirrored(folder, self._store / "written"), self._store / str(number)
            words += ["--overlay-src", folder, "--overlay", written, work, mirrored(folder, root)]
        return list(map(str, words))

    def written(self) -> Iterator[tuple[Path, Path]]:
        """Yields (real path, path in the overlay) for everything that a run changed, created or removed."""
        return self._copy.written()


def folders_to_layer(needed: Sequence[Path]) -> tuple[Path, ...]:
    """Returns the folders to overlay: those that contain `needed`, and up to `MOST_SPARE_LAYERS` others.

    The kernel cannot overlay a folder with a mount point inside, so its subfolders are overlaid instead.
    """
    mounts = {Path(one.mountpoint): one for one in psutil.disk_partitions(all=True)}
    divided = {ROOT, SHARED_MEMORY, *(parent for point in mounts for parent in point.parents)}
    on_the_way = with_parents(needed)
    chosen, spare, pending = [], [], deque([ROOT])
    while pending:
        folder = pending.popleft()
        mount = mounts.get(folder)
        is_unwritable = mount and (mount.fstype == "autofs" or "ro" in mount.opts.split(","))
        if folder not in on_the_way and (is_unwritable or is_within(folder, _SYSTEM)):
            continue
        if folder in divided:
            pending += sorted(_subfolders(folder))
        elif folder in on_the_way:
            chosen.append(folder)
        elif (os.access(folder, os.W_OK) or folder.parent == ROOT) and not _is_empty(folder):
            spare.append(folder)
    return (*chosen, *spare[:MOST_SPARE_LAYERS])


def holds_a_mount(folder: Path) -> bool:
    return any(folder in Path(one.mountpoint).parents for one in psutil.disk_partitions(all=True))


@lru_cache(maxsize=16)
def layers_that_work(guard: Bubblewrap, folders: tuple[Path, ...]) -> tuple[Path, ...]:
    """Returns those of `folders` on which an overlay mount works, found by trying.

    That depends on the kernel, and on the file systems of the folder and of the temporary folder.
    """
    if not (guard.has_layers and folders):
        return ()
    with scratch_folder() as store:
        mounts = Layers(folders, store).mounts()
        if self_test_problem(lambda writable: guard.command(writable, mounts)) is None:
            return folders
    if len(folders) == 1:
        return ()
    return tuple(folder for folder in folders if layers_that_work(guard, (folder,)))


def mounts_of_sockets_and_shm(layered: Sequence[Path]) -> list[str]:
    """Returns bubblewrap's arguments that mount the user's Unix sockets and /dev/shm files into a run.

    Without them, a socket under an overlay would not connect, and the run's own /dev/shm would be empty.
    """
    hidden: set[Path] = set()
    with suppress(OSError):
        rows = (os.fsdecode(row).split(None, 7) for row in Path("/proc/net/unix").read_bytes().splitlines())
        sockets = {Path(row[7]) for row in rows if len(row) == 8 and row[7].startswith("/")}
        hidden |= {path for path in sockets if is_within(path, layered)}
    with suppress(OSError):
        # Names with these prefixes are running programs' semaphores and tensors, which come and go.
        kept = (path for path in SHARED_MEMORY.iterdir() if not path.name.startswith(("sem.", "torch_")))
        hidden |= set(islice(kept, MOST_SHARED_MEMORY_ENTRIES)) - set(layered)
    return binds("--ro-bind-try", [path for path in hidden if os.path.exists(path)])


def _is_empty(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return True


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []

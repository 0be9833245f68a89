"""Copy-on-write: bubblewrap lays a private, writable layer over a folder, whatever its size."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import psutil

from repro.running.workspace.copying import walk
from repro.running.workspace.folders import mirrored

SAME_MACHINE = ("bwrap", "--dev-bind", "/", "/")
"""The start of a command that changes nothing but what is mounted after it."""


class Layers:
    """For one mounting. The kernel does not allow a layer to be emptied while it is in use."""

    def __init__(self, folders: Sequence[Path], store: Path) -> None:
        # A layer hides whatever is mounted below its folder, so each of those gets its own.
        points = (Path(one.mountpoint) for one in psutil.disk_partitions(all=True)) if folders else ()
        below = (point for point in points if any(map(point.is_relative_to, folders)))
        self._layers = {folder: store / str(n) for n, folder in enumerate(sorted({*folders, *below}))}
        for folder, layer in self._layers.items():
            (layer / "written").mkdir(parents=True)
            (layer / "work").mkdir()
            shutil.copymode(folder, layer / "written")

    def mounts(self, root: Path) -> Iterator[str]:
        for folder, layer in self._layers.items():
            words = ("--overlay", layer / "written", layer / "work", mirrored(folder, root))
            yield from map(str, ("--overlay-src", folder, *words))

    def written(self) -> Iterator[tuple[Path, Path]]:
        """Each path that was changed, made or removed, and where its new state is."""
        for folder, layer in self._layers.items():
            for entry in walk(layer / "written"):
                yield folder / os.path.relpath(entry, layer / "written"), Path(entry)


@cache
def layering_problem(folders: tuple[Path, ...]) -> str | None:
    """Why these cannot have layers, if so. It depends on bubblewrap, the kernel and the file systems."""
    if shutil.which("bwrap") is None:
        return "bubblewrap (bwrap) is not installed"
    if Path("/") in folders:
        return "the root folder cannot have a layer"
    try:
        with tempfile.TemporaryDirectory(prefix="repro-", ignore_cleanup_errors=True) as store:
            command = [*SAME_MACHINE, *Layers(folders, Path(store)).mounts(Path("/")), "/bin/sh", "-c", ":"]
            trial = subprocess.run(command, capture_output=True, timeout=20, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start here: {error}"
    said = trial.stderr.decode(errors="replace").strip()
    if "Unknown option" in said:
        return "bubblewrap is older than 0.11"
    return f"bubblewrap does not work here: {said}" if trial.returncode else None

"""Keeps the kernels that torch.compile built for a target, so that later runs need not compile them again.

Only shared libraries and precompiled headers are kept, so each run still traces and lowers its graphs. Each
file is named by a hash of its source and flags, so a run that generates other code never gets a stale one.
"""

import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from repro.builds.model import Environment
from repro.running.job import Job
from repro.running.keys import fingerprint
from repro.running.scratch import scratch_folder
from repro.running.workspace.copying import walk

_FOLDERS = "torchinductor_*"
_KEPT = (".so", ".so.load_ok", ".gch")


class InductorCache:
    """The kernels that torch.compile built during one repro command, kept apart for each target and build."""

    def __init__(self) -> None:
        self._resources, self._lock = ExitStack(), threading.Lock()
        self._root: Path | None = None

    def keep(self, environment: Environment, job: Job, temporary: Path) -> None:
        """Saves the kernels in `temporary`, the temporary folder of a run that has ended."""
        _link(temporary, self._folder(environment, job))

    def restore(self, environment: Environment, job: Job, temporary: Path) -> None:
        _link(self._folder(environment, job), temporary)

    def close(self) -> None:
        self._resources.close()

    def _folder(self, environment: Environment, job: Job) -> Path:
        with self._lock:
            self._root = self._root or self._resources.enter_context(scratch_folder())
        return self._root / fingerprint(
            environment.interpreter, job.source, job.path, job.arguments, job.sandbox
        )


def _link(source: Path, target: Path) -> None:
    """Hard-links the kernels in `source` into `target`. Symlinks are skipped, as runs may be untrusted."""
    folders = [one for one in source.glob(_FOLDERS) if not one.is_symlink()]
    for entry in (entry for folder in folders for entry in walk(folder)):
        if entry.name.endswith(_KEPT) and entry.is_file(follow_symlinks=False):
            link = target / Path(entry).relative_to(source)
            with suppress(OSError):  # Harmless: the link exists, or the kernel is built again.
                link.parent.mkdir(parents=True, exist_ok=True)
                os.link(entry, link, follow_symlinks=False)

"""Sets up the private copy or overlay in which a run sees the user's files, and handles what it wrote."""

import importlib.util
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path

from repro.home import home_folder
from repro.model.observation import Observation
from repro.running.job import Job
from repro.running.sandbox import sandbox_command
from repro.running.scratch import remove_folder, scratch_folder
from repro.running.variables import private_caches
from repro.running.workspace.copying import Copy, is_crowded
from repro.running.workspace.folders import (
    ROOT,
    belongs_to_others,
    is_within,
    mirrored,
    nearest_existing,
    unmirrored,
)
from repro.running.workspace.guards import SHARED_MEMORY, Bubblewrap, binds
from repro.running.workspace.layers import Layers, mounts_of_sockets_and_shm
from repro.running.workspace.plan import Plan

PARENT = "_parent"
MOST_OVERWRITTEN = 100
_NOT_WORTH_KEEPING = {"__pycache__", ".pytest_cache"}


class View:
    """The file system as a run sees it, with private copies or overlays in place of the user's folders.

    Only one worker process may use it at a time.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._resources = ExitStack()
        self._store = self._resources.enter_context(scratch_folder())
        self._tree, self._stand_in = self._store / "view", self._store / "source"
        self._tree.mkdir()
        self._copy = Copy(plan.copied, self._tree, plan.linked)
        self._layer_store = Path(tempfile.mkdtemp(dir=self._store))
        self._layers = Layers((), self._layer_store)

    def close(self) -> None:
        self._resources.close()

    def seen(self, path: Path) -> Path:
        """Returns the path under which a run sees the real `path`."""
        is_real = self.plan.in_place or (is_within(path, self.plan.writable) and not self.plan.in_sandbox)
        return path if is_real else mirrored(path, self._tree)

    def with_real_paths(self, run: Observation, job: Job) -> Observation:
        """Returns the run with real paths in place of the copy's, which are temporary and vary."""
        is_mirror = not self.plan.in_place and (job.folder or job.path)
        return unmirrored(run, self._tree) if is_mirror else run

    def translated(self, text: str) -> str:
        """Returns `text` with each full path into the user's folders replaced by that of its copy."""
        folders = [re.escape(str(one)) for one in self.plan.folders if one != ROOT and self.seen(one) != one]
        pattern = rf"(?:(?<![\w./])|(?<=-\w))(?:{'|'.join(folders)})(?![\w.-])"
        return re.sub(pattern, lambda path: f"{self._tree}{path[0]}", text) if folders else text

    def is_private(self, path: Path) -> bool:
        """Returns whether a write to `path`, as the run sees it, goes to a private copy or overlay."""
        has_layer = not self.plan.in_sandbox and is_within(path, self.plan.layered)
        return path.is_relative_to(self._tree) or (
            has_layer and not belongs_to_others(nearest_existing(path))
        )

    def start_of(self, job: Job) -> Path:
        return self.seen(job.start) if job.start else self._tree

    def file_of(self, job: Job) -> Path:
        """Returns the path that the job's source has as `__file__` in the run."""
        if (path := job.script) is None:
            start = self.start_of(job)
            return (start if start.is_relative_to(self._tree) else self._tree) / "script.py"
        # An edited source is written in the private copy, unless it can be mounted over the real file.
        return (
            self.seen(path) if self.plan.in_place or _holds(path, job.source) else mirrored(path, self._tree)
        )

    def needs_stand_in(self, job: Job) -> bool:
        """Returns whether `job.source` must be mounted over the script's file, because the two differ.

        That happens with an edited script that has no private copy. TorchScript and pytest read the file.
        """
        return bool(job.path and not self._is_copied(job.path) and not _holds(job.path, job.source))

    def home_variables(self, job: Job, private: Path) -> dict[str, str]:
        """Returns variables that move HOME and caches to writable folders, if home is read-only."""
        home = home_folder().resolve()
        if job.sandbox or is_within(home, (*self.plan.layered, *self.plan.writable)):
            return {}
        is_in_tree = home in self.plan.copied and not is_crowded(home)
        return private_caches(private) | ({"HOME": str(self.seen(home))} if is_in_tree else {})

    @property
    def own_scratch(self) -> list[Path]:
        """The folders, such as /dev/shm, that bubblewrap replaces with empty private ones for the worker."""
        if not isinstance(self.plan.guard, Bubblewrap):
            return []
        folders = [Path("/dev/shm"), Path("/tmp")] if self.plan.in_sandbox else [SHARED_MEMORY]
        # The worker empties these between runs, which it must never do to a real folder.
        return [folder for folder in folders if not is_within(folder, self.plan.writable)]

    def open(
        self, job: Job, *, readable: Sequence[Path], writable: Sequence[Path], gpu: bool = False
    ) -> list[str]:
        """Discards what earlier runs wrote, and returns the command prefix to start a worker in the view."""
        plan, guard = self.plan, self.plan.guard
        remove_folder(self._layer_store)
        self._layer_store = Path(tempfile.mkdtemp(dir=self._store))
        self._layers = Layers(plan.layered, self._layer_store, plan.seeded)
        self.prepare(job)
        writable = [*writable, *plan.writable, self._tree]
        if not isinstance(guard, Bubblewrap):
            return guard.command(writable) if guard else []
        stand_in = ["--bind", str(self._stand_in), str(self.file_of(job))] if self.needs_stand_in(job) else []
        if plan.in_sandbox:
            mounts = self._layers.mounts(self._tree)
            for path in sorted(plan.writable):
                mounts += ["--bind", str(path), str(self.seen(path))]
            return sandbox_command(guard, readable, writable, [*mounts, *stand_in], gpu=gpu)
        # Importing torch through an overlay is slower, so an environment gets one only if a run writes there.
        real = {one.resolve() for one in readable}  # bubblewrap cannot mount on a link.
        unlayered = [one for one in real if not any(path.is_relative_to(one) for path in plan.needed)]
        mounts = [*self._layers.mounts(), *mounts_of_sockets_and_shm(plan.layered)]
        mounts += binds("--ro-bind-try", [one for one in unlayered if is_within(one, plan.layered)])
        return guard.command(writable, mounts, on_top=stand_in)

    def prepare(self, job: Job) -> None:
        self._copy.restore()
        file = self.file_of(job)
        mount_points = map(self.seen, self.plan.layered if self.plan.in_sandbox else ())
        for folder in (self.start_of(job), file.parent, *mount_points):
            if folder.is_relative_to(self._tree):
                self._copy.make_folder(folder)
        if self.needs_stand_in(job):
            self._stand_in.write_text(job.source, "utf-8")
        elif job.source and file.is_relative_to(self._tree) and (not job.path or self._is_copied(job.path)):
            _write_source(file, job.source)

    @property
    def is_reusable(self) -> bool:
        """Whether the worker can run again: nothing was written to its overlays, which cannot be reset."""
        return next(self._layers.written(), None) is None

    def overwritten(self, job: Job) -> tuple[str, ...]:
        """Returns the user's files that the last run changed or removed in its private copy or overlay."""
        changed = chain(self._layers.written(), self._copy.written())
        paths = chain((path for path, new in changed if not new.is_dir()), self._copy.removed())
        script = job.script
        real = (str(path) for path in paths if path != script and os.path.lexists(path))
        return tuple(sorted(islice(real, MOST_OVERWRITTEN)))

    def keep(self, job: Job, folder: Path) -> None:
        """Copies the files that the run wrote into `folder`, by their paths relative to where it started."""
        start = job.start or ROOT
        for path, file in chain(self._layers.written(), self._copy.written()):
            parts = Path(os.path.relpath(path, start)).parts
            # Libraries leave their caches in hidden folders of the home folder.
            is_cache = ".." in parts and any(part.startswith(".") and part != ".." for part in parts)
            is_plain_file = file.is_file() and not file.is_symlink() and file != self.file_of(job)
            if is_plain_file and not is_cache and _NOT_WORTH_KEEPING.isdisjoint(parts):
                kept = folder.joinpath(*(PARENT if part == ".." else part for part in parts))
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, kept)

    def _is_copied(self, path: Path) -> bool:
        """Returns whether the run sees `path` as a private copy or a symlink, rather than through a mount."""
        mounted = (*self.plan.layered, *self.plan.writable) if self.plan.in_sandbox else ()
        return not (self.plan.in_place or is_within(path.parent.resolve() / path.name, mounted))


def _write_source(file: Path, source: str) -> None:
    if not _holds(file, source):
        # The file may be a link to the user's own, which must not be written through.
        with suppress(FileNotFoundError):
            file.unlink()
        file.write_text(source, "utf-8")


def _holds(file: Path, source: str) -> bool:
    """Returns whether `file`, decoded as Python decodes source code, is equal to `source`."""
    try:
        return importlib.util.decode_source(file.read_bytes()) == source
    except (OSError, SyntaxError, ValueError):
        return False

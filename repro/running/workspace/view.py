"""Carries out a plan: makes the view before each run, and keeps or drops what the run wrote."""

import importlib.util
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from repro.model.observation import Observation
from repro.running.job import Job
from repro.running.sandbox import sandbox_command, sandbox_problem
from repro.running.workspace.copying import Copy
from repro.running.workspace.folders import mirrored, outermost, project_of, unmirrored
from repro.running.workspace.layers import SAME_MACHINE, Layers
from repro.running.workspace.plan import Plan

PARENT = "_parent"
_NOT_WORTH_KEEPING = {"__pycache__", ".pytest_cache"}


class View:
    """For one worker at a time."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._store = tempfile.TemporaryDirectory(prefix="repro-", ignore_cleanup_errors=True)
        store = Path(self._store.name).resolve()
        self._tree, self._stand_in = store / "view", store / "source"
        self._tree.mkdir()
        self._root = Path("/") if plan.in_place else self._tree
        self._copy = Copy(plan.copied, self._tree)
        self._layer_store: tempfile.TemporaryDirectory[str] | None = None
        self._layers = Layers((), store)

    def close(self) -> None:
        if self._layer_store:
            self._layer_store.cleanup()
        self._store.cleanup()

    def seen(self, path: Path) -> Path:
        """What the run calls it."""
        return mirrored(path, self._root)

    def as_the_user_s(self, run: Observation, job: Job) -> Observation:
        """A copy's paths are gone with the run, and differ from one to the next."""
        own = (*self.plan.folders, *filter(None, [job.folder, job.path and job.path.parent.resolve()]))
        for folder in () if self.plan.in_place else outermost(own):
            run = unmirrored(run, self._root, folder)
        return run

    def translated(self, text: str, job: Job) -> str:
        """An argument or a variable. A full path into the project would lead past its copy."""
        if self.plan.in_place or job.folder is None:
            return text
        copied = (
            one
            for one in (project_of(job.folder), job.folder)
            if any(map(one.is_relative_to, self.plan.folders))
        )
        if (folder := next(copied, None)) is None or folder == folder.parent:
            return text

        def in_copy(path: re.Match[str]) -> str:
            is_left_out = os.path.exists(path[0]) and not self.seen(Path(path[0])).exists()
            return path[0] if is_left_out else f"{self._root}{path[0]}"

        return re.sub(
            rf"(?:(?<![\w./])|(?<=-\w)){re.escape(str(folder))}(?![\w.-])(?:/[\w.-]+)?", in_copy, text
        )

    def start_of(self, job: Job) -> Path:
        folder = job.folder or (job.path and job.path.parent.resolve())
        return self.seen(folder) if folder else self._tree

    def file_of(self, job: Job) -> Path:
        """What the source runs as."""
        if job.path:
            return self.seen(job.path.parent.resolve() / job.path.name)
        return (self._tree if self.plan.in_place else self.start_of(job)) / "script.py"

    def needs_stand_in(self, job: Job) -> bool:
        """The source differs from the file under the layer, which TorchScript and pytest would read."""
        return bool(job.path and self._is_layered(job.path) and not _holds(job.path, job.source))

    def open(self, job: Job, *, readable: Iterable[Path], writable: Iterable[Path]) -> list[str]:
        """The words to put before a new worker's command. It gets empty layers."""
        if self._layer_store:
            self._layer_store.cleanup()
        self._layer_store = tempfile.TemporaryDirectory(dir=self._store.name, ignore_cleanup_errors=True)
        self._layers = Layers(self.plan.layered, Path(self._layer_store.name))
        self.prepare(job)
        mounts = list(self._layers.mounts(self._root))
        if self.needs_stand_in(job):
            mounts += ["--bind", str(self._stand_in), str(self.file_of(job))]
        if job.sandbox and sandbox_problem() is None:
            return sandbox_command(readable=readable, writable=[*writable, self._tree], mounts=mounts)
        if not mounts:
            return []
        for path in filter(self._is_layered, (*writable, self._tree)):
            mounts += ["--bind", str(path), str(path)]
        return [*SAME_MACHINE, *mounts, "--"]

    def prepare(self, job: Job) -> None:
        self._copy.restore()
        if not self.plan.in_place:
            for folder in (self.start_of(job), self.file_of(job).parent, *map(self.seen, self.plan.layered)):
                self._copy.make_folder(folder)
        if self.needs_stand_in(job):
            self._stand_in.write_text(job.source, "utf-8")
        elif (
            job.source
            and self.file_of(job).is_relative_to(self._tree)
            and not (job.path and self._is_layered(job.path))
        ):
            self._write_source(self.file_of(job), job.source)

    @property
    def is_reusable(self) -> bool:
        """Whether the same worker can have another run that sees nothing of this one's."""
        return next(self._layers.written(), None) is None

    def keep(self, job: Job, folder: Path) -> None:
        """Each file goes by its path from where the run started."""
        for path, file in self._written(job):
            parts = Path(os.path.relpath(self.seen(path), self.start_of(job))).parts
            if _NOT_WORTH_KEEPING.isdisjoint(parts):
                kept = folder.joinpath(*(PARENT if part == ".." else part for part in parts))
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, kept)

    def _written(self, job: Job) -> Iterator[tuple[Path, Path]]:
        for path, file in chain(self._layers.written(), self._copy.written()):
            if file.is_file() and not file.is_symlink() and file != self.file_of(job):
                yield path, file

    def _write_source(self, file: Path, source: str) -> None:
        if not _holds(file, source):
            # It may be a link to the user's file.
            with suppress(FileNotFoundError):
                file.unlink()
            file.write_text(source, "utf-8")

    def _is_layered(self, path: Path) -> bool:
        return any(map((path.parent.resolve() / path.name).is_relative_to, self.plan.layered))


def _holds(file: Path, source: str) -> bool:
    """Whether Python itself would read this source there."""
    try:
        return importlib.util.decode_source(file.read_bytes()) == source
    except (OSError, SyntaxError, ValueError):
        return False

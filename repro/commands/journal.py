"""Every finished run, on disk at once, so that `--resume` can go on after Ctrl-C or a kill."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from repro.builds.cache.location import cache_root
from repro.errors import UsageError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Progress

FORMAT = 1


def fingerprint(*parts: object) -> str:
    """Of plain data. Whatever could change a run goes in, so that a stale one is never reused."""
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:24]


class Journal:
    """One JSON object a line. Made without a file, it remembers nothing."""

    def __init__(self, file: BinaryIO | None = None, progress: Progress | None = None) -> None:
        self._file, self._progress = file, progress or Progress()
        self._lock = threading.Lock()
        self._offsets: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        self.complete = True
        """Cleared by a workflow that had to leave something out, to keep the journal for `--resume`."""

    def past(self, build: Build, task: str) -> list[Observation]:
        observations = []
        with self._lock:
            for offset in self._offsets.get((build.id, build.version, task), ()):
                assert self._file is not None
                self._file.seek(offset)
                observations.append(Observation.from_json(json.loads(self._file.readline())["observation"]))
        return observations

    def record(self, build: Build, task: str, observation: Observation) -> None:
        entry = {"format": FORMAT, "build": build.id, "version": build.version, "task": task}
        line = json.dumps({**entry, "observation": observation.to_json()})
        with self._lock:
            if self._file and self._progress:
                try:
                    # The newline goes first, to close any line that a kill cut short.
                    self._file.write(b"\n" + line.encode())
                    self._file.flush()
                except OSError as error:
                    self._progress.notice(f"A run could not be saved for --resume: {error.strerror}.")

    def load(self) -> int:
        """Index the runs in the file, and count them. Their text stays on disk until it is wanted."""
        assert self._file is not None
        offset = self._file.seek(0)
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if entry["format"] > FORMAT:
                    raise UsageError(
                        "A newer repro saved these runs. Upgrade, or start again without --resume."
                    )
                self._offsets[entry["build"], entry["version"], entry["task"]].append(offset)
            offset += len(line)
        return sum(map(len, self._offsets.values()))


@contextmanager
def open_journal(command: str, *, resume: bool, progress: Progress) -> Iterator[Journal]:
    """`command` is a fingerprint. The file is deleted once the command has finished with nothing left out."""
    path = cache_root() / "journals" / f"{command}.jsonl"
    with ExitStack() as stack:
        journal = Journal(_open(path, stack, resume, progress), progress)
        if resume and journal._file:
            runs = journal.load()
            progress.notice(
                f"Resuming after {runs} runs." if runs else "Nothing to resume, so starting afresh."
            )
        yield journal
        if journal.complete and journal._file:
            path.unlink(missing_ok=True)


def _open(path: Path, stack: ExitStack, resume: bool, progress: Progress) -> BinaryIO | None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
        if not resume:
            path.unlink(missing_ok=True)
        file = path.open("a+b")
    except Timeout:
        progress.notice("The same command is running elsewhere, so this one cannot be resumed.")
    except OSError as error:
        progress.notice(f"Runs cannot be saved for --resume in {path.parent}: {error.strerror}.")
    else:
        stack.callback(_close_quietly, file)
        return file
    return None


def _close_quietly(file: BinaryIO) -> None:
    with suppress(OSError):  # A full disk has been reported already.
        file.close()

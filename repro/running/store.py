"""Saves each run to disk as soon as it ends, under a hash of everything that could affect its result.

Each command appends to a log of its own. `--resume` reads the others, and copies what it reuses.
"""

import json
import os
import threading
import time
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from repro.credentials import Secrets
from repro.model.observation import Observation
from repro.model.texts import map_texts
from repro.progress import Progress

FOLDER = "runs-v2"
MOST_LOGS = 1000
MOST_BYTES = 500_000_000

_FINISHED = b'\n{"finished": true}'


@dataclass
class Earlier:
    """The runs that an earlier repro command stored under one key, as offsets into its log file."""

    log: Path
    offsets: list[int] = field(default_factory=list)
    finished: bool = False
    masked: bool = False
    """Whether any run had a secret masked. If so none is reused, as a mask could change a verdict."""

    @property
    def began(self) -> int:
        """When the command began, in nanoseconds, for comparing with the times of files."""
        return int(self.log.name.partition("-")[0])

    def runs(self) -> list[Observation]:
        if self.masked:
            return []
        with suppress(OSError, ValueError), self.log.open("rb") as log:
            return [_read(log, offset) for offset in self.offsets]
        return []


class Store:
    """A thread-safe log of runs by key. Without `cache` it stays in memory, and cannot be resumed."""

    def __init__(
        self, cache: Path | None = None, progress: Progress | None = None, *, resume: bool = False
    ) -> None:
        self._folder, self._progress = cache and cache / FOLDER, progress or Progress()
        self._lock = threading.Lock()
        self._log: BinaryIO | None = None
        # Runs stay on disk until they are wanted, so that a large matrix takes little memory.
        self._own: dict[str, list[int | Observation]] = defaultdict(list)
        self._earlier: dict[str, list[Earlier]] = defaultdict(list)
        self._began = time.time_ns()
        for log in _logs(self._folder) if self._folder and resume else ():
            self._load(log)

    def runs(self, key: str) -> list[Observation]:
        """Returns this command's runs under `key`, including those that it reused."""
        with self._lock:
            return [self._fetch(entry) for entry in self._own.get(key, ())]

    def earlier(self, key: str) -> list[Earlier]:
        """Returns the earlier commands' runs under `key`, oldest first, and then forgets them."""
        with self._lock:
            return self._earlier.pop(key, [])

    def add(self, key: str, runs: Sequence[Observation], secrets: Secrets) -> None:
        """Appends runs under `key`. Secrets are masked on disk, but stay unmasked in memory for judging."""
        with self._lock:
            for run in runs:
                if self._folder is None:
                    self._own[key].append(run)
                    continue
                line, is_masked = _line(key, run, secrets)
                offset = self._write(line)
                self._own[key].append(run if offset is None or is_masked else offset + 1)

    def add_earlier(self, began: int, runs: Mapping[str, Sequence[Observation]], secrets: Secrets) -> None:
        """Imports runs from an older format, as if an interrupted command had logged them at time `began`.

        Raises OSError if they cannot be saved.
        """
        if self._folder is None:
            raise FileNotFoundError("The store has no folder.")
        log = self._folder / f"{began}-{os.getpid()}.jsonl"
        self._folder.mkdir(parents=True, exist_ok=True)
        # The draft is renamed only when complete, so that a partial log is never read.
        draft = log.with_suffix(".draft")
        try:
            draft.touch(0o600)
            draft.write_bytes(b"".join(_line(key, run, secrets)[0] for key in runs for run in runs[key]))
            draft.replace(log)
        finally:
            draft.unlink(missing_ok=True)
        with self._lock:
            self._load(log)

    def close(self, *, finished: bool) -> None:
        with self._lock:
            if self._log and finished:
                self._write(_FINISHED)
            if self._log:
                self._log.close()
            if self._folder:
                _prune(self._folder)

    def _load(self, log: Path) -> None:
        for key, earlier in _index(log).items():
            insort(self._earlier[key], earlier, key=lambda one: one.log)

    def _fetch(self, entry: int | Observation) -> Observation:
        if isinstance(entry, Observation):
            return entry
        assert self._log is not None
        return _read(self._log, entry)

    def _write(self, line: bytes) -> int | None:
        """Appends a line to the log, and returns its offset, or None if it cannot be saved.

        The newline comes at the start of `line`, so that it is never joined to a half-written earlier line.
        """
        if self._folder is None:
            return None
        try:
            if self._log is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                name = self._folder / f"{self._began}-{os.getpid()}.jsonl"
                # Only the user may read the log, since it holds what scripts printed.
                self._log = os.fdopen(os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b")
            offset = self._log.seek(0, os.SEEK_END)
            while line:
                line = line[os.write(self._log.fileno(), line) :]
        except OSError as error:
            self._progress.notice(f"Runs cannot be saved for --resume in {self._folder}: {error.strerror}.")
            self._folder = None
            return None
        return offset


def forget_runs(cache: Path) -> None:
    for log in _logs(cache / FOLDER):
        log.unlink(missing_ok=True)


def _line(key: str, run: Observation, secrets: Secrets) -> tuple[bytes, bool]:
    """Returns the log line for a run, and whether a secret was masked in it."""
    whole = json.dumps({"key": key, "run": run.to_json()})
    entry = {"key": key, "run": map_texts(run, secrets.mask).to_json()}
    is_masked = json.dumps(entry) != whole
    line = json.dumps(entry | {"masked": True}) if is_masked else whole
    return b"\n" + line.encode(), is_masked


def _logs(folder: Path) -> list[Path]:
    """Returns the logs in the folder, oldest first."""
    return sorted(folder.glob("[0-9]*-*.jsonl"))


def _prune(folder: Path) -> None:
    """Deletes the oldest logs beyond the limits on count and size. The newest stays, however large."""
    room = MOST_BYTES
    for age, log in enumerate(reversed(_logs(folder))):
        with suppress(OSError):
            room -= log.stat().st_size
            if age and (room < 0 or age >= MOST_LOGS):
                log.unlink()


def _index(log: Path) -> dict[str, Earlier]:
    found: dict[str, Earlier] = defaultdict(lambda: Earlier(log))
    for offset, entry in _entries(log):
        if "key" in entry:
            found[str(entry["key"])].offsets.append(offset)
            found[str(entry["key"])].masked |= bool(entry.get("masked"))
        elif entry.get("finished"):
            for earlier in found.values():
                earlier.finished = True
    return found


def _entries(log: Path) -> Iterator[tuple[int, dict[str, object]]]:
    offset = 0
    with suppress(OSError), log.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # A kill can cut the last line short.
                if isinstance(entry := json.loads(line), dict):
                    yield offset, entry
            offset += len(line)


def _read(log: BinaryIO, offset: int) -> Observation:
    log.seek(offset)
    return Observation.from_json(json.loads(log.readline()).get("run", {}))

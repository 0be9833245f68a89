"""What travels between a command and its workers."""

import io
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repro.builds.model import BuildOptions
from repro.credentials import redact
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.progress import Unit
from repro.running.executor import JobError


@dataclass(frozen=True)
class Payload:
    """A pickled value that is hidden from Dask's logs, since it can hold a package index's password."""

    pickled: bytes = field(repr=False)

    @classmethod
    def of(cls, value: object) -> "Payload":
        _Pickler(file := io.BytesIO()).dump(value)
        return cls(file.getvalue())

    def open(self) -> Any:
        return pickle.loads(self.pickled)


@dataclass(frozen=True)
class Order:
    """The command's settings that a worker needs."""

    options: BuildOptions
    envs: tuple[str, ...]
    folder: str
    variables: dict[str, str]


@dataclass(frozen=True)
class Bar:
    """A progress bar has opened, advanced or ended."""

    number: int
    description: str
    total: int | None
    unit: Unit
    advanced: int = 0
    ended: bool = False


@dataclass(frozen=True)
class Spent:
    """The installs and downloads since the last `Spent` message."""

    installs: int
    downloaded_bytes: int


@dataclass(frozen=True)
class Finished:
    error: ReproError | None = None


def portable(error: Exception) -> ReproError:
    """Returns the error without secrets, as a class that can be rebuilt from its message alone."""
    kind = next((kind for kind in (UsageError, JobError) if isinstance(error, kind)), NoAnswerError)
    return kind(redact(str(error) if isinstance(error, ReproError) else f"{type(error).__name__}: {error}"))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Pickles a path as a string, since the module of its class differs between Python versions."""
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)

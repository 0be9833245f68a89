"""The messages that a repro command and its Dask workers send each other."""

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
    """The settings that a Dask worker needs: how to install builds, and the user's folder and variables."""

    options: BuildOptions
    envs: tuple[str, ...]
    folder: str
    variables: dict[str, str]


@dataclass(frozen=True)
class Bar:
    """A message that a progress bar on a Dask worker has opened, advanced or ended."""

    number: int
    description: str
    total: int | None
    unit: Unit
    advanced: int = 0
    ended: bool = False


@dataclass(frozen=True)
class Spent:
    """A message that counts the installs and downloaded bytes since the last such message."""

    installs: int
    downloaded_bytes: int


@dataclass(frozen=True)
class Finished:
    error: ReproError | None = None


def portable(error: Exception) -> ReproError:
    """Returns a copy of the error that can be pickled and sent back, with no secrets in its URLs."""
    kind = next((kind for kind in (UsageError, JobError) if isinstance(error, kind)), NoAnswerError)
    return kind(redact(str(error) if isinstance(error, ReproError) else f"{type(error).__name__}: {error}"))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Pickles a path as a string, since the module of its class differs between Python versions."""
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)

"""Environments, and the interface that every source of builds has."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from repro.model.point import Build


@dataclass(frozen=True)
class BuildFacts:
    """The versions and other facts that an environment reported when it imported torch."""

    full_version: str
    python: str
    numpy: str | None
    slim: bool
    git_version: str | None = None


@dataclass(frozen=True)
class Environment:
    """A build, installed and checked, with a Python to run it."""

    build: Build
    facts: BuildFacts
    interpreter: Path
    managed: bool
    """True if repro made it, so bytecode may be written there. The user's own are never written to."""
    roots: tuple[Path, ...]
    """Every folder outside the system's that the interpreter reads. A sandbox shows just these."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables that the interpreter needs, such as the path to added packages."""
    packages: tuple[tuple[str, str], ...] = ()
    """What is installed beside torch, with its version. CUDA's libraries count as part of torch."""
    patched: Path | None = None
    """The folder that torch must be imported from, where some of its files are replaced."""


@dataclass(frozen=True)
class BuildOptions:
    """The user's choice of where builds come from."""

    source: str = "pypi"
    index_url: str | None = field(default=None, repr=False)
    full: bool = False
    device: str | None = None
    requirements: tuple[str, ...] = ()


class Source(Protocol):
    """A source of builds, such as releases, nightlies or commits. Any thread may call it."""

    def builds(self) -> list[Build]:
        """Returns every build that this machine can run, oldest first."""

    def install_cost(self, build: Build) -> float:
        """Estimates the cost of installing the build: 0 if cached, 1 if slim, several for a whole wheel."""

    def environment(
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = (), gpu: bool = False
    ) -> AbstractContextManager[Environment]:
        """Installs the build if needed, and yields its environment, safe from eviction during the block.

        `full` and `requirements` add to the source's options. With `gpu`, this GPU must be able to run it.
        Raises InstallError or UnusableBuildError.
        """

    def spent(self) -> tuple[int, int]:
        """Returns the number of installs made and of bytes downloaded so far."""

    def cancel(self) -> None:
        """Make installs under way in other threads stop soon, with InstallError."""


# A slim build's stand-in for a CUDA function prints this prefix and its name to stderr, then exits so.
STAND_IN_EXIT_STATUS = 213
STAND_IN_MESSAGE = "repro: slim build lacks "

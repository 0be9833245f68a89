"""Describes an installed torch environment, and the interface for listing and installing builds."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from repro.model.point import Build


@dataclass(frozen=True)
class BuildFacts:
    """What an installed build turned out to be: its versions of torch, Python and NumPy, and its commit."""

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
    """True if repro made this environment, so may write bytecode in it. It never writes in the user's own."""
    roots: tuple[Path, ...]
    """The non-system folders that the interpreter reads, and so the ones that a sandbox makes visible."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables that the interpreter needs, such as the path to added packages."""
    packages: tuple[tuple[str, str], ...] = ()
    """The name and version of each installed package, apart from torch and its CUDA packages."""
    patched: Path | None = None
    """The folder of a patched copy of torch, which must be imported instead of the installed one."""


@dataclass(frozen=True)
class BuildOptions:
    """The user's options for installing torch: its source, index, device and extra packages."""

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
        """Estimates the relative cost of installing the build.

        It is 0 if cached, 1 to download only the CPU part of a wheel, and more for a whole CUDA wheel.
        """

    def environment(
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = (), gpu: bool = False
    ) -> AbstractContextManager[Environment]:
        """Installs the build if needed, and yields its environment, safe from eviction during the block.

        `full` forces the whole wheel, not just its CPU part. `requirements` are installed as well as the
        user's extra packages. With `gpu`, the build must run on this machine's GPU. Raises InstallError or
        UnusableBuildError.
        """

    def spent(self) -> tuple[int, int]:
        """Returns the number of installs made and of bytes downloaded so far."""

    def cancel(self) -> None:
        """Makes the installs that other threads are running stop soon, with InstallError."""


# A slim build (only the CPU part of a wheel) has stubs for CUDA functions. When called, most of them
# print this message and the function's name to stderr, then exit with this status.
STAND_IN_EXIT_STATUS = 213
STAND_IN_MESSAGE = "repro: slim build lacks "

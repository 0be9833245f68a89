"""What a target runs on: a build of torch, with any extra packages, variables and patched files."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Build:
    """One installable torch, such as a release or a commit. It holds no credentials, so it can be stored."""

    id: str
    version: str
    """The version without `+cpu` or `.postN`. A nightly keeps `.devYYYYMMDD`, and a commit has its hash."""
    source: str
    """`pypi`, `conda-forge`, `installed` or `commit`."""
    label: str
    """The name shown in tables: the version, plus whatever distinguishes it from other builds of it."""
    local: str = ""
    """The local version tag, such as `cpu` or `cu124`."""
    location: str | None = None
    """The path of the interpreter, if this is one of the user's own environments."""
    python: int | None = None
    """The minor version of Python 3 to install it on, in place of the one that suits it best."""

    def on_python(self, minor: int) -> "Build":
        return replace(self, id=f"{self.id}-py3.{minor}", python=minor)


@dataclass(frozen=True)
class Patch:
    """Source files that replace torch's own during a run."""

    name: str
    files: tuple[tuple[str, bytes | None], ...]
    """Each file's path, which begins with `torch/`, and its contents. None deletes the file."""


@dataclass(frozen=True)
class Point:
    """One set-up to run a target on: a torch build, with any extra packages, variables or patched files."""

    build: Build
    packages: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    whole: bool = False
    """Whether to use the full wheel, not just its CPU part. Results should agree, so `id` leaves it out."""
    release: tuple[str, str] | None = None
    """A package and its version, when that package's releases are searched and torch is held fixed."""
    patch: Patch | None = None

    @property
    def version(self) -> str:
        return self.release[1] if self.release else self.build.version

    @property
    def requirements(self) -> tuple[str, ...]:
        return (*self.packages, "==".join(self.release)) if self.release else self.packages

    @property
    def id(self) -> str:
        return " ".join([self.build.id, *self._settings])

    @property
    def label(self) -> str:
        if self.release:
            return self.version
        return f"{self.build.label} with {' '.join(self._settings)}" if self._settings else self.build.label

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w.+]+", "-", self.label).strip("-")

    @property
    def _settings(self) -> list[str]:
        return [
            *self.requirements,
            *map("=".join, self.variables),
            *([self.patch.name] if self.patch else []),
        ]

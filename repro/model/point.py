"""Where a target runs."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Build:
    """One installable torch. Plain data without credentials, so it can be stored or sent elsewhere."""

    id: str
    version: str
    """The release number: no local tag or `.postN`. A nightly keeps `.devYYYYMMDD`; a commit is its hash."""
    source: str
    """`pypi`, `conda-forge`, `installed` or `commit`."""
    label: str
    """What a table calls it: the version, and whatever tells it from another build of that version."""
    local: str = ""
    """The local version tag, such as `cpu` or `cu124`."""
    location: str | None = None
    """The interpreter, for an environment of the user's."""


@dataclass(frozen=True)
class Point:
    """A build, with whatever else a command varies."""

    build: Build
    packages: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    whole: bool = False
    """On the whole wheel, which should make no difference, and so is no part of its name."""

    @property
    def id(self) -> str:
        return " ".join([self.build.id, *self._settings])

    @property
    def label(self) -> str:
        return f"{self.build.label} with {' '.join(self._settings)}" if self._settings else self.build.label

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w.+]+", "-", self.label).strip("-")

    @property
    def _settings(self) -> list[str]:
        return [*self.packages, *map("=".join, self.variables)]

"""The JSON documents of `repro envs`. docs/environments.md describes their fields."""

from typing import Literal, TypedDict

from repro.model.results import Problem


class Row(TypedDict):
    id: str
    label: str
    kind: str
    version: str | None
    full_version: str | None
    source: str | None
    python: str | None
    slim: bool | None
    path: str | None


class CachedRow(Row):
    bytes: int
    own_bytes: int
    last_used: str
    in_use: bool


class CacheSummary(TypedDict):
    path: str
    bytes: int
    limit_bytes: int


class _Document(TypedDict):
    schema: int
    command: Literal["envs list", "envs install", "envs remove", "envs prune"]


class ListResult(_Document):
    environments: list[CachedRow]
    installed: list[Row]
    available: list[Row]
    cache: CacheSummary


class InstallResult(_Document):
    environments: list[Row]
    problems: list[Problem]
    installs: int
    downloaded_bytes: int


class RemoveResult(_Document):
    removed: list[Row]
    kept: list[Row]
    freed_bytes: int
    cache: CacheSummary

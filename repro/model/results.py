"""The JSON documents that commands produce and renderers read. docs/json.md describes each field."""

from typing import Literal, TypedDict

SCHEMA = 1

Verdict = Literal["good", "bad", "different", "untestable"]
ChangeKind = Literal["introduced", "fixed", "changed"]
Status = Literal["changed", "always", "never", "inconclusive"]


class BuildFields(TypedDict):
    id: str
    version: str
    label: str
    source: str
    # These are null for a build that never imported torch.
    full_version: str | None
    python: str | None
    numpy: str | None
    slim: bool | None
    threads: int | None
    cpu_capability: str | None
    gpu: str | None
    git_version: str | None


class _CheckKey(TypedDict):
    name: str
    implementation: Literal["stock", "fixed"]
    device: str
    size: int


class Check(_CheckKey, total=False):
    """Has exactly one of `errors` (with `total` and `trials`), `skipped` and `crashed`."""

    errors: int
    total: int
    trials: list[list[int]]
    figures: dict[str, float | str | None]
    skipped: str
    crashed: str


class _RunRow(BuildFields):
    target: str
    verdict: Verdict
    detail: str


class RunRow(_RunRow, total=False):
    # A reproducer's
    checks: list[Check]
    size_name: str
    default_size: int
    title: str
    unexpected: list[str]
    # A script's
    output: str
    error: str
    runs: int
    bad_runs: int
    fixed: bool


class Problem(TypedDict):
    """A target that could not be read, or a build that could not be installed. It has no verdict."""

    target: str | None
    id: str | None
    version: str | None
    message: str


class Machine(TypedDict):
    system: str
    processor: str
    cores: int


class RunResult(TypedDict):
    schema: int
    command: Literal["run"]
    results: list[RunRow]
    problems: list[Problem]
    machine: Machine


class _Change(TypedDict):
    kind: ChangeKind
    before: str
    after: str
    before_id: str
    after_id: str
    untested: list[str]


class Change(_Change, total=False):
    diff: list[str]


class _TestedBuild(BuildFields):
    verdict: Verdict
    runs: int
    bad_runs: int
    detail: str


class TestedBuild(_TestedBuild, total=False):
    output: str
    error: str


class TimelineEntry(TypedDict):
    """One build of the searched range, run or not."""

    id: str
    version: str
    label: str
    tested: bool
    verdict: Verdict | None
    """Seen, or inferred from equal neighbours on both sides; null where neither holds."""
    behaviour: int | None
    """Entries with one number behave alike. It tells apart two outputs, or two other failures."""


class Cost(TypedDict):
    installs: int
    runs: int
    downloaded_bytes: int
    seconds: float


class Suspect(TypedDict):
    sha: str
    subject: str
    why: str
    pull_request: int | None


class _BisectResult(TypedDict):
    schema: int
    command: Literal["bisect"]
    target: str
    status: Status
    exhaustive: bool
    summary: str
    changes: list[Change]
    builds: list[TestedBuild]
    timeline: list[TimelineEntry]
    notes: list[str]
    problems: list[Problem]
    cost: Cost
    machine: Machine


class Flakiness(TypedDict):
    rate: float
    confidence: float


class BisectResult(_BisectResult, total=False):
    flaky: Flakiness
    confirmed_full: bool
    suspects: dict[str, list[Suspect]]
    """By the `after_id` of each change."""

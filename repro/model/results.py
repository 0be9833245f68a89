"""What commands return, and renderers read. docs/json.md describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from repro.model.claims import Claim
from repro.model.record import Record, optional
from repro.model.record import Result as Result
from repro.model.shares import share

Verdict = Literal["good", "bad", "different", "untestable"]
ChangeKind = Literal["introduced", "fixed", "changed"]
Status = Literal["changed", "always", "never", "inconclusive"]
ClaimState = Literal["confirmed", "seen", "not seen", "not checked"]
Implementation = Literal["stock", "fixed"]
OTHER_FAULT = "other_fault"


@dataclass(frozen=True, kw_only=True)
class BuildFields(Record):
    id: str
    version: str
    label: str
    source: str
    # These are null for a build that never imported torch.
    full_version: str | None = None
    python: str | None = None
    numpy: str | None = None
    slim: bool | None = None
    threads: int | None = None
    cpu_capability: str | None = None
    gpu: str | None = None
    git_version: str | None = None

    @property
    def git_ref(self) -> str | None:
        """Its name in PyTorch's history. Releases have tags, and a nightly has only its commit."""
        return f"v{self.version}" if self.version.replace(".", "").isdigit() else self.git_version


@dataclass(frozen=True, kw_only=True)
class Statement(Record):
    """A criterion, as an answer states it."""

    kind: str
    text: str
    """What a run with the bug does, such as "prints tensor(nan)"."""


@dataclass(frozen=True, kw_only=True)
class ClaimOutcome(Record):
    """One claim of a report or a case, and what the runs made of it."""

    number: int
    kind: str
    text: str
    state: ClaimState
    """`confirmed` is the one that was taken as the bug. Another that some run shows is `seen`."""

    @classmethod
    def of(cls, claim: Claim, state: ClaimState) -> "ClaimOutcome":
        return cls(number=claim.number, kind=claim.kind, text=claim.describe(), state=state)


@dataclass(frozen=True, kw_only=True)
class Check(Record):
    """Has exactly one of `errors` (with `total` and `trials`), `skipped` and `crashed`."""

    name: str
    implementation: Implementation
    device: str
    size: int
    errors: int | None = optional()
    total: int | None = optional()
    trials: tuple[tuple[int, int], ...] | None = optional()
    tolerance: float | None = optional()
    """Of a check that measures its error. Each trial then counts as one result, wrong if it exceeds this."""
    error: float | None = optional()
    error_range: tuple[float, float] | None = optional()
    """The median, least and largest relative error of its trials. None if one was not finite."""
    dtype: str | None = optional()
    figures: Mapping[str, object] | None = optional()
    """The check's own JSON values, kept as they are: an int or a bool never becomes a float."""
    skipped: str | None = optional()
    crashed: str | None = optional()
    fixes: tuple[str, ...] | None = optional()
    """Of a fixed check: those that it called."""
    seconds: float | None = optional()
    """Where it was timed: what one trial spends in the operators that have a fix."""

    @property
    def case(self) -> tuple[str, str, int]:
        """What its stock and its fixed run share."""
        return self.name, self.device, self.size

    @property
    def measures(self) -> bool:
        return self.tolerance is not None

    @property
    def in_words(self) -> str:
        """Its count, or its error."""
        if not self.measures:
            return f"{self.errors:,} of {self.total:,} wrong"
        if self.error is None:
            return "NaN or infinite"
        return f"{'off by' if self.errors else 'right to'} {share(self.error)}"

    @property
    def lacks_fix(self) -> bool:
        """It was run with the fixes and called none, so its result is only stock's again."""
        return self.fixes == () and self.skipped is None

    @property
    def other_fault(self) -> str | None:
        """What it found wrong in place of the bug that it counts."""
        fault = (self.figures or {}).get(OTHER_FAULT)
        return str(fault) if fault and not self.failed else None

    @property
    def failed(self) -> bool:
        return bool(self.errors) or self.crashed is not None


@dataclass(frozen=True, kw_only=True)
class Spread(Record):
    """A metric on one build. Its figures are null where they are not finite, or not known."""

    name: str
    unit: str
    median: float | None
    low: float | None
    high: float | None
    samples: int
    stopped: bool | None = optional()
    """The run was stopped at a limit, so its figures are only lower bounds."""


@dataclass(frozen=True, kw_only=True)
class Shift(Record):
    """A metric on the two sides of a change, from the runs that they made in turns."""

    name: str
    unit: str
    before: float | None
    after: float | None
    ratio: float | None
    interval: tuple[float, float] | None
    """Of the ratio, at 95%."""
    stopped: Literal["before", "after"] | None = optional()


@dataclass(frozen=True, kw_only=True)
class RunRow(BuildFields):
    target: str
    verdict: Verdict
    detail: str
    criterion: Statement | None = optional()
    claims: tuple[ClaimOutcome, ...] | None = optional()
    # A reproducer's
    title: str | None = optional()
    size_name: str | None = optional()
    default_size: int | None = optional()
    checks: tuple[Check, ...] | None = optional()
    unexpected: tuple[str, ...] | None = optional()
    # A script's
    runs: int | None = optional()
    bad_runs: int | None = optional()
    fixed: bool | None = optional()
    fixes: tuple[str, ...] | None = optional()
    """With `fixed`: those that applied."""
    output: str | None = optional()
    error: str | None = optional()
    metric: Spread | None = optional()
    # A test's, besides a script's
    suite: str | None = optional()
    seconds: float | None = optional()
    skipped: bool | None = optional()
    """It chose not to run, as against being unable to."""


@dataclass(frozen=True, kw_only=True)
class Problem(Record):
    """A target that could not be read, or a build that could not be installed. It has no verdict."""

    target: str | None = None
    id: str | None = None
    version: str | None = None
    message: str


@dataclass(frozen=True, kw_only=True)
class Machine(Record):
    system: str
    processor: str
    cores: int


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    command: Literal["run"] = "run"
    complete: bool = True
    results: tuple[RunRow, ...]
    problems: tuple[Problem, ...] = ()
    machine: Machine


@dataclass(frozen=True, kw_only=True)
class Change(Record):
    kind: ChangeKind
    before: str
    after: str
    before_id: str
    after_id: str
    untested: tuple[str, ...] = ()
    diff: tuple[str, ...] | None = optional()
    rounding: bool | None = optional()
    """True where only last digits changed."""
    metric: Shift | None = optional()
    drift: bool | None = optional()
    """True where a metric moved over the whole range, and no one release did it."""
    tests: tuple[str, ...] | None = optional()
    """Those of a suite that changed here together."""
    detail: str | None = optional()
    """In one test's story: its failure beside this change, which may not be the one that it has later."""
    commands: tuple[str, ...] | None = optional()
    """What to type to see the two sides."""
    cause: str | None = optional()
    """`torch`, `python` or a package's name, where that was tested."""
    cause_versions: tuple[str, str] | None = optional()
    """Before and after, for a cause that is not torch."""
    backend: str | None = optional()
    """For a target that compiles: the first backend of the ladder that shows the bug, or `none`."""


@dataclass(frozen=True, kw_only=True)
class TestAnswer(Record):
    """One test's own bisection."""

    target: str
    status: Status
    summary: str
    changes: tuple[Change, ...]
    detail: str | None = optional()
    """Its failure, or why it could not run."""
    needs: str | None = optional()
    """The oldest version that it can run on, where the one before lacks something."""
    needs_api: str | None = optional()
    """What that one lacks, if its error names it."""


@dataclass(frozen=True, kw_only=True)
class TestedBuild(BuildFields):
    verdict: Verdict
    runs: int
    bad_runs: int
    detail: str
    output: str | None = optional()
    error: str | None = optional()
    metric: Spread | None = optional()


@dataclass(frozen=True, kw_only=True)
class TimelineEntry(Record):
    """One build of the searched range, run or not."""

    id: str
    version: str
    label: str
    tested: bool
    verdict: Verdict | None
    """Seen, or inferred from equal neighbours on both sides; null where neither holds."""
    behaviour: int | None
    """Entries with one number behave alike. It tells apart two outputs, or two other failures."""


@dataclass(frozen=True, kw_only=True)
class Cost(Record):
    installs: int
    runs: int
    downloaded_bytes: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Suspect(Record):
    sha: str
    subject: str
    why: str
    pull_request: int | None
    only_in_older: bool | None = optional()
    """True for a commit on the older release's branch, so that the change would be that it went away."""
    proved: bool | None = None
    """Whether applying or reverting it flipped the verdict. Null if that was not tried, or not settled."""
    proof: str | None = optional()
    """What was tried and what came of it, or why nothing was."""
    patches: tuple[str, ...] | None = optional()
    """Files in `--out`, each of which was seen to mend a release."""


@dataclass(frozen=True, kw_only=True)
class Flakiness(Record):
    rate: float
    confidence: float


@dataclass(frozen=True, kw_only=True)
class BisectResult(Result):
    command: Literal["bisect"] = "bisect"
    complete: bool = True
    target: str
    status: Status
    exhaustive: bool
    summary: str
    criterion: Statement | None = optional()
    claims: tuple[ClaimOutcome, ...] | None = optional()
    changes: tuple[Change, ...]
    builds: tuple[TestedBuild, ...]
    timeline: tuple[TimelineEntry, ...]
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    cost: Cost
    machine: Machine
    flaky: Flakiness | None = optional()
    confirmed_full: bool | None = optional()
    suspects: Mapping[str, tuple[Suspect, ...]] | None = optional()
    """By the `after_id` of each change."""
    tests: tuple[TestAnswer, ...] | None = optional()
    package: str | None = optional()
    """With `--package`: the versions are this package's."""

    def is_of_torch(self, change: Change) -> bool:
        """As far as is known."""
        return self.package is None and change.cause in (None, "torch")


@dataclass(frozen=True, kw_only=True)
class ShrinkResult(Result):
    command: Literal["shrink"] = "shrink"
    complete: bool = True
    target: str
    status: Literal["finished", "interrupted", "never"]
    criterion: Statement | None = optional()
    claims: tuple[ClaimOutcome, ...] | None = optional()
    script: str
    untrusted: bool = False
    """It comes from a stranger's report."""
    lines_before: int
    lines_after: int
    detail: str
    verified: bool
    """The script was checked in a fresh process on each build."""
    bad: BuildFields
    good: BuildFields | None
    notes: tuple[str, ...]
    runs: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class ReadResult(Result):
    command: Literal["read"] = "read"
    target: str
    case: str
    scripts: int
    """How many the thread offers."""
    edits: tuple[str, ...]
    claims: tuple[ClaimOutcome, ...]


@dataclass(frozen=True, kw_only=True)
class SuspectsResult(Result):
    command: Literal["suspects"] = "suspects"
    target: str
    start: str = field(metadata={"name": "from"})
    end: str = field(metadata={"name": "to"})
    commits: tuple[Suspect, ...]


@dataclass(frozen=True, kw_only=True)
class WriteupResult(Result):
    command: Literal["writeup"] = "writeup"
    target: str
    files: tuple[str, ...]

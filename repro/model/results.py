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
        """The build's ref in PyTorch's git history: a release's tag, or else the commit."""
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
    """The result of one check of a reproducer.

    It has exactly one of `errors` (with `total` and `trials`), `skipped` and `crashed`.
    """

    name: str
    implementation: Implementation
    device: str
    size: int
    errors: int | None = optional()
    total: int | None = optional()
    trials: tuple[tuple[int, int], ...] | None = optional()
    tolerance: float | None = optional()
    """Set if the check measures its error. Each trial then counts as one result, wrong if it exceeds this."""
    error: float | None = optional()
    error_range: tuple[float, float] | None = optional()
    """The median, least and largest relative error of its trials. None if one was not finite."""
    dtype: str | None = optional()
    figures: Mapping[str, object] | None = optional()
    """The check's own JSON values, kept as they are: an int or a bool never becomes a float."""
    skipped: str | None = optional()
    crashed: str | None = optional()
    fixes: tuple[str, ...] | None = optional()
    """For a check run with the fixes: the fixes that it called."""
    seconds: float | None = optional()
    """If the check was timed: the seconds that one trial spends in the operators that have a fix."""

    @property
    def case(self) -> tuple[str, str, int]:
        """The key that pairs a check's stock run with its fixed run."""
        return self.name, self.device, self.size

    @property
    def measures(self) -> bool:
        return self.tolerance is not None

    @property
    def in_words(self) -> str:
        """The check's count of wrong results, or its measured error, as a phrase."""
        if not self.measures:
            return f"{self.errors:,} of {self.total:,} wrong"
        if self.error is None:
            return "NaN or infinite"
        return f"{'off by' if self.errors else 'right to'} {share(self.error)}"

    @property
    def lacks_fix(self) -> bool:
        """Whether the check ran with the fixes but called none, so that its result is just stock's."""
        return self.fixes == () and self.skipped is None

    @property
    def other_fault(self) -> str | None:
        """A fault that the check found other than the bug that it counts, if any."""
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
    """A metric on the two sides of a change, from alternating runs on each."""

    name: str
    unit: str
    before: float | None
    after: float | None
    ratio: float | None
    interval: tuple[float, float] | None
    """The 95% confidence interval of `ratio`."""
    stopped: Literal["before", "after"] | None = optional()


@dataclass(frozen=True, kw_only=True)
class RunRow(BuildFields):
    target: str
    verdict: Verdict
    detail: str
    criterion: Statement | None = optional()
    claims: tuple[ClaimOutcome, ...] | None = optional()
    # Only for a reproducer
    title: str | None = optional()
    size_name: str | None = optional()
    default_size: int | None = optional()
    checks: tuple[Check, ...] | None = optional()
    unexpected: tuple[str, ...] | None = optional()
    # Only for a script
    runs: int | None = optional()
    bad_runs: int | None = optional()
    fixed: bool | None = optional()
    fixes: tuple[str, ...] | None = optional()
    """With `fixed`: the fixes that applied."""
    output: str | None = optional()
    error: str | None = optional()
    metric: Spread | None = optional()
    # Only for a test, which also has a script's fields
    suite: str | None = optional()
    seconds: float | None = optional()
    skipped: bool | None = optional()
    """True if the test skipped itself, as opposed to being unable to run."""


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
    """For a suite: the tests that changed here together."""
    detail: str | None = optional()
    """For a single test: its failure next to this change, which may differ from its failure later on."""
    commands: tuple[str, ...] | None = optional()
    """The commands that show the two sides of the change."""
    cause: str | None = optional()
    """What caused the change, if that was tested: `torch`, `python` or a package's name."""
    cause_versions: tuple[str, str] | None = optional()
    """The versions of the cause before and after, if the cause is not torch."""
    backend: str | None = optional()
    """For a target that compiles: the first backend, in the order tried, that shows the bug, or `none`."""


@dataclass(frozen=True, kw_only=True)
class TestAnswer(Record):
    """One test's own bisection."""

    target: str
    status: Status
    summary: str
    changes: tuple[Change, ...]
    detail: str | None = optional()
    """The test's failure, or why it could not run."""
    needs: str | None = optional()
    """The oldest version that the test can run on, if the version before lacks something it needs."""
    needs_api: str | None = optional()
    """The API that the version before `needs` lacks, if the error names it."""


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
    """The verdict, observed or inferred from equal neighbours on both sides. Null if it is neither."""
    behaviour: int | None
    """A group number shared by entries that behave alike. It distinguishes two outputs or two failures."""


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
    """True for a commit only on the older release's branch, so the newer release differs by lacking it."""
    proved: bool | None = None
    """Whether applying or reverting it flipped the verdict. Null if that was not tried, or not settled."""
    proof: str | None = optional()
    """What was tried and what came of it, or why nothing was."""
    patches: tuple[str, ...] | None = optional()
    """The patch files in `--out`, each of which was seen to fix a release."""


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
    """The suspect commits of each change, keyed by the change's `after_id`."""
    tests: tuple[TestAnswer, ...] | None = optional()
    package: str | None = optional()
    """With `--package`: the package whose versions were searched in place of torch's."""

    def is_of_torch(self, change: Change) -> bool:
        """Returns whether torch caused the change, assuming so if no other cause was found."""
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
    """True if the script comes from someone else's bug report."""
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
    """The number of scripts that the report and its comments offer."""
    edits: tuple[str, ...]
    claims: tuple[ClaimOutcome, ...]


@dataclass(frozen=True, kw_only=True)
class SuspectsResult(Result):
    command: Literal["suspects"] = "suspects"
    target: str
    start: str = field(metadata={"name": "from"})
    end: str = field(metadata={"name": "to"})
    commits: tuple[Suspect, ...]
    complete: bool = True


@dataclass(frozen=True, kw_only=True)
class WriteupResult(Result):
    command: Literal["writeup"] = "writeup"
    target: str
    files: tuple[str, ...]

"""The results that commands return and that `render/` prints. docs/json.md describes each field."""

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
    """The fields that describe a torch build in a result."""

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
    """What was counted as the bug, in the words that a result shows to the user."""

    kind: str
    text: str
    """What a run with the bug does, such as "prints tensor(nan)"."""


@dataclass(frozen=True, kw_only=True)
class ClaimOutcome(Record):
    """One symptom that a report describes, and whether the runs showed it."""

    number: int
    kind: str
    text: str
    state: ClaimState
    """`confirmed` if this claim was taken as the bug, and `seen` if some run shows it but it was not."""

    @classmethod
    def of(cls, claim: Claim, state: ClaimState) -> "ClaimOutcome":
        return cls(number=claim.number, kind=claim.kind, text=claim.describe(), state=state)


@dataclass(frozen=True, kw_only=True)
class Check(Record):
    """The result of one check in a documented bug's script, at one size and on one device.

    Exactly one of `errors` (with `total` and `trials`), `skipped` and `crashed` is set.
    """

    name: str
    implementation: Implementation
    device: str
    size: int
    errors: int | None = optional()
    total: int | None = optional()
    trials: tuple[tuple[int, int], ...] | None = optional()
    tolerance: float | None = optional()
    """Set if the check measures the size of an error. A trial is then wrong if its error exceeds this."""
    error: float | None = optional()
    error_range: tuple[float, float] | None = optional()
    """`error` is the trials' median relative error, and this their range. None if one was not finite."""
    dtype: str | None = optional()
    figures: Mapping[str, object] | None = optional()
    """Extra values that the check reported. Their types are kept: an int or a bool never becomes a float."""
    skipped: str | None = optional()
    crashed: str | None = optional()
    fixes: tuple[str, ...] | None = optional()
    """For a check run with `repro.fixes`: the names of the replacement operators that it called."""
    seconds: float | None = optional()
    """If the check was timed: the seconds that one trial spends in the operators that have a fix."""

    @property
    def case(self) -> tuple[str, str, int]:
        """The key that pairs a check's run on torch's own operators with its run on the fixed ones."""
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
        """Whether the fixes were loaded but the check called none, and so tested only torch's own code."""
        return self.fixes == () and self.skipped is None

    @property
    def other_fault(self) -> str | None:
        """A second problem that the check noticed, apart from the bug that it tests for, if any."""
        fault = (self.figures or {}).get(OTHER_FAULT)
        return str(fault) if fault and not self.failed else None

    @property
    def failed(self) -> bool:
        return bool(self.errors) or self.crashed is not None


@dataclass(frozen=True, kw_only=True)
class Spread(Record):
    """The median and range of a metric, such as time, on one build. Each is None if not finite or known."""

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
    """A metric, such as time, on the builds before and after a change, measured by running them in turn."""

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
    # Only for a documented bug's script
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
    """If `fixed` is true: the names of the replacement operators that the run used."""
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
    """A change in the target's behaviour between two versions, such as a bug's introduction or its fix."""

    kind: ChangeKind
    before: str
    after: str
    before_id: str
    after_id: str
    untested: tuple[str, ...] = ()
    diff: tuple[str, ...] | None = optional()
    rounding: bool | None = optional()
    """True if the outputs differ only by rounding."""
    metric: Shift | None = optional()
    drift: bool | None = optional()
    """True if a metric changed gradually over the whole range, and not at any one release."""
    tests: tuple[str, ...] | None = optional()
    """For a suite: the tests that changed here together."""
    detail: str | None = optional()
    """For a single test: how it fails right at this change. On later versions it may fail differently."""
    commands: tuple[str, ...] | None = optional()
    """The commands that show the behaviour before and after the change."""
    cause: str | None = optional()
    """What caused the change, if that was tested: `torch`, `python` or a package's name."""
    cause_versions: tuple[str, str] | None = optional()
    """If Python or another package caused the change: its versions before and after."""
    backend: str | None = optional()
    """The first `torch.compile` backend tried that shows the bug, or `none` if it shows without compiling."""


@dataclass(frozen=True, kw_only=True)
class TestAnswer(Record):
    """The result of bisecting one test of a suite."""

    target: str
    status: Status
    summary: str
    changes: tuple[Change, ...]
    detail: str | None = optional()
    """The test's failure, or why it could not run."""
    needs: str | None = optional()
    """The oldest version that the test can run on, if the version before lacks an API that the test uses."""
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
    """One build in the searched range, whether or not it was run."""

    id: str
    version: str
    label: str
    tested: bool
    verdict: Verdict | None
    """For a build that was not run, it is inferred if the builds around it agree, and is otherwise None."""
    behaviour: int | None
    """A number shared by builds that behave alike. Bad builds that fail differently do not share one."""


@dataclass(frozen=True, kw_only=True)
class Cost(Record):
    installs: int
    runs: int
    downloaded_bytes: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Suspect(Record):
    """A PyTorch commit that may have caused a change."""

    sha: str
    subject: str
    why: str
    pull_request: int | None
    only_in_older: bool | None = optional()
    """True if only the older release's branch has this commit, so that the change would be from losing it."""
    proved: bool | None = None
    """Whether applying or reverting the commit flipped the verdict. None if not tried, or not settled."""
    proof: str | None = optional()
    """In words: how the commit was tested and what happened, or why it was not tested."""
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
    """Whether the shrunk script was checked again in a fresh process on each build."""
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
    """The number of scripts found in the report and its comments."""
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

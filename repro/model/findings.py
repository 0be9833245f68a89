"""What a criterion makes of the observations. It is all that the search ever sees of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Verdict

MOST_RUNS = 400


@dataclass(frozen=True)
class Probe:
    """A request for runs at one point: run it, then repeat until one of the limits is reached."""

    place: int
    runs: int = 1
    seconds: float | None = None
    """A time budget for the repeats, when they are only worth making if cheap."""
    enough: int | None = None
    """Stop when this many runs have shown the bug."""
    fresh_every: int = MOST_RUNS
    """The first run, and every so many after it, start a fresh process. The others are forks."""
    timeout: float | None = None
    """The timeout for each run, in place of the user's limit."""
    reuses_kernels: bool = False
    """Whether compiled kernels may be reused. If not, each fresh process compiles all that it needs."""


@dataclass(frozen=True)
class Judgement:
    """A criterion's verdict on the runs made at one point."""

    verdict: Verdict
    detail: str
    """The reason for the verdict, in one line."""
    example: Observation
    """A run that earned the verdict."""
    runs: Sequence[Observation]
    bad_runs: int = 0
    bad_when_fresh: bool = False
    """The bug has shown in a fresh process, and not only in forks."""
    obstacle: Obstacle | None = None
    """The obstacle that stopped every run from reaching the bug, if any."""
    output: tuple[str, ...] | None = None
    """The lines that the target printed, if outputs are being compared."""
    stretch: int | None = None
    """For a metric: a group number, shared by neighbouring points whose measurements are level."""
    wanted: Probe | None = None
    """Runs that the criterion asks for, should this point turn out to be one side of a change."""

    @property
    def fresh_runs(self) -> int:
        return sum(not run.forked for run in self.runs)


class BugEvidence(Enum):
    """How near the criterion is to having its answer, and so how hard to look elsewhere."""

    NONE = auto()
    PARTIAL = auto()
    """Some points differ, but the behaviour could also change and change back elsewhere."""
    FOUND = auto()


@dataclass(frozen=True)
class Findings:
    judgements: Mapping[int, Judgement] = field(default_factory=dict)
    """The judgement of each point by its place, oldest first."""
    edges: tuple[tuple[int, int], ...] = ()
    """Pairs of testable points that differ, with no testable point between them."""
    behaviours: Mapping[int, int] = field(default_factory=dict)
    """A group number for each point, shared by points that behaved identically. It is finer than `edges`."""
    waiting: tuple[int, ...] = ()
    """The points that have runs, but none that the criterion can use."""
    requests: tuple[Probe, ...] = ()
    """Runs that the criterion needs before the search relies on its verdicts."""
    cut_short: tuple[int, ...] = ()
    """Points where a run timed out too near the script's usual time to be a hang. That run is not counted."""
    reruns: tuple[Probe, ...] = ()
    """Runs that settle whether a timeout is a hang, or a failure is due to forking.

    No cap on runs applies.
    """
    timeout: float | None = None
    """The timeout for further runs, once the user's has proved too short."""
    bug_evidence: BugEvidence = BugEvidence.NONE
    may_be_flaky: bool = True
    """The bug may show in one run and not in the next."""
    seeded: bool = False
    fresh_only: bool = False
    """Forks have been seen to disagree with fresh processes, and are not counted."""
    only_in_forks: tuple[int, ...] = ()
    """Points where only forked runs have failed, too seldom to know whether a fresh process would."""
    evidence: History = field(default_factory=dict)
    """The runs that count as evidence, by place."""
    surveyed: bool = False
    """True once the search has no other point left to look at."""

    def having(self, *verdicts: Verdict) -> list[int]:
        return [place for place, judgement in self.judgements.items() if judgement.verdict in verdicts]

    def runs(self) -> Iterator[Observation]:
        return (run for judgement in self.judgements.values() for run in judgement.runs)

    @cached_property
    def testable(self) -> list[int]:
        return self.having("good", "bad", "different")

"""The verdicts on the runs made so far. The search chooses its next runs from these alone."""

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
    """A request to run the target on one release or commit, up to `runs` times.

    `place` is that version's index in the list being searched. `seconds` or `enough` can end the runs early.
    """

    place: int
    runs: int = 1
    seconds: float | None = None
    """A time budget for the repeats, used when they are worth making only if they are quick."""
    enough: int | None = None
    """Stop when this many runs have shown the bug."""
    fresh_every: int = MOST_RUNS
    """Every nth run, from the first, starts a fresh Python process. The rest are forked, which is faster."""
    timeout: float | None = None
    """The timeout for each run, in place of the user's limit."""
    reuses_kernels: bool = False
    """Whether kernels that torch.compile built in earlier runs may be reused, or must be built again."""


@dataclass(frozen=True)
class Judgement:
    """The verdict, such as good or bad, on all the runs of one release or commit."""

    verdict: Verdict
    detail: str
    """The reason for the verdict, in one line."""
    example: Observation
    """One run that shows why the verdict was given."""
    runs: Sequence[Observation]
    bad_runs: int = 0
    bad_when_fresh: bool = False
    """The bug has shown in a fresh process, and not only in repeats that were forked from one."""
    obstacle: Obstacle | None = None
    """What kept every run from getting as far as the bug, such as a missing API. None if nothing did."""
    output: tuple[str, ...] | None = None
    """The lines that the target printed, if outputs are being compared."""
    stretch: int | None = None
    """With `--metric`: a number shared by consecutive versions whose measurements are about the same."""
    wanted: Probe | None = None
    """More runs to make to confirm the verdict, if this version turns out to be next to a change."""

    @property
    def fresh_runs(self) -> int:
        return sum(not run.forked for run in self.runs)


class BugEvidence(Enum):
    """How clearly the runs so far show the bug. The clearer it is, the fewer versions the search tries."""

    NONE = auto()
    PARTIAL = auto()
    """Something has changed, but the behaviour could also change and change back among untried versions."""
    FOUND = auto()


@dataclass(frozen=True)
class Findings:
    """All that a search knows so far. Each version is identified by its index in the list being searched."""

    judgements: Mapping[int, Judgement] = field(default_factory=dict)
    """The verdict on each version that was run, by its index, oldest first."""
    edges: tuple[tuple[int, int], ...] = ()
    """Where the behaviour changes: pairs of versions that differ, with none judged testable between them."""
    behaviours: Mapping[int, int] = field(default_factory=dict)
    """A number for each version, shared by those that behaved identically. It is stricter than `edges`."""
    waiting: tuple[int, ...] = ()
    """The versions that have been run, but have no run that the criterion can judge."""
    requests: tuple[Probe, ...] = ()
    """More runs that the criterion needs before the search may rely on its verdicts."""
    cut_short: tuple[int, ...] = ()
    """Versions where a run timed out, under a limit too tight to prove a hang. That run is ignored."""
    reruns: tuple[Probe, ...] = ()
    """Runs that settle whether a timeout is a real hang, or whether forking caused a failure.

    They are made even if `--runs` is used up.
    """
    timeout: float | None = None
    """The timeout for further runs, once the user's has proved too short."""
    bug_evidence: BugEvidence = BugEvidence.NONE
    may_be_flaky: bool = True
    """The bug may show in one run and not in the next."""
    seeded: bool = False
    fresh_only: bool = False
    """Forked repeats have behaved differently from fresh processes, so only fresh ones are counted."""
    only_in_forks: tuple[int, ...] = ()
    """Versions where only forked repeats have failed, too seldom to tell whether forking is the cause."""
    evidence: History = field(default_factory=dict)
    """The runs that the verdicts are based on, by the version's index."""
    surveyed: bool = False
    """True once the search has tried every version where it meant to look for the bug."""

    def having(self, *verdicts: Verdict) -> list[int]:
        return [place for place, judgement in self.judgements.items() if judgement.verdict in verdicts]

    def runs(self) -> Iterator[Observation]:
        return (run for judgement in self.judgements.values() for run in judgement.runs)

    @cached_property
    def testable(self) -> list[int]:
        return self.having("good", "bad", "different")

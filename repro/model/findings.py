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
    """For the repeats, when they are only worth having if cheap."""
    enough: int | None = None
    """Stop when this many runs have shown the bug."""
    fresh_every: int = MOST_RUNS
    """The first run, and every so many after it, start a fresh process. The others are forks."""
    timeout: float | None = None
    """For each run, in place of the user's limit."""
    reuses_kernels: bool = False
    """Otherwise each fresh process compiles all that it needs, as the user's own would."""


@dataclass(frozen=True)
class Judgement:
    """Of one point's sample of runs."""

    verdict: Verdict
    detail: str
    """Why, in a line."""
    example: Observation
    """A run that earned the verdict."""
    runs: Sequence[Observation]
    bad_runs: int = 0
    bad_when_fresh: bool = False
    """The bug has shown in a fresh process, and not only in forks."""
    obstacle: Obstacle | None = None
    """What stood in the way of every run."""
    output: tuple[str, ...] | None = None
    """What it printed, where outputs are being compared."""
    stretch: int | None = None
    """Where a metric is taken: a number shared by the neighbours that are level with it."""
    wanted: Probe | None = None
    """Runs that the criterion asks for, should this point turn out to be one side of a change."""

    @property
    def fresh_runs(self) -> int:
        return sum(not run.forked for run in self.runs)


class Lead(Enum):
    """How near the criterion is to having its answer, and so how hard to look elsewhere."""

    NONE = auto()
    IN_SIGHT = auto()
    """Points differ, but they can change and change back."""
    FOUND = auto()


@dataclass(frozen=True)
class Findings:
    judgements: Mapping[int, Judgement] = field(default_factory=dict)
    """Oldest first."""
    edges: tuple[tuple[int, int], ...] = ()
    """Testable points that differ, with none judged between them."""
    behaviours: Mapping[int, int] = field(default_factory=dict)
    """A number shared by the points that did just the same. It is finer than the edges."""
    waiting: tuple[int, ...] = ()
    """These have runs, but none that the criterion can use."""
    requests: tuple[Probe, ...] = ()
    """Runs that the criterion needs before the search builds on what it has said."""
    cut_short: tuple[int, ...] = ()
    """Here a run hit a time limit too near the script's usual time to be a hang, and is not counted."""
    reruns: tuple[Probe, ...] = ()
    """They settle whether a time-out is a hang, or a failure the forks' own. No cap on runs holds them."""
    timeout: float | None = None
    """The limit for further runs, once the user's has proved too tight."""
    lead: Lead = Lead.NONE
    by_chance: bool = True
    """The bug may show in one run and not in the next."""
    seeded: bool = False
    fresh_only: bool = False
    """Forks have been seen to disagree with fresh processes, and are not counted."""
    only_in_forks: tuple[int, ...] = ()
    """Here only forks have failed, too seldom to tell whether a fresh process would."""
    evidence: History = field(default_factory=dict)
    """The runs that count."""
    surveyed: bool = False
    """No place to look is left."""

    def having(self, *verdicts: Verdict) -> list[int]:
        return [place for place, judgement in self.judgements.items() if judgement.verdict in verdicts]

    def runs(self) -> Iterator[Observation]:
        return (run for judgement in self.judgements.values() for run in judgement.runs)

    @cached_property
    def testable(self) -> list[int]:
        return self.having("good", "bad", "different")

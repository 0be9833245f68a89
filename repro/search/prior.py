"""What an axis expects of its bugs, as the search asks it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from repro.model.findings import Findings

# Costs are in slim installs. This is that of running at a point that is ready.
RUN_COST = 0.15
# After this many untestable points in a row, the rest are left untested.
MAX_UNTESTABLE_RUN = 12


@dataclass(frozen=True)
class Known:
    findings: Findings
    unavailable: Collection[int] = ()
    """Points that could not be installed. Nothing is concluded from that."""
    cost: Callable[[int], float] = lambda place: 1.0
    """The work left before a point can run, given what is cached."""

    def untried(self, places: Iterable[int | None]) -> Iterator[int]:
        for place in places:
            if place is not None and place not in self.findings.judgements and place not in self.unavailable:
                yield place


class Prior(ABC):
    open_ended: bool
    """A bug may be older than the first point or outlast the last, so both ends of its range are sought."""
    suspects: tuple[int, ...] = ()
    """Points that are each likely to be the change, the likeliest first."""

    follows_cache = True
    """What is at hand steers the search. That saves work, but is only safe if there is a single change."""

    def cost(self, place: int, known: Known) -> float:
        """What the search weighs a look against."""
        return known.cost(place)

    def first_looks(self) -> tuple[int, ...]:
        """Worth running before anything is known."""
        return ()

    @abstractmethod
    def where_to_look(self, known: Known) -> Iterable[int]:
        """Points to try in turn, for as long as the bug may be somewhere else."""

    def where_to_check(self, known: Known) -> Iterable[int]:
        """Points to try once every edge is narrow, before the answer is believed."""
        return ()

    def last_resorts(self, known: Known) -> Iterable[int]:
        """Points that are worth trying only for a bug that is known to exist, and was seen nowhere else."""
        return ()

    def likely_fix(self, place: int) -> int | None:
        """Where a bug that was noticed at this point is likeliest to have been put right."""
        return None

    @abstractmethod
    def is_exhausted(self, known: Known) -> bool:
        """Whether no place to look is left."""

    def weight(self, place: int, *, ends_bug: bool) -> float:
        """How likely this point is to be a change, where an ordinary one is 1."""
        return 1.0

"""The interface of a prior, which advises the search on where along an axis a change is likely."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from repro.model.findings import Findings

# The cost of running at a point that is already installed. One slim install costs 1.
RUN_COST = 0.15
# After this many untestable points in a row, the rest are left untested.
MAX_UNTESTABLE_RUN = 12


@dataclass(frozen=True)
class Known:
    findings: Findings
    unavailable: Collection[int] = ()
    """Points that could not be installed. They count as neither good nor bad."""
    cost: Callable[[int], float] = lambda place: 1.0
    """Returns the cost of installing a point, given what is cached."""

    def untried(self, places: Iterable[int | None]) -> Iterator[int]:
        for place in places:
            if place is not None and place not in self.findings.judgements and place not in self.unavailable:
                yield place


class Prior(ABC):
    open_ended: bool
    """If true, a bug may predate the first point or outlast the last, so both its ends are sought."""
    suspects: tuple[int, ...] = ()
    """Points that are each likely to be the change, the likeliest first."""

    follows_cache = True
    """If true, cached builds and runs steer the search. That saves work, but is safe only for one change."""

    def cost(self, place: int, known: Known) -> float:
        """Returns the cost that the search assigns to trying a point."""
        return known.cost(place)

    def first_looks(self) -> tuple[int, ...]:
        """Returns the points to run before anything is known."""
        return ()

    @abstractmethod
    def where_to_look(self, known: Known) -> Iterable[int]:
        """Returns the points to try in turn, for as long as the bug may be at an untried point."""

    def where_to_check(self, known: Known) -> Iterable[int]:
        """Returns the points to try after every change is narrowed down, to check the answer."""
        return ()

    def last_resorts(self, known: Known) -> Iterable[int]:
        """Returns the points to try only if a bug is known to exist and was seen nowhere else."""
        return ()

    def likely_fix(self, place: int) -> int | None:
        """Returns the point likeliest to fix a bug that was noticed at `place`, if there is one."""
        return None

    @abstractmethod
    def is_exhausted(self, known: Known) -> bool:
        """Returns whether no point is left at which to look for the bug."""

    def weight(self, place: int, *, ends_bug: bool) -> float:
        """Returns how likely this point is to be the change, relative to 1 for an ordinary point."""
        return 1.0

"""The interface that tells the search which releases or commits are most worth trying."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from repro.model.findings import Findings

# The cost of running a build that is already installed. Installing the CPU part of a release costs 1.
RUN_COST = 0.15
# After this many untestable builds in a row, the rest are left untested.
MAX_UNTESTABLE_RUN = 12


@dataclass(frozen=True)
class Known:
    """What the search knows so far: the verdicts, the builds that failed to install, and install costs."""

    findings: Findings
    unavailable: Collection[int] = ()
    """The indices of the builds that could not be installed. They count as neither good nor bad."""
    cost: Callable[[int], float] = lambda place: 1.0
    """Returns the cost of installing the build at an index, given what is cached."""

    def untried(self, places: Iterable[int | None]) -> Iterator[int]:
        for place in places:
            if place is not None and place not in self.findings.judgements and place not in self.unavailable:
                yield place


class Prior(ABC):
    """Advises the search on which builds to try. Each is known by its index, oldest first, called `place`."""

    open_ended: bool
    """If true, a bug may be older or newer than all the builds, so both its start and its fix are sought."""
    suspects: tuple[int, ...] = ()
    """The indices of the builds that are suspected of bringing the change, the likeliest first."""

    follows_cache = True
    """If true, the search favours builds and runs that are already cached.

    That saves work, but is safe only if the range holds one change.
    """

    def cost(self, place: int, known: Known) -> float:
        """Returns the install cost that the search weighs when it chooses the next build."""
        return known.cost(place)

    def first_looks(self) -> tuple[int, ...]:
        """Returns the builds to run before anything is known."""
        return ()

    @abstractmethod
    def where_to_look(self, known: Known) -> Iterable[int]:
        """Returns the builds to try, one after another, while the search is still looking for the bug."""

    def where_to_check(self, known: Known) -> Iterable[int]:
        """Returns the builds that double-check the answer, once every change is narrowed down."""
        return ()

    def last_resorts(self, known: Known) -> Iterable[int]:
        """Returns the builds to try last, when a reported bug has shown on none of the others."""
        return ()

    def likely_fix(self, place: int) -> int | None:
        """Returns the build likeliest to fix a bug that was noticed on the build at `place`, if any."""
        return None

    @abstractmethod
    def is_exhausted(self, known: Known) -> bool:
        """Returns whether no build is left that is worth trying in order to find the bug."""

    def weight(self, place: int, *, ends_bug: bool) -> float:
        """Returns the relative chance that this build introduced the bug, or with `ends_bug`, fixed it.

        An ordinary build has weight 1.
        """
        return 1.0

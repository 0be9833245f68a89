"""Chooses the first commits to try. Commits are slow to build, so it assumes the range has one change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from repro.search.prior import MAX_UNTESTABLE_RUN, Known, Prior


@dataclass(frozen=True)
class Bracket(Prior):
    """Looks for two commits that differ, so that the search can bisect between them."""

    size: int
    suspects: tuple[int, ...] = ()

    open_ended = False

    def where_to_look(self, known: Known) -> Iterable[int]:
        return () if known.findings.edges else islice(known.untried(self._brackets(known)), 1)

    def is_exhausted(self, known: Known) -> bool:
        return not any(True for _ in known.untried((0, self.size - 1)))

    def _brackets(self, known: Known) -> Iterator[int]:
        """Yields the commits to try: the top suspect and its parent, then the newest and the oldest.

        If the newest or the oldest is untestable, its neighbours follow until one is testable.
        """
        for suspect in self.suspects[:1]:
            yield from (suspect, max(suspect - 1, 0))
        for inwards in (reversed(range(self.size)), range(self.size)):
            for place in islice(inwards, MAX_UNTESTABLE_RUN):
                if place in known.findings.testable:
                    break
                yield place

"""Stops parallel runs from failing because they listen on the same port, as torch.distributed's often do."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from repro.model.observation import Observation

_PORT_TAKEN = re.compile("address already in use", re.IGNORECASE)


class PortSharing:
    """Lets runs go in parallel until one finds its network port in use. From then on they take turns."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._takes_turns = False

    def runs(
        self, perform: Callable[[Sequence[Observation]], Iterator[Observation]], done: Sequence[Observation]
    ) -> Iterator[Observation]:
        """Yields the runs of `perform(done)`. A run that hits a port in use is redone while no others run."""
        made = list(done)
        with self._turn() as is_alone:
            for run in perform(done):
                # The message may be in the error, in either stream or in one of a suite's tests.
                has_collided = not is_alone and bool(_PORT_TAKEN.search(repr(run)))
                if has_collided:
                    self._takes_turns = True
                # The run that held the port may have failed too, because the other run connected to it.
                if has_collided or (self._takes_turns and not is_alone and not run.passed):
                    break
                made.append(run)
                yield run
            else:
                return
        yield from self.runs(perform, made)

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._takes_turns and self._running))
            self._running += 1
            is_alone = self._takes_turns
        try:
            yield is_alone
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

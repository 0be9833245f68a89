"""The unit of work that is run here or sent to a cluster: some runs of one target on one build."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.model.observation import Observation
from repro.running.build_session import BuildSession
from repro.running.job import Job


@dataclass(frozen=True)
class RunPlan(ABC):
    """A recipe for a series of runs. It is plain data, so that it can be sent to another machine."""

    job: Job
    """The base job. Every run is a variant of it, with the same files, device and packages."""

    @property
    @abstractmethod
    def method(self) -> object:
        """The plan's settings that go in the store's key. Plans with equal `job` and `method` share runs."""

    @abstractmethod
    def execute(self, session: BuildSession, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        """Makes and yields the runs that come after `done`, so an interrupted plan can resume anywhere."""

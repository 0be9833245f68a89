"""The unit of work that an executor takes: some runs of one target on one build."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.model.observation import Observation
from repro.running.build_session import BuildSession
from repro.running.job import Job


@dataclass(frozen=True)
class RunPlan(ABC):
    """Plain data, so that it can be sent to another machine."""

    job: Job
    """Every run that it makes is a variant of this one, with the same files, device and packages."""

    @property
    @abstractmethod
    def method(self) -> object:
        """Plain data that is equal for two trials of one job if they can share their observations."""

    @abstractmethod
    def play(self, session: BuildSession, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        """Make the runs that are left after those done. So a trial that was cut short can go on anywhere."""

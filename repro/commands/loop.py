"""The loop that commands share: ask each `RunRequester` what to run, run that, and repeat until done."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.model.point import Point
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.running.worker_process import CancelledError


@dataclass(frozen=True)
class RunRequest:
    """Some runs to make on one build. `place` is that build's index in the requester's `points`."""

    place: int
    run_plan: Repeats | Sweep


class RunRequester(ABC):
    """Decides which runs of one target to make next on a list of builds, and holds the runs made so far."""

    def __init__(self, points: Sequence[Point], runner: Runner) -> None:
        self.points, self.runner = points, runner
        self.history: dict[int, list[Observation]] = {place: [] for place in range(len(points))}
        self.failures: dict[int, Exception] = {}
        """The error that kept the target from running on a build, by the build's index."""

    @abstractmethod
    def requests(self) -> Sequence[RunRequest]:
        """Returns the runs to make next, which are independent of each other, or an empty list when done."""

    def execute(self, request: RunRequest) -> None:
        for run in self.runner.observe(self.points[request.place], request.run_plan):
            self.history[request.place].append(run)

    def give_up(self, request: RunRequest, error: Exception) -> None:
        """Records a NoAnswerError, such as a failed install, for the request's build. Raises any other."""
        if not isinstance(error, NoAnswerError):
            raise error
        self.failures[request.place] = error


_Work = Sequence[tuple[RunRequester, RunRequest]]


def run_until_done(subjects: Sequence[RunRequester], runner: Runner, width: int) -> None:
    """Makes the runs that `subjects` ask for, at most `width` at a time, until they ask for no more."""
    while True:
        by_point: dict[Point, list[tuple[RunRequester, RunRequest]]] = defaultdict(list)
        for subject in subjects:
            for request in subject.requests():
                by_point[subject.points[request.place]].append((subject, request))
        if not by_point:
            return
        # Grouping by build installs each build once. A group is split only if there are spare threads.
        shares = max(1, width // len(by_point))
        parts = (work[share::shares] for work in by_point.values() for share in range(shares))
        runner.in_parallel([partial(_run_at_one_point, part) for part in parts if part], width)


def _run_at_one_point(work: _Work) -> None:
    missing_build: Exception | None = None
    for subject, request in work:
        if missing_build:
            subject.give_up(request, missing_build)
            continue
        try:
            subject.execute(request)
        except CancelledError:
            raise
        except Exception as error:
            subject.give_up(request, error)
            # If this target's extra packages failed to install, the build may still work for the others.
            if isinstance(error, NoAnswerError) and not request.run_plan.job.requirements:
                missing_build = error

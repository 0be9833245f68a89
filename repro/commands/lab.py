"""What every workflow needs to run things: an executor, the user's settings, and threads."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from repro.model.point import Build
from repro.progress import Progress
from repro.running.executor import Executor
from repro.running.job import Job, Limits
from repro.targets.model import Reproducer, Target

_MEASURES_TIME = re.compile(r"\b(timeit|perf_counter\w*|time\(\)|monotonic|elapsed_time|benchmark\.Timer)")


@dataclass
class Lab:
    """Leaving its block stops whatever is still installing or running."""

    executor: Executor
    progress: Progress = field(default_factory=Progress)
    limits: Limits = field(default_factory=Limits)
    jobs: int | None = None
    device: str | None = None
    sandbox: bool = False
    _ahead: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2), repr=False)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *exception: object) -> None:
        self.executor.close()
        self._ahead.shutdown(cancel_futures=True)

    def job_for(self, target: Target, *, fixed: bool = False) -> Job:
        if isinstance(target, Reproducer):
            kind, test, untrusted = "list", None, False
        else:
            kind, test, untrusted = "pytest" if target.test else "script", target.test, target.untrusted
        return Job(
            kind,  # type: ignore[arg-type]
            target.source,
            target.path,
            test,
            device=self.device,
            fixed=fixed,
            sandbox=self.sandbox or untrusted,
            requirements=(*target.requirements, *(["pytest"] if test else [])),
            limits=self.limits,
        )

    def width_for(self, targets: Iterable[Target]) -> int:
        """How many builds to handle at once. A script that times itself gets the machine to itself."""
        if self.jobs:
            return self.jobs
        if any(_MEASURES_TIME.search(target.source) for target in targets):
            return 1
        return self.executor.width(self.device)

    def prefetch(self, build: Build, job: Job) -> None:
        self._ahead.submit(self.executor.prefetch, build, job)

    def in_parallel(self, tasks: Iterable[Callable[[], None]], width: int) -> None:
        """Start them in order. The first exception, or Ctrl-C, stops them all."""
        pool = ThreadPoolExecutor(width)
        try:
            for future in wait([pool.submit(task) for task in tasks], return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            self.executor.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

"""Runs the user's code on one build of torch, records its operator calls, and reruns recorded calls.

`repro diff` has a `Side` for each of the two builds that it compares. `repro audit` uses one too.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.model.traits import Traits
from repro.running.build_session import BuildSession, run_confirmed
from repro.running.job import Job, StartupHook
from repro.running.repeats import run_suite
from repro.tracing.logs import Array, Call, Log, LogLine, Made, Outcome, Output, Skipped, Started, Total
from repro.tracing.programs import Program

RECORDING_BYTES = 256 * 10**6
RESULT_BYTES = 512 * 10**6
RECORDING_SLOWDOWN = 4
CALL_SECONDS = 20
MOST_CRASHES = 50


@dataclass(frozen=True)
class Recording:
    """One run of the user's code, with the operator calls that were logged during it."""

    log: Log
    run: Observation
    lines: tuple[LogLine, ...]

    @property
    def calls(self) -> list[Call]:
        return [line for line in self.lines if isinstance(line, Call)]

    @property
    def made_by_torch(self) -> list[Made]:
        return [line for line in self.lines if isinstance(line, Made)]

    @property
    def skipped(self) -> list[Skipped]:
        return [line for line in self.lines if isinstance(line, Skipped)]

    @property
    def total(self) -> int:
        """How many operator calls the run made. After a crash, only the recorded ones can be counted."""
        return max(len(self.calls), sum(line.calls for line in self.lines if isinstance(line, Total)))

    @property
    def failed(self) -> bool:
        return not all(run.outcome in ("passed", "skipped") for run in (self.run, *self.run.tests))


class Side:
    """Runs the user's code, and recorded operator calls, on one build of torch. It is not thread-safe.

    Runs whose `StartupHook`s have the same folder are forked from one process, so torch is imported once.
    """

    def __init__(self, label: str, session: BuildSession, job: Job, folder: Path) -> None:
        self.label, self._session, self._job, self.folder = label, session, job, folder
        self._results, self._numbers = Log(folder / "results"), count()

    @property
    def timeout(self) -> float:
        return self._job.limits.timeout

    def run(self) -> Observation:
        return self.run_target(StartupHook("", folder=self.folder))

    def record(self, bare: Observation) -> Recording:
        """Runs the user's code and records its operator calls.

        Recording is slow, so the time-out is extended, unless `bare`, an earlier unrecorded run, timed out.
        """
        log = Log(self.folder / "recording")
        hook = StartupHook("tracing.record", (str(log.path), str(RECORDING_BYTES)), self.folder)
        timeout_factor = 1 if bare.outcome == "timeout" else RECORDING_SLOWDOWN
        return Recording(log, self.run_target(hook, timeout_factor), tuple(log.lines()))

    def replay(self, programs: Sequence[Program], *, values: bool) -> list[Outcome]:
        """Reruns recorded operator calls, and returns the outcome of each.

        Without `values`, only a hash of each output is kept.
        """
        numbered = {next(self._numbers): program for program in programs}
        batches = defaultdict(list)
        for number, program in numbered.items():
            batches[program.settings].append((number, "\n".join([*program.settings, *program.lines()])))
        found = {one.number: one for batch in batches.values() for one in self._execute(batch, values)}
        return [found[number] for number in numbered]

    def values(self, output: Output) -> Array | None:
        return None if output.start is None else self._results.array(output.start, output.dtype, output.shape)

    def try_script(self, source: str) -> Observation:
        return self.run_alone(source, StartupHook("", folder=self.folder.parent), CALL_SECONDS)

    def run_target(self, hook: StartupHook, timeout_factor: float = 1) -> Observation:
        limits = replace(self._job.limits, timeout=timeout_factor * self._job.limits.timeout)
        job = replace(self._job, hook=hook, limits=limits)
        return run_suite(self._session, job) if job.kind == "suite" else self._session.run(job, fork=True)

    def _execute(self, batch: list[tuple[int, str]], values: bool) -> Iterator[Outcome]:
        """Replays a batch of (number, source code) calls in one process, and yields each outcome.

        After a crash the rest run in a new process, up to `MOST_CRASHES` times.
        """
        for _ in range(MOST_CRASHES):
            order = {
                "log": str(self._results.path),
                "programs": batch,
                "seconds": CALL_SECONDS,
                "room": RESULT_BYTES if values else -1,
            }
            hook = StartupHook("tracing.replay", (json.dumps(order),), self.folder.parent)
            run = self.run_alone("", hook, CALL_SECONDS * (len(batch) + 1))
            lines = [line for line in self._results.lines() if isinstance(line, Started | Outcome)]
            last = {line.number: line for line in lines}
            reached = [last[number] for number, _ in batch if number in last]
            if not reached:
                break
            what = f"still running after {CALL_SECONDS} s" if run.name == "SIGALRM" else run.error
            for line in reached:
                crash = Outcome(number=line.number, error=what or "it ended Python", crashed=True)
                yield line if isinstance(line, Outcome) else crash
            if not (batch := [one for one in batch if one[0] not in last]):
                return
        raise NoAnswerError(f"Replays keep failing on torch {self.label}: {run.headline}.")

    def run_alone(self, source: str, hook: StartupHook, timeout: float) -> Observation:
        """Runs `source` instead of the user's code, but with the same settings and sandbox.

        The sandbox is needed because `source` may come from a log that untrusted code wrote.
        """
        job = self._job
        own = Job(
            "script",
            source or "import torch",
            device=job.device,
            sandbox=job.sandbox,
            requirements=job.requirements,
            threads=job.threads,
            limits=replace(job.limits, timeout=timeout),
            traits=Traits(may_fork=True, mentions_gpu=job.traits.mentions_gpu),
            hook=hook,
        )
        return run_confirmed(self._session, own, fork=True)

"""Carrying out one of the search's probes on a bench."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro.commands.trials import ReproducerTrial, play, replay
from repro.model.observation import Observation
from repro.running.bench import Bench
from repro.running.job import Job
from repro.running.trial import Trial
from repro.search.repeats import Probe

# About what each kind of process costs before the script starts.
IMPORT_SECONDS = 1.0
FORK_SECONDS = 0.02


@dataclass(frozen=True)
class ProbeTrial(Trial):
    probe: Probe
    checks: ReproducerTrial | None = None

    def play(self, bench: Bench, done: Sequence[Observation] = ()) -> Iterator[Observation]:
        probe, subject = self.probe, replace(self.checks, job=self.job) if self.checks else self.job
        shown, spent = 0, 0.0
        for number in range(probe.runs):
            if number < len(done):
                run = done[number]
            else:
                run = _run_once(subject, probe.seed, bench, fork=number % probe.fresh_every > 0)
                yield run
            shown += bool(probe.bug and probe.bug.shows(run))
            if shown == probe.enough or run.outcome in ("broken", "skipped"):
                return
            forks_next = (number + 1) % probe.fresh_every > 0 and bench.can_fork
            spent += run.seconds + (FORK_SECONDS if forks_next else IMPORT_SECONDS)
            if probe.seconds is not None and spent > probe.seconds:
                return


def _run_once(subject: Job | ReproducerTrial, seed: int | None, bench: Bench, *, fork: bool) -> Observation:
    if isinstance(subject, Job):
        return bench.run(replace(subject, seed=seed), fork=fork)
    runs = list(play(subject, bench))
    findings = replay(subject, runs)
    assert findings is not None
    summary = Observation("passed", seconds=sum(run.seconds for run in runs), runtime=runs[0].runtime)
    if findings.verdict == "good":
        return summary
    return replace(
        summary, outcome="exception" if findings.verdict == "bad" else "skipped", message=findings.detail
    )

"""One pass through a suite, in as many processes as it takes."""

from dataclasses import replace

from repro.model.observation import Observation
from repro.running.build_session import BuildSession
from repro.running.job import Job

# Each costs an import, or a whole time limit.
MOST_RESTARTS = 50


def run_suite(session: BuildSession, job: Job) -> Observation:
    """A test that crashes or hangs takes its process along, and another goes on from the next test."""
    tests: dict[str, Observation] = {}
    for _ in range(MOST_RESTARTS + 1):
        run = session.run(replace(job, done_tests=tuple(tests)))
        tests |= {test.test: test for test in run.tests}
        if not run.test or run.test in tests:
            break
        tests[run.test] = replace(run, tests=(), stdout="", stderr=run.stderr[-2000:])
    else:
        run = Observation(
            "skipped", message=f"not run: over {MOST_RESTARTS} tests crashed or hung", runtime=run.runtime
        )
    seconds = sum(test.seconds for test in tests.values())
    return replace(run, test="", tests=tuple(tests.values()), seconds=round(seconds, 4))

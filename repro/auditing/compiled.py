"""Compares the results of the user's `torch.compile`d functions with those of eager mode.

The user's own backend is checked first. Only if it is wrong are others tried, to find the stage at fault.
"""

from functools import cache
from itertools import takewhile

import msgspec

from repro.auditing.steps import Compared, Compiles, StepLog, Steps
from repro.model.audit import CompiledCall
from repro.model.observation import Observation
from repro.progress import Progress
from repro.running.worker.settings import BACKENDS

NUDGED = {"nudged-a": 1, "nudged-b": 1, "nudged-c": 4}
"""Extra float64 runs that add random noise to each operator's result: name, and noise in rounding errors.

They show how much error to allow, as eager mode alone may be close to float64 by luck.
"""

Site = tuple[str, int]


def compiled_calls(checked: StepLog, steps: Steps, progress: Progress) -> tuple[CompiledCall, ...]:
    sites = {(one.file, one.line): one.backend for one in checked.all(Compiles)}
    if not sites:
        return ()

    def compare(name: str, run: Observation, nudged: dict[str, int]) -> dict[Site, Compared]:
        log = steps.run_without_target("comparing", name=name, nudged=nudged, ended=run.passed)
        return {(one.file, one.line): one for one in log.all(Compared)}

    @cache
    def with_backend(backend: str) -> dict[Site, Compared]:
        with progress.task(f"Compiling with {backend}"):
            log = steps.run_with_target("compiled", name=f"with-{backend}", backend=backend)
            return compare(f"with-{backend}", log.run, NUDGED)

    def first_wrong_backend(site: Site) -> str | None:
        for backend in takewhile(lambda _: not steps.stopped, BACKENDS):
            found = compared[site] if backend == sites[site] else with_backend(backend).get(site)
            if found and found.verdict == "wrong":
                return backend
        return None

    with progress.task("Compiling"):
        run = steps.run_with_target("compiled", name="compiled").run
        steps.run_with_target("compiled", name="float64", nudges=0)
        compared = compare("compiled", run, {})
        if any(one.verdict == "wrong" for one in compared.values()):
            for name, nudges in NUDGED.items():
                steps.run_with_target("compiled", name=name, nudges=nudges)
            compared = compare("compiled", run, NUDGED)
    if steps.stopped:
        return tuple(
            CompiledCall(file=file or None, line=line or None, verdict="unknown", why=steps.stopped)
            for file, line in sites
        )
    # An `assert` in the user's code may fail from rounding alone. Any other failure of the compiled run may
    # come from compiling the backward pass, so no function can be called right.
    if checked.run.passed and not (run.passed or run.name == "AssertionError"):
        unfinished = {"verdict": "unknown", "why": f"the compiled run failed: {run.headline}"}
        compared = {
            site: found if found.verdict == "wrong" else msgspec.structs.replace(found, **unfinished)
            for site, found in compared.items()
        }
    return tuple(
        _call(site, found, first_wrong_backend(site) if found and found.verdict == "wrong" else None)
        for site in sites
        for found in [compared.get(site)]
    )


def _call(site: Site, found: Compared | None, backend: str | None) -> CompiledCall:
    file, line = site[0] or None, site[1] or None
    if found is None:
        why = "it was never called, or gave no tensor to compare"
        return CompiledCall(file=file, line=line, verdict="unknown", why=why)
    return CompiledCall(
        file=file,
        line=line,
        verdict=found.verdict,
        eager_error=found.eager_error,
        compiled_error=found.compiled_error,
        output=found.output,
        call=found.turn,
        backend=backend,
        why=found.why or None,
        calls_checked=found.calls,
        gradients_checked=found.gradients,
    )

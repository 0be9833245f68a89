"""Results written by hand, for the code that draws them."""

from dataclasses import replace

from repro.model.results import (
    BisectResult,
    Change,
    Check,
    Cost,
    Machine,
    Problem,
    RunResult,
    RunRow,
    TestedBuild,
    TimelineEntry,
)

MACHINE = Machine(system="Linux x86_64", processor="Test CPU", cores=2)


def check(size, errors, *, name="exact", implementation="stock", device="cpu", total=1000, **further):
    """`errors` is a count for each trial, or "crashed" or "skipped"."""
    key = {"name": name, "implementation": implementation, "device": device, "size": size, **further}
    if isinstance(errors, str):
        return Check(**key, **{errors: {"crashed": "SIGSEGV", "skipped": "no CUDA device"}[errors]})
    trials = tuple((count, total) for count in errors)
    return Check(**key, errors=sum(errors), total=total * len(errors), trials=trials)


def build(version):
    return {
        "id": f"pypi-{version}",
        "version": version,
        "label": version,
        "source": "pypi",
        "full_version": version,
        "python": "3.8.18",
        "numpy": "1.24.4",
        "slim": True,
        "threads": 2,
        "cpu_capability": "AVX2",
    }


def measured(size, error):
    """With None, the error was not finite."""
    counted = check(size, [int(error is None or error > 1e-5)])
    return replace(
        counted, tolerance=1e-5, error=error, error_range=error and (error, error), dtype="float32"
    )


def row(version, checks, **fields):
    bad = any(one.failed for one in checks if one.implementation == "stock")
    usual = {
        "target": "demo",
        "title": "A demonstration",
        "size_name": "rows",
        "default_size": 1000,
        "verdict": "bad" if bad else "good",
        "detail": "",
    }
    return RunRow(**build(version), **usual | fields, checks=tuple(checks))


def run_result(*rows, problems=()):
    """Each problem is a message."""
    return RunResult(results=rows, problems=tuple(Problem(message=one) for one in problems), machine=MACHINE)


def bisect_result(letters, labels=None):
    """One letter for each build: Good, Bad, Different, Untestable, or X and Y for further outputs.

    A small letter is inferred, and a dot unknown.
    """
    verdicts = {"G": "good", "X": "good", "Y": "good", "B": "bad", "D": "different", "U": "untestable"}
    labels = labels or [f"1.{minor}.0" for minor in range(len(letters))]
    timeline, builds, changes, last = [], [], [], None
    for label, letter in zip(labels, letters, strict=True):
        verdict = verdicts.get(letter.upper())
        behaviour = None if letter in "U." else ord(letter.upper())
        names = {"id": f"pypi-{label}", "version": label, "label": label}
        entry = TimelineEntry(**names, tested=letter.isupper(), verdict=verdict, behaviour=behaviour)
        timeline.append(entry)
        if entry.tested:
            seen = {"verdict": verdict, "runs": 1, "bad_runs": 0, "detail": "", "output": f"prints {letter}"}
            builds.append(TestedBuild(**build(label), **seen))
        if behaviour and last and last.behaviour != behaviour:
            kinds = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}
            kind = kinds.get((last.verdict, verdict), "changed")
            changes.append(
                Change(kind=kind, before=last.version, after=label, before_id=last.id, after_id=entry.id)
            )
        last = entry if behaviour else last
    return BisectResult(
        target="bug.py",
        status="changed",
        exhaustive=letters.isupper(),
        summary="A summary.",
        changes=tuple(changes),
        builds=tuple(builds),
        timeline=tuple(timeline),
        cost=Cost(installs=0, runs=len(builds), downloaded_bytes=0, seconds=1.0),
        machine=MACHINE,
    )

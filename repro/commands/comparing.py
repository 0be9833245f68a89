"""`--rtol`, `--atol` and `--compare`: sets up how the outputs and written files of runs are compared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from repro.commands.options import BisectOptions, Comparing, RunOptions
from repro.errors import UsageError
from repro.model.closeness import Closeness, Gap
from repro.running.job import Job
from repro.running.scratch import scratch_folder
from repro.targets.model import Target


def refuse_to_compare(targets: Sequence[Target], options: RunOptions | BisectOptions) -> None:
    if not options.compare:
        return
    if options.match is not None or any(target.kind in ("suite", "list") for target in targets):
        raise UsageError(
            "--compare says what the bug is, as do --match, a suite's tests and a reproducer's checks. "
            "Choose one."
        )
    if options.cluster:
        raise UsageError("--compare reads the files on this machine, so leave out --cluster.")


@contextmanager
def comparing(job: Job, options: Comparing) -> Iterator[tuple[Job, Closeness]]:
    """Yields the job, set to keep the files that `--compare` names, and the rule for comparing outputs."""
    closeness = Closeness(options.rtol, options.atol)
    if not options.compare:
        yield job, closeness
        return
    from repro.commands.files import compare_files

    with scratch_folder() as shelf:

        @cache
        def files(one: str, other: str) -> tuple[Gap, str]:
            if one == other:
                return Gap.NONE, ""
            # The names come from the runs' output, where a script can print one that matches no stored file.
            if not ((shelf / one).is_file() and (shelf / other).is_file()):
                return Gap.REAL, "they differ"
            return compare_files(shelf / one, shelf / other, closeness)

        yield replace(job, compare=tuple(options.compare), shelf=shelf), replace(closeness, files=files)

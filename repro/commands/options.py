"""Declares the options in groups, and the groups that each command takes.

Generating dataclass methods slows start-up, so groups that are only used as base classes set `init=False`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from repro.commands import values
from repro.commands.declaring import Options, option
from repro.model.question import Ask

Source = Literal["pypi", "conda-forge", "installed"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Selecting(Options):
    torch: str | None = option(
        "2.5.1, 1.5.1,1.6.0, 2.5 (its newest patch), '>=2.4', latest, installed, cached or all.", "SPEC"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class IndexOptions(Options):
    index_url: str | None = option(
        "Another package index, or one of PyTorch's: cpu, cu126, nightly, test.", "URL"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class SourceOptions(IndexOptions):
    source: Source = option("Where builds come from.", default="pypi")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Installing(SourceOptions):
    full: bool = option("Use whole wheels, never slim ones.", default=False)
    with_: Sequence[str] = option(
        "Another package beside torch, or your project's folder. Repeatable.", "REQ", ()
    )
    requirements: Sequence[Path] = option(
        "Packages beside torch, from a requirements file.", "FILE", (), short="-r"
    )
    jobs: int | None = option(
        "Builds handled at once.  [default: cores, up to 4 a machine]", "N", within=(1, 256), shareable=False
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CatalogueOptions(Options):
    catalogue: Sequence[Path] = option("A folder of your own entries. Repeatable.", "DIR", ())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Fixing(Options):
    fixed: bool = option("Patch the fixes into the target, with those of --catalogue.", default=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Threading(Options):
    threads: int | None = option(
        "How many threads torch uses.  [default: OMP_NUM_THREADS, or torch's choice]", "N", within=(1, 1024)
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Running(Threading, Installing, CatalogueOptions):
    env: Sequence[str] = option(
        "A conda environment, venv or interpreter of yours. Repeatable.", "NAME_OR_PATH", ()
    )
    device: Literal["cpu", "cuda"] | None = option("Test on this device only.")
    timeout: float | None = option("Seconds for one run.  [default: 120]", "S", parse=values.seconds)
    max_memory: int | None = option(
        "Memory for one run.  [default: half of RAM]", "SIZE", parse=values.byte_count
    )
    max_output: int | None = option(
        "Output kept from one run.  [default: 256KB]", "SIZE", parse=values.byte_count
    )
    sandbox: bool = option("Run without the network, your home directory or your tokens.", default=False)
    require_sandbox: bool | None = option(
        "Use the sandbox, and run nothing if there is none. It is the default for a stranger's code and "
        "with --sandbox.",
        negatable=True,
    )
    file: Sequence[Path] = option("A file or folder that sandboxed code may read. Repeatable.", "PATH", ())
    writable: Sequence[Path] = option(
        "Writes there are real, and every run sees them. Repeatable. / turns protection off.", "PATH", ()
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class ClusterOptions(Running):
    cluster: str | None = option("Run on the Dask cluster with this scheduler.", "ADDRESS", shareable=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class LongRunning(Options):
    """Options for commands that accept any target, including untrusted code, and may take long."""

    yes: bool = option("Run a report's code without asking.", default=False, short="-y", shareable=False)
    claim: int | None = option(
        "Take this claim of a report or a case as the bug, by the number that answers show.",
        "N",
        within=(1, 1000),
    )
    resume: bool = option(
        "Reuse the runs of earlier commands, interrupted or not, that were made under the same conditions.",
        default=False,
        shareable=False,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Budgeting(Options):
    budget: float | None = option(
        "Stop after this time, such as 90 or 5m, and give what is known.", "TIME", parse=values.duration
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Judging(Options):
    match: str | None = option(
        "The bug is a run whose output or error matches this regular expression.",
        "TEXT",
        parse=values.pattern,
    )
    runs: int | None = option(
        "The most runs on one build, for a bug that shows only sometimes.", "N", within=(1, 10_000)
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Measuring(Judging):
    metric: str | None = option(
        "Judge by time, memory, gpu-memory, or the number that this pattern's group finds in the output.",
        "M",
        parse=values.metric,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class ToleranceOptions(Options):
    rtol: float | None = option(
        "Numbers within this share of each other are equal.", "X", parse=values.tolerance
    )
    atol: float | None = option(
        "Numbers within this distance of each other are equal.", "X", parse=values.tolerance
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Comparing(ToleranceOptions):
    compare: Sequence[str] = option("Files that it writes are part of its output. Repeatable.", "GLOB", ())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Sweeping(Options):
    sizes: Sequence[int] | None = option(
        "A reproducer's problem sizes, such as 1000,1e6.", "LIST", parse=values.problem_sizes
    )
    trials: int | None = option("Seeds for each problem size.", "N", within=(1, 10_000))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class RepoOptions(Options):
    repo: Path | None = option("A git clone of PyTorch.", "PATH", shareable=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Proving(RepoOptions):
    prove: bool = option(
        "Run the target with each suspect that changes only Python applied or reverted.",
        default=True,
        negatable=True,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Saving(Options):
    out: Path | None = option("Also write the result's files here.", "DIR", shareable=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RunOptions(
    Fixing, Selecting, Measuring, Comparing, Sweeping, ClusterOptions, LongRunning, Budgeting, Saving
):
    bad: str | None = option("One of the releases, whose failure is the bug, as for bisect.", "V")
    check: bool = option("Run the catalogue, and exit 1 if a release is not as expected.", default=False)
    exit_code: bool = option("For `git bisect run`: exit 0 good, 1 bad, 125 neither.", default=False)
    fail_on_bad: bool = option("Exit 1 if any result is bad.", default=False)
    junit: Path | None = option("Also write the results as JUnit XML.", "FILE", shareable=False)
    keep: Path | None = option(
        "Keep what each run wrote, in a folder for each build.", "DIR", shareable=False
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BisectOptions(Measuring, Comparing, Proving, ClusterOptions, LongRunning, Budgeting, Saving):
    good: str | None = option("A release without the bug. It is checked.", "V")
    bad: str | None = option("A release with the bug. It is checked.", "V")
    from_: str | None = option("Search nothing older.", "V")
    to: str | None = option("Search nothing newer.", "V")
    all: bool = option("Test every release, and report every change.", default=False)
    ask: bool | Ask = option("Show each build's run, and judge it yourself.", default=False, or_function=True)
    confirm_full: bool = option("Repeat both sides of each change on whole wheels.", default=False)
    build: str | None = option("Search the commits of --repo, from --from to --to, built by this.", "COMMAND")
    package: str | None = option("Search this package's releases, and not torch's.", "NAME")
    torch: str | None = option("For --package, the one torch.  [default: yours, or else the newest]", "V")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ShrinkOptions(Judging, Running, LongRunning, Budgeting, Saving):
    torch: str | None = option("A release with the bug.  [default: the reporter's, or yours]", "SPEC")
    good: str | None = option("A release on which the script must keep passing.", "V")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SuspectsOptions(Proving, Judging, Running, LongRunning, Budgeting, Saving):
    from_: str | None = option("A release, nightly or git ref before the change.", "REF")
    to: str | None = option("One after the change.", "REF")
    limit: int = option("The most commits to list.", "N", 10, within=(1, 1_000_000))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WriteupOptions(Selecting, Sweeping, ClusterOptions):
    pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PlotOptions(WriteupOptions, Saving):
    pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnvsListOptions(Selecting, SourceOptions):
    pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnvsInstallOptions(Selecting, Installing):
    pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnvsRemoveOptions(Selecting, IndexOptions):
    source: Source | None = option("Only builds from this source.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnteringOptions(Threading, Installing):
    device: Literal["cpu", "cuda"] | None = option("Use a build for this device.")

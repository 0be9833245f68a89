"""Each option, defined once, so that it means the same in every command."""

import re
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from repro.errors import UsageError
from repro.sizes import parse_size

MOST_SIZES = 100


class SourceName(str, Enum):
    PYPI = "pypi"
    CONDA_FORGE = "conda-forge"
    INSTALLED = "installed"


class DeviceName(str, Enum):
    CPU = "cpu"
    CUDA = "cuda"


def complete_name(incomplete: str) -> list[str]:
    """Catalogue names. With none to offer, the shell completes file names."""
    from repro.targets.catalogue.entries import entry_names

    return [name for name in entry_names() if name.startswith(incomplete)]


def parse_sizes(text: str | None) -> tuple[int, ...] | None:
    """`--sizes 1000,1e6`, in rising order."""
    if text is None:
        return None
    from decimal import Decimal

    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not 0 < len(parts) <= MOST_SIZES:
        raise UsageError(f"--sizes takes 1 to {MOST_SIZES} numbers. Write them like 1000,1e6.")
    for part in parts:
        if (
            not re.fullmatch(r"\d+(_\d+)*(\.\d+)?([eE]\+?\d\d?)?", part)
            or (size := Decimal(part)) < 1
            or size != int(size)
        ):
            raise UsageError(f"--sizes: '{part}' is not a positive whole number. Write them like 1000,1e6.")
    return tuple(sorted({int(Decimal(part)) for part in parts}))


def _bytes(text: str) -> int:
    try:
        count = parse_size(text, "it")
    except UsageError as error:
        raise typer.BadParameter(str(error)) from None
    if count < 1000:
        raise typer.BadParameter(f"'{text}' is not a size of 1KB or more, such as 500MB or 8GB")
    return count


def _seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter("it must be a positive number of seconds")
    return value


def _pattern(text: str | None) -> str | None:
    try:
        if text is not None and re.search(text, ""):
            raise typer.BadParameter("it matches empty text, and so every run")
    except re.error as error:
        raise typer.BadParameter(f"not a regular expression ({error}); put \\ before ( [ or *") from error
    return text


TARGET_HELP = (
    "A catalogue name, a .py file, a pytest id, a bug report or its GitHub URL, or - for standard input."
)

TargetArgument = Annotated[
    str, typer.Argument(metavar="TARGET", help=TARGET_HELP, autocompletion=complete_name)
]

Torch = Annotated[
    str | None,
    typer.Option(
        "--torch",
        metavar="SPEC",
        help="2.5.1, 1.5.1,1.6.0, 2.5 (its newest patch), '>=2.4', latest, installed, cached or all.",
    ),
]
Envs = Annotated[
    list[str] | None,
    typer.Option(
        "--env", metavar="NAME_OR_PATH", help="A conda environment, venv or interpreter of yours. Repeatable."
    ),
]
Source = Annotated[SourceName, typer.Option("--source", help="Where builds come from.")]
IndexUrl = Annotated[
    str | None,
    typer.Option(
        "--index-url", metavar="URL", help="Another package index, or one of PyTorch's: cpu, cu126, nightly."
    ),
]
Full = Annotated[bool, typer.Option("--full", help="Use whole wheels, never slim ones.")]
With = Annotated[
    list[str] | None, typer.Option("--with", metavar="REQ", help="Another package beside torch. Repeatable.")
]
Requirements = Annotated[
    list[Path] | None,
    typer.Option(
        "--requirements", "-r", metavar="FILE", help="Packages beside torch, from a requirements file."
    ),
]
Device = Annotated[DeviceName | None, typer.Option("--device", help="Test on this device only.")]
Match = Annotated[
    str | None,
    typer.Option(
        "--match",
        metavar="TEXT",
        callback=_pattern,
        help="The bug is a run whose output or error matches this regular expression.",
    ),
]
Runs = Annotated[
    int | None,
    typer.Option(
        "--runs",
        metavar="N",
        min=1,
        max=10_000,
        help="The most runs on one build, for a bug that shows only sometimes.",
    ),
]
Sizes = Annotated[
    str | None,
    typer.Option("--sizes", metavar="LIST", help="A reproducer's problem sizes, such as 1000,1e6."),
]
Trials = Annotated[
    int | None, typer.Option("--trials", metavar="N", min=1, max=10_000, help="Seeds for each problem size.")
]
Catalogues = Annotated[
    list[Path] | None,
    typer.Option("--catalogue", metavar="DIR", help="A folder of your own entries. Repeatable."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the same interrupted command.")]
Timeout = Annotated[
    float | None,
    typer.Option("--timeout", metavar="S", callback=_seconds, help="Seconds for one run.  [default: 120]"),
]
MaxMemory = Annotated[
    int | None,
    typer.Option(
        "--max-memory", metavar="SIZE", parser=_bytes, help="Memory for one run.  [default: half of RAM]"
    ),
]
MaxOutput = Annotated[
    int | None,
    typer.Option(
        "--max-output", metavar="SIZE", parser=_bytes, help="Output kept from one run.  [default: 256KB]"
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        metavar="N",
        min=1,
        max=256,
        help="Builds handled at once.  [default: cores, up to 4 a machine]",
    ),
]
Sandbox = Annotated[
    bool, typer.Option("--sandbox", help="Run without the network, your home directory or your tokens.")
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
]
Repo = Annotated[Path | None, typer.Option("--repo", metavar="PATH", help="A git clone of PyTorch.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Run a report's code without asking.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Also write the result's files here.")]

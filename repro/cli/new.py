"""`repro new`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The entry's name, such as cumsum-overflow.")],
    script: Annotated[
        Path | None,
        typer.Option(
            "--script", metavar="FILE", help="Start from this script, which fails when the bug shows."
        ),
    ] = None,
    finding: Annotated[
        Path | None,
        typer.Option("--finding", metavar="FILE", help="Start from this script, which `audit --out` saved."),
    ] = None,
    catalogue: Annotated[
        Path | None,
        typer.Option(
            "--catalogue", metavar="DIR", help="Put it in this folder of yours, not in the checkout."
        ),
    ] = None,
) -> None:
    import shlex

    from repro.commands.new import create_entry
    from repro.render.text import inert

    folder, notes = create_entry(name, catalogue, script, finding)
    run = shlex.join(["repro", "run", name, *(["--catalogue", str(catalogue)] if catalogue else [])])
    files = ", ".join(sorted(path.name for path in folder.iterdir()))
    lines = [f"Created {folder}, with {files}.", *notes, f"Try it: {run}"]
    print(inert("\n".join(lines)))

"""`repro read`."""

import sys
from typing import Annotated

import typer

from repro.cli.options import Json, with_options
from repro.commands.read import ReadOptions

Report = Annotated[
    str, typer.Argument(metavar="REPORT", help="A file, a GitHub URL, or - for standard input.")
]


@with_options
def command(reference: Report, options: ReadOptions, as_json: Json = False) -> None:
    """The case goes to stdout, or to --out. Every other command takes it as a target."""
    from repro.commands.read import read
    from repro.render.criterion import claim_lines
    from repro.render.terminal.console import print_json
    from repro.render.text import inert

    result = read(reference, options)
    if as_json:
        print_json(result)
        return
    if options.out is None:
        print(inert(result.case) if sys.stdout.isatty() else result.case, end="", flush=True)
    lines = [f"Edit: {edit}" for edit in result.edits]
    lines += claim_lines(result.claims, with_states=False)
    if result.scripts > 1:
        lines.append(f"This is script {options.script} of {result.scripts}. --script N gives another.")
    if options.out:
        lines.append(f"Wrote {options.out}")
    print(inert("\n".join(lines)), file=sys.stderr)

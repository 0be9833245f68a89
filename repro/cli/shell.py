"""`repro shell`."""

import sys
from typing import Annotated

import typer

from repro.cli.options import with_options
from repro.commands.options import EnteringOptions

Spec = Annotated[
    str, typer.Argument(metavar="SPEC", help="One build: 1.6.0, 2.5, latest, or an environment's path.")
]


@with_options
def command(spec: Spec, options: EnteringOptions) -> None:
    """Its `python` is the build's. You stay in your real folder, and no start-up files are read."""
    from repro.commands.entering import enter
    from repro.render.terminal.console import ConsoleProgress

    sys.exit(enter(spec, (), options, ConsoleProgress()))

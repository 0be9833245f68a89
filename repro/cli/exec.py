"""`repro exec`."""

import sys
from typing import Annotated

import typer

from repro.cli.options import with_options
from repro.cli.shell import Spec
from repro.commands.options import EnteringOptions

Words = Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Its `python` is the build's.")]


@with_options
def command(spec: Spec, words: Words, options: EnteringOptions) -> None:
    """It runs in your real folder, pdb works, and its exit status is passed on."""
    from repro.commands.entering import enter
    from repro.render.terminal.console import ConsoleProgress

    sys.exit(enter(spec, words, options, ConsoleProgress()))

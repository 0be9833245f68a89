"""`repro writeup`."""

from pathlib import Path
from typing import Annotated

import typer

from repro.cli.options import Json, complete_name, with_options
from repro.commands.options import WriteupOptions

Name = Annotated[str, typer.Argument(metavar="NAME", help="A catalogue entry.", autocompletion=complete_name)]


@with_options
def command(name: Name, options: WriteupOptions, as_json: Json = False) -> None:
    """The timeline runs every release, unless --torch or --env names fewer. The curves take 10 trials at each
    size, on each release, or of more than 8 on those around each change and on the newest. It also times the
    fix. The prose is left as it is.
    """
    from repro.commands.writeup.command import writeup
    from repro.render.terminal.console import ConsoleProgress, print_json
    from repro.render.text import inert

    result = writeup(name, options, ConsoleProgress())
    files = [Path(file) for file in result.files]
    if as_json:
        print_json(result)
    else:
        print(inert(f"Rewrote {', '.join(file.name for file in files)} in {files[0].parent}"))

"""Registers the commands, and turns each error or interruption into one line and an exit status."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from inspect import getdoc
from itertools import takewhile
from typing import Annotated, NoReturn

import typer

from repro.errors import ReproError, UsageError

INTERRUPTED = 130
GIT_BISECT_ABORT = 128
# The summaries are here, not in the commands' docstrings, so that `repro --help` imports no command.
COMMANDS = {
    "run": "Show whether a bug happens on each torch.",
    "bisect": "Find the release that brought a bug, and the one that fixed it.",
    "read": "Turn a bug report into a case: a script that lists its claims, for you to correct.",
    "diff": "Find the operators that differ between two builds, and which side is wrong.",
    "audit": "Find the operators that are less accurate than their inputs allow, on one build.",
    "vary": "Find which setting, such as the number of threads, changes a result on one build.",
    "plot": "Draw error rate against problem size, stock beside fixed.",
    "shrink": "Cut a script down to the least that still shows its bug.",
    "suspects": "Rank the commits most likely to have changed a target's behaviour, without building any.",
    "shell": "Open a shell in one build.",
    "exec": "Run one command in one build, with your terminal.",
    "list": "Show the catalogue of documented bugs.",
    "new": "Start a catalogue entry that runs at once.",
    "writeup": "Measure an entry again, and refresh its write-up.",
    "skill": "Print a guide for coding agents that triage bug reports.",
    "envs": "List, fetch and remove cached builds.",
}


def make_app(first_word: str = "") -> typer.Typer:
    """Returns the Typer app.

    Typer is slow to build options, so if `first_word` names a command, only that command is loaded.
    """
    app = typer.Typer(
        name="repro",
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        if first_word in ("-h", "--help"):
            app.command(name, help=COMMANDS[name])(lambda: None)
        elif hasattr(module := import_module(f"repro.cli.{name}"), "app"):
            app.add_typer(module.app, name=name, help=COMMANDS[name])
        else:
            app.command(name, help=f"{COMMANDS[name]}\n\n{getdoc(module.command) or ''}")(module.command)
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show repro's version and exit.")] = False,
) -> None:
    """Reproduce and bisect PyTorch bugs across releases."""
    if version:
        from importlib.metadata import version as version_of

        print("repro", version_of("torch-repro"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> NoReturn:
    # Imports make many objects and little garbage, and what is left at exit needs no collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup ignores SIGHUP.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = make_app("".join(sys.argv[1:2]))(_arguments(), standalone_mode=False) or 0
    except ReproError as error:
        _fail(str(error), error.exit_status, follows_result=error.follows_result)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except Exception as error:
        # Typer does not export the class of its parsing errors.
        if not hasattr(error, "format_message"):
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "repro")
        _fail(f"{error.format_message().rstrip('.')}. See `{command} --help`.", UsageError.exit_status)
    if status == INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    sys.exit(status)


def _arguments() -> list[str]:
    """Returns the command-line arguments, with the `--` doubled in a line like `repro run -- python x.py`.

    The parser drops one `--`, but repro needs one left to see where the user's command starts.
    """
    words = sys.argv[1:]
    if words[:1] in (["run"], ["bisect"], ["diff"], ["audit"], ["vary"]) and "--" in words:
        words.insert(words.index("--"), "--")
    return words


def _fail(message: str, status: int, *, follows_result: bool = False) -> NoReturn:
    from repro.credentials import safe_to_print
    from repro.render.text import inert

    message, own_words = safe_to_print(message), list(takewhile("--".__ne__, sys.argv))
    print("error:", inert(message), file=sys.stderr)
    if "--json" in own_words and not follows_result:
        import json

        from repro.model.record import SCHEMA

        command = next((word for word in own_words[1:2] if word in COMMANDS), None)
        print(json.dumps({"schema": SCHEMA, "command": command, "error": message}, indent=2))
    if "--exit-code" in own_words:
        from repro.cli.run import GIT_BISECT_SKIP

        status = GIT_BISECT_ABORT if status == UsageError.exit_status else GIT_BISECT_SKIP
    sys.exit(status)

"""`--ask`: showing a run in the terminal, and reading the user's verdict."""

import sys
from functools import partial

from repro.credentials import safe_to_print
from repro.errors import UsageError
from repro.model.question import Ask, Reply, ShownRun
from repro.render.terminal.console import ConsoleProgress
from repro.render.text import inert

_REPLIES: tuple[Reply, ...] = ("good", "bad", "skip")


def judging_in_terminal(reference: str, progress: ConsoleProgress) -> Ask:
    """Returns the function that shows the user a run and asks whether it is good, bad or to be skipped."""
    if reference == "-":
        raise UsageError("--ask reads your answers from standard input. Put the script in a file.")
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError("--ask needs a terminal to ask on. Without one, name the bug with --match or --bad.")
    return partial(_ask, progress)


def _ask(progress: ConsoleProgress, run: ShownRun) -> Reply:
    with progress.paused():
        print(inert(safe_to_print(_describe(run))), file=sys.stderr)
        while True:
            print(
                inert(f"Is {run.label} good, bad, or to skip? [g/b/s] "), end="", file=sys.stderr, flush=True
            )
            line = sys.stdin.readline()
            if not line:
                raise UsageError("No answer was given. To go on without repeating the runs, add --resume.")
            for reply in _REPLIES:
                if line.strip().lower() in (reply, reply[0]):
                    return reply


def _describe(run: ShownRun) -> str:
    """Returns a run's output and failure as text.

    Their lines start with `|`, so that what a script prints cannot be mistaken for repro's own question.
    """
    lines = ["", f"On {run.label} the script {'fails' if run.error else 'passes'}."]
    stderr = run.stderr.replace(run.error, "") if run.error else run.stderr
    for title, text in (("Output", run.output), ("Standard error", stderr), ("Failure", run.error)):
        if text.strip():
            lines += [f"{title}:", *(f"  | {line}" for line in text.rstrip("\n").split("\n"))]
    return "\n".join(lines)

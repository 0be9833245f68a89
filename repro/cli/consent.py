"""Shows untrusted code, and asks the user before it runs."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from repro.errors import UsageError
from repro.model.results import Statement
from repro.render.criterion import criterion_line
from repro.render.text import inert
from repro.targets.model import Script


def in_terminal(*, yes: bool) -> Callable[[Mapping[Script, str], str | None], None]:
    return partial(confirm, yes=yes)


def confirm(scripts: Mapping[Script, str], sandbox_problem: str | None, *, yes: bool) -> None:
    """Shows each report's code on stderr, and raises UsageError unless the user agrees to run it.

    `scripts` maps each script to a description of what will count as its bug, which may be empty.
    """
    lines: list[str] = []
    for script, criterion in scripts.items():
        of_its_thread = [one for one in scripts if one.name == script.name]
        which = (
            f"Script {of_its_thread.index(script) + 1} of {len(of_its_thread)}"
            if of_its_thread[1:]
            else "The code"
        )
        lines += _describe(script, which, criterion)
    if sandbox_problem:
        lines.append(
            f"No sandbox: {sandbox_problem.rstrip('.')}. This code can read your files and reach the network."
        )
    else:
        lines.append("It runs in a sandbox, without the network or your home directory.")
    print(inert("\n".join(lines)), file=sys.stderr, flush=True)
    if yes:
        return
    answer = _ask("Run it? [y/N] ", piped=any(script.name == "-" for script in scripts))
    if answer is None:
        raise UsageError("There is no terminal to ask on. Read the code above, then pass --yes to run it.")
    if answer.strip().lower() not in ("y", "yes"):
        raise UsageError("Nothing was run. To run a report's code, answer y or pass --yes.")


def _describe(script: Script, which: str, criterion: str) -> Iterator[str]:
    yield f"{which} in {'standard input' if script.name == '-' else script.name}:"
    yield ""
    code = script.source.rstrip("\n").split("\n")
    width = len(str(len(code)))
    for number, line in enumerate(code, 1):
        yield f"  {number:>{width}} | {line.expandtabs(4)}".rstrip(" ")
    yield ""
    if script.edits:
        yield "Edits:"
        yield from (f"  - {edit}" for edit in script.edits)
    if criterion:
        yield criterion_line(Statement(kind="", text=criterion))
    elif script.claims and script.claims.to_check:
        yield (
            "Runs will decide which of these claims is the bug:"
            if script.claims.to_check[1:]
            else "Its claim:"
        )
        yield from (f"  {claim.number}: {claim.describe()}" for claim in script.claims.to_check)
    if script.version_hint:
        yield f"The reporter used torch {script.version_hint}."
    if script.packages:
        flags = " ".join(f"--with {package}" for package in script.packages)
        yield f"It imports {', '.join(script.packages)}. Nothing is installed unasked: to add, pass {flags}"


def _ask(question: str, *, piped: bool) -> str | None:
    """Asks a question on the terminal and returns the reply, or None if there is no terminal."""
    if not sys.stderr.isatty():
        return None
    if sys.stdin is not None and sys.stdin.isatty():
        print(question, end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()
    if not piped:
        return None
    try:
        # The report was read from standard input, so the reply must come from the terminal itself.
        with open("/dev/tty", encoding="utf-8", errors="replace") as terminal:
            print(question, end="", file=sys.stderr, flush=True)
            return terminal.readline()
    except OSError:
        return None

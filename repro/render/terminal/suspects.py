"""Suspect commits in the terminal."""

from rich.console import Console

from repro.model.results import SuspectsResult
from repro.render.spans import PYTORCH
from repro.render.terminal.console import plain


def show_suspects(console: Console, result: SuspectsResult) -> None:
    suspects, span = result.commits, f"from {result.start} to {result.end}"
    nothing = f"No commit {span} mentions anything in the target. `repro bisect --build` tests them instead."
    console.print(plain(f"The likeliest commits {span}:" if suspects else nothing, "bold"), soft_wrap=True)
    for rank, suspect in enumerate(suspects, 1):
        number = suspect.pull_request
        link = f"  {PYTORCH}/pull/{number}" if number else ""
        console.print(plain(f"{rank:>3}. {suspect.sha[:10]} {suspect.subject}"), soft_wrap=True)
        console.print(plain(f"     {suspect.why}{link}", "dim"), soft_wrap=True)

"""Prints the commits that most likely caused a change, and what came of testing them."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from repro.model.results import Suspect, SuspectsResult
from repro.render.matrix import INCOMPLETE
from repro.render.spans import PYTORCH
from repro.render.suspects import outcome_lines, proved_line
from repro.render.terminal.console import plain


def show_suspects(console: Console, result: SuspectsResult) -> None:
    suspects, span = result.commits, f"from {result.start} to {result.end}"
    nothing = f"No commit {span} mentions anything in the target. `repro bisect --build` tests them instead."
    if not result.complete:
        console.print(plain(INCOMPLETE, "bold yellow"), soft_wrap=True)
    if proved := proved_line(suspects):
        console.print(plain(f"{proved}\n", "bold"), soft_wrap=True)
    console.print(plain(f"The likeliest commits {span}:" if suspects else nothing, "bold"), soft_wrap=True)
    for rank, suspect in enumerate(suspects, 1):
        number = suspect.pull_request
        link = f"  {PYTORCH}/pull/{number}" if number else ""
        console.print(plain(f"{rank:>3}. {suspect.sha[:10]} {suspect.subject}"), soft_wrap=True)
        console.print(plain(f"     {suspect.why}{link}", "dim"), soft_wrap=True)
        for line in own_outcome(suspect, suspects, "     "):
            console.print(line, soft_wrap=True)
    for line in shared_outcomes(suspects):
        console.print(line, soft_wrap=True)


def own_outcome(suspect: Suspect, suspects: Sequence[Suspect], indent: str) -> list[Text]:
    """Returns lines on what came of testing this commit, or [] if another commit had the same outcome."""
    lines = () if _ranks_with_outcome(suspect.proof, suspects)[1:] else outcome_lines(suspect)
    return [plain(indent + line, "bold green" if suspect.proved else "") for line in lines]


def shared_outcomes(suspects: Sequence[Suspect]) -> list[Text]:
    """Returns a line for each test outcome that several commits share, with those commits' list numbers."""
    ranks = {one.proof: _ranks_with_outcome(one.proof, suspects) for one in suspects if one.proof}
    parts = ((proof.partition(":"), ", ".join(those)) for proof, those in ranks.items() if those[1:])
    return [plain(f"{outcome} ({those}):{why}") for (outcome, _, why), those in parts]


def _ranks_with_outcome(proof: str | None, suspects: Sequence[Suspect]) -> list[str]:
    return [str(rank) for rank, one in enumerate(suspects, 1) if one.proof == proof]

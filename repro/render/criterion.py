"""Sentences that tell the user what was counted as the bug, such as "a run is bad if it raises KeyError"."""

from collections.abc import Sequence

from repro.model.results import ClaimOutcome, Statement


def criterion_clause(criterion: Statement) -> str:
    """Returns "a run is bad if it ..." as one line. It quotes the user's text, so callers must escape it."""
    return "a run is bad if it " + criterion.text.replace("\n", " ")


def criterion_line(criterion: Statement) -> str:
    return f"Criterion: {criterion_clause(criterion)}."


def claim_lines(claims: Sequence[ClaimOutcome] | None, *, with_states: bool = True) -> list[str]:
    """Returns a numbered line for each symptom that a bug report claims, such as an error or an output."""
    return [
        f"Claim {one.number}, {one.state}: {one.text}" if with_states else f"Claim {one.number}: {one.text}"
        for one in claims or ()
    ]

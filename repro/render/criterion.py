"""How an answer states what it counted as the bug."""

from collections.abc import Sequence

from repro.model.results import ClaimOutcome, Statement


def criterion_clause(criterion: Statement) -> str:
    """Returns "a run is bad if it ..." as one line. It quotes the user, so each view must escape it."""
    return "a run is bad if it " + criterion.text.replace("\n", " ")


def criterion_line(criterion: Statement) -> str:
    return f"Criterion: {criterion_clause(criterion)}."


def claim_lines(claims: Sequence[ClaimOutcome] | None, *, with_states: bool = True) -> list[str]:
    return [
        f"Claim {one.number}, {one.state}: {one.text}" if with_states else f"Claim {one.number}: {one.text}"
        for one in claims or ()
    ]

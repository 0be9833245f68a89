"""How an answer states what it counted as the bug."""

from repro.model.results import Statement


def criterion_clause(criterion: Statement) -> str:
    """One line. It quotes the user, so each view must still make it inert."""
    return "a run is bad if it " + criterion.text.replace("\n", " ")


def criterion_line(criterion: Statement) -> str:
    return f"Criterion: {criterion_clause(criterion)}."

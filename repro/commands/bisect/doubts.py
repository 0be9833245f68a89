"""What could overturn an answer. Unlike a note, each is part of the summary."""

from collections.abc import Iterator
from math import ceil

from repro.criteria.criterion import Criterion
from repro.criteria.failure import SameFailure
from repro.criteria.obstacles import looks_missing
from repro.model.findings import Findings
from repro.model.question import Question
from repro.render.text import counted
from repro.search.chance import rarest_ruled_out

MOST_NAMED = 4


def doubts_on(
    question: Question, criterion: Criterion, findings: Findings, *, inferred: bool
) -> Iterator[str]:
    yield from _on_rarity(question, findings)
    yield from _on_reporters_release(question, findings)
    if inferred and not criterion.is_stated and question.bad not in findings.having("bad"):
        yield from _on_stray_error(question, criterion, findings)
        yield from _on_lost_api(question, findings)


def not_run(question: Question, findings: Findings) -> Iterator[str]:
    """For a bug that was not seen, which may live in just one of those."""
    labels = [label for place, label in enumerate(question.labels) if place not in findings.judgements]
    if labels:
        which = ", ".join(labels) if len(labels) <= MOST_NAMED else f"The other {len(labels)}"
        yield f"{which} {'were' if labels[1:] else 'was'} not run: --all runs every {question.noun}."


def _on_reporters_release(question: Question, findings: Findings) -> Iterator[str]:
    is_known = question.claims and question.claims.is_of_a_release
    for place in findings.having("good") if is_known and findings.having("bad") else ():
        if place == question.reported:
            yield f"The reporter's own {question.labels[place]} does not show it, so check the criterion."


def _on_rarity(question: Question, findings: Findings) -> Iterator[str]:
    good = [findings.judgements[place].runs for place in findings.having("good")]
    if (
        findings.edges
        or question.traits.counts_errors
        or not any(run.random for runs in good for run in runs)
    ):
        return
    # Runs with one seed all draw the same numbers.
    fewest = min(
        sum(run.seed is None for run in runs) + any(run.seed is not None for run in runs) for runs in good
    )
    remedy = "raise --runs" if question.runs else "pass --runs N"
    yield (
        f"The script draws random numbers and ran as few as {counted(fewest, 'time')} on a {question.noun}, "
        f"so a bug that shows in under {ceil(100 * rarest_ruled_out(fewest))}% of runs "
        f"could have been missed: {remedy}, or name a --bad VERSION."
    )


def _on_stray_error(question: Question, criterion: Criterion, findings: Findings) -> Iterator[str]:
    if not isinstance(criterion, SameFailure) or looks_missing(criterion.anchor):
        return
    if question.checks_itself and criterion.stopgap and not criterion.doubtful and findings.having("good"):
        untried = len(question.labels) - len(findings.judgements)
        if untried:
            yield (
                f"That is an error, and not the script's own check, which may fail on one of the {untried} "
                f"{question.noun}s that were not run: --all settles it."
            )


def _on_lost_api(question: Question, findings: Findings) -> Iterator[str]:
    """Something else was taken as the bug, but this may be what the user came for."""
    judgements, ran = findings.judgements, findings.testable
    lost = [place for place in findings.having("untestable") if looks_missing(judgements[place].example)]
    for place in [place for place in lost if ran and place > ran[-1]][:1]:
        yield (
            f"It runs on {question.labels[ran[-1]]}, but {question.labels[place]} stops it with "
            f"{judgements[place].detail}. If that is the bug, pass that {question.noun} as --bad."
        )

"""Turns observations into findings, by choosing the criterion and applying it at every point."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from repro.criteria.criterion import Criterion, Judgements
from repro.criteria.forks import Forks
from repro.criteria.infer import infer
from repro.criteria.timeouts import Timeouts
from repro.model.findings import Findings, Judgement
from repro.model.observation import History
from repro.model.question import Question
from repro.model.results import ClaimOutcome


def assess(
    question: Question,
    history: History,
    given: Criterion | None = None,
    is_surveyed: Callable[[Findings], bool] = lambda findings: True,
) -> tuple[Criterion, Findings]:
    """Returns the criterion, chosen from the runs unless one is `given`, and its findings at every point.

    Everything is recomputed on each call, so a new run can change what the bug is taken to be.
    """
    timeouts = Timeouts({place: runs for place, runs in sorted(history.items()) if runs})
    forks = Forks(timeouts.evidence(), question.claims)
    history, fresh_only = forks.evidence(), forks.are_misleading

    criterion = given or _chosen(question, history, surveyed=False)
    findings = _apply(criterion, history, fresh_only)
    if surveyed := not given and is_surveyed(findings):
        criterion = _chosen(question, history, surveyed=True)
        findings = _apply(criterion, history, fresh_only)
    return criterion, replace(
        findings,
        only_in_forks=forks.undecided,
        cut_short=tuple(timeouts.cut_short),
        reruns=(*timeouts.reruns(), *forks.reruns(timeouts.timeout)),
        timeout=timeouts.timeout,
        evidence=history,
        surveyed=surveyed,
    )


def _chosen(question: Question, history: History, *, surveyed: bool) -> Criterion:
    if question.claims:
        from repro.criteria.reported.confirming import confirm

        chosen = confirm(question, history, surveyed=surveyed).chosen
        if chosen and chosen.criterion:
            return chosen.criterion
    return infer(question, history, surveyed=surveyed)


def _apply(criterion: Criterion, history: History, fresh_only: bool) -> Findings:
    judgements = criterion.judge_all(history)
    testable = [place for place, judgement in judgements.items() if judgement.verdict != "untestable"]
    return Findings(
        judgements,
        edges=tuple(
            (a, b) for a, b in pairwise(testable) if not criterion.alike(judgements[a], judgements[b])
        ),
        behaviours=_number_behaviours(criterion, judgements),
        waiting=tuple(place for place in history if place not in judgements),
        requests=criterion.requests(judgements),
        bug_evidence=criterion.evidence_of_bug(judgements),
        may_be_flaky=criterion.may_be_flaky,
        seeded=criterion.seed is not None,
        fresh_only=fresh_only,
    )


def _number_behaviours(criterion: Criterion, judgements: Judgements) -> dict[int, int]:
    """Numbers the points so that those which behave the same share a number.

    Sameness is not transitive, so each point is compared with the first of every group, and never hashed.
    """
    firsts: list[Judgement] = []
    numbers = {}
    for place, judgement in judgements.items():
        numbers[place] = next(
            (n for n, first in enumerate(firsts) if criterion.same(first, judgement)), len(firsts)
        )
        if numbers[place] == len(firsts):
            firsts.append(judgement)
    return numbers


def claim_outcomes(question: Question, findings: Findings) -> tuple[ClaimOutcome, ...] | None:
    """Returns whether each claim was confirmed, seen or not seen. None for a target without claims."""
    if question.claims is None:
        return None
    from repro.criteria.reported.confirming import confirm, outcomes

    return outcomes(question, confirm(question, findings.evidence, surveyed=findings.surveyed)) or None

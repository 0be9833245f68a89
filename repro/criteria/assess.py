"""Chooses what counts as the bug, and judges every build's runs by that."""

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
    """Returns the rule for what counts as the bug, and every build's verdict under it.

    Unless a rule is `given`, it is chosen afresh on each call, so a new run can change it. `is_surveyed`
    tells whether the search has no other build left to look at.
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
    """Returns {build index: group number}, where builds that behave the same get the same number.

    A may be close to B, and B to C, while A differs from C. So a build is compared with each group's first
    member, rather than hashed.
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
    """Returns whether the runs confirm each thing that a report says goes wrong. None if it says nothing."""
    if question.claims is None:
        return None
    from repro.criteria.reported.confirming import confirm, outcomes

    return outcomes(question, confirm(question, findings.evidence, surveyed=findings.surveyed)) or None

"""Decides which of a report's claims the runs confirm. The claims' order only breaks ties."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto

from repro.criteria.criterion import Conclusion, Criterion
from repro.criteria.failure import SameFailure
from repro.criteria.likeness import is_raised_by_library
from repro.criteria.output import OutputChange
from repro.criteria.reported.checking import criterion_for
from repro.criteria.reported.output import ReportedOutput
from repro.criteria.reported.stated import PassesItsCheck
from repro.model.claims import Claim
from repro.model.findings import Findings
from repro.model.observation import History
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.model.results import ClaimOutcome, ClaimState

_SETTLES_IT = "To settle it, pass --match TEXT or --bad VERSION, or judge each run with --ask"
# If runs show several claims at once, they describe one bug, and the most serious is used for it.
_GRAVEST_FIRST = ("crash", "error", "warning", "assertion", "hang", "no-error", "output", "disagreement")


class Support(IntEnum):
    """How well the runs support a claim, the best first."""

    FAILS_AS_CLAIMED = auto()
    COMES_AND_GOES = auto()
    """One release prints the output that the report shows, and another does not."""
    FAILS_AS_HINTED = auto()
    EVERYWHERE = auto()
    """Every release prints the reported output, so it may be only context and not the bug."""
    OTHER_OUTPUT = auto()
    """No release prints what the report shows."""
    PRINTS_AS_HINTED = auto()
    NOT_FOR_THE_REPORTER = auto()
    """Some release shows the claim, but the reporter's own does not."""
    UNSEEN = auto()
    NONE = auto()


@dataclass(frozen=True)
class JudgedClaim:
    claim: Claim
    criterion: Criterion | None
    shown_at: frozenset[int]
    is_absent_somewhere: bool
    support: Support


@dataclass(frozen=True)
class Confirmation:
    weighed: tuple[JudgedClaim, ...]
    """The claims, with the best supported first."""

    @property
    def chosen(self) -> JudgedClaim | None:
        return next((one for one in self.weighed if one.support < Support.NONE), None)

    @property
    def rivals(self) -> list[JudgedClaim]:
        """The report's other claims that are as plausible as the chosen one, but give another answer."""
        chosen = self.chosen
        if chosen is None:
            return []
        others = self.weighed[1:]
        if chosen.support == Support.EVERYWHERE and not chosen.claim.calls_a_value_wrong:
            return [one for one in others if one.support == Support.UNSEEN]
        return [
            one
            for one in others
            if one.support <= Support.COMES_AND_GOES
            and one.is_absent_somewhere
            and one.shown_at.isdisjoint(chosen.shown_at)
            # "It raises" and "it should raise" hold on opposite releases by nature, so they are no rivals.
            and "no-error" not in (one.claim.kind, chosen.claim.kind)
        ]


def confirm(question: Question, history: History, *, surveyed: bool = False) -> Confirmation:
    """Ranks a report's claims by how well the runs support them.

    `surveyed` says that the search has no other build left to look at.
    """
    claims = question.claims.to_check if question.claims else ()
    weighed = [_weigh(claim, question, history, surveyed) for claim in claims if not claim.is_measured]
    # Every build has one of two opposite claims, so no run can tell which is the bug.
    weighed = [
        replace(one, support=Support.NONE) if any(map(one.claim.is_opposite_of, claims)) else one
        for one in weighed
    ]
    # The user's --bad overrules a report that no run confirms.
    if question.bad in history and not any(one.shown_at for one in weighed):
        weighed = [replace(one, support=Support.NONE) if one.claim.quote else one for one in weighed]

    def order(one: JudgedClaim) -> tuple[object, ...]:
        knows_right = any(shown.expected for shown in one.claim.shown)
        is_weak = one.support == Support.EVERYWHERE and one.claim.kind == "no-error"
        return one.support, is_weak, not knows_right, _GRAVEST_FIRST.index(one.claim.kind)

    return Confirmation(tuple(sorted(weighed, key=order)))


def _weigh(claim: Claim, question: Question, history: History, surveyed: bool) -> JudgedClaim:
    assert question.claims is not None
    criterion = criterion_for(claim, question, history, surveyed=surveyed)
    if criterion is None:
        return JudgedClaim(claim, None, frozenset(), False, Support.NONE)
    judgements = criterion.judge_all(history)
    shown_at = frozenset(place for place, one in judgements.items() if one.verdict == "bad")
    absent_at = {place for place, one in judgements.items() if one.verdict == "good"}
    is_output = claim.kind in ("output", "disagreement", "no-error") or isinstance(criterion, ReportedOutput)
    is_from_user = question.claims.is_from_user(claim)
    is_hint = not is_from_user and (claim.in_passing or isinstance(criterion, PassesItsCheck))
    if not shown_at:
        # Where no check fails, the search goes on to compare outputs.
        is_secondary = is_hint or (claim.kind == "assertion" and not is_from_user)
        support = Support.NONE if is_secondary else Support.OTHER_OUTPUT if claim.shown else Support.UNSEEN
    elif question.claims.is_of_a_release and question.reported in absent_at:
        support = Support.NOT_FOR_THE_REPORTER
    elif is_hint:
        support = Support.PRINTS_AS_HINTED if is_output else Support.FAILS_AS_HINTED
    elif is_output or (claim.kind == "error" and all(judgements[place].example.passed for place in shown_at)):
        support = Support.COMES_AND_GOES if absent_at else Support.EVERYWHERE
    else:
        support = Support.FAILS_AS_CLAIMED
    return JudgedClaim(claim, criterion, shown_at, bool(absent_at), support)


def outcomes(question: Question, confirmation: Confirmation) -> tuple[ClaimOutcome, ...]:
    """Returns each claim's state, for the answer to list.

    A claim that some run showed is "confirmed" if it is the chosen one and has no rival, and else "seen".
    """
    weighed = {one.claim: one for one in confirmation.weighed}

    def state(one: JudgedClaim | None) -> ClaimState:
        if one is None:
            return "not checked"
        if not one.shown_at:
            return "not seen"
        return "confirmed" if one is confirmation.chosen and not confirmation.rivals else "seen"

    offered = question.claims.offered if question.claims else ()
    return tuple(ClaimOutcome.of(claim, state(weighed.get(claim))) for claim in offered)


def with_caveats(
    conclusion: Conclusion, criterion: Criterion, question: Question, findings: Findings
) -> Conclusion:
    """Returns the conclusion, weakened where the runs do not settle what the report claims.

    A report says that something is wrong, so "nothing changed" does not mean that all is well.
    """
    claims, confirmation = question.claims, confirm(question, findings.evidence, surveyed=findings.surveyed)
    assert claims is not None
    if confirmation.chosen and confirmation.rivals:
        answers = "; ".join(
            _where_shown(one, question) for one in (confirmation.chosen, *confirmation.rivals)
        )
        return Conclusion(
            "inconclusive",
            f"the claims give different answers: {answers}. Pick one with --claim N",
            "Cannot tell",
        )
    if not findings.testable and any(
        one.obstacle == Obstacle.MISTAKE for one in findings.judgements.values()
    ):
        misread = "The report may have been misread: `repro read` saves its script, for you to correct."
        was_read = any(one.quote for one in claims.offered)
        return replace(conclusion, doubts=(*conclusion.doubts, misread)) if was_read else conclusion
    speaks_of_failing = claims.of("error", "crash", "hang")
    if isinstance(criterion, OutputChange) and conclusion.status == "changed":
        return replace(conclusion, opening="The report does not say which output is wrong")
    if isinstance(criterion, OutputChange) and conclusion.status == "never":
        if question.checks_itself or (speaks_of_failing and not claims.is_about_a_result):
            return replace(conclusion, opening="Not reproduced")
        body = f"the script does the same in {conclusion.tried}"
        body += ", and nothing in the report says whether that is wrong"
        return Conclusion("inconclusive", f"{body}. {_SETTLES_IT}", "Cannot tell")
    if (
        isinstance(criterion, SameFailure)
        and conclusion.status == "always"
        and is_raised_by_library(criterion.anchor)
    ):
        body = f"it fails wherever it can be tested ({conclusion.tried} were tried)"
        body += f", on {criterion.label} with {criterion.anchor.headline}"
        if speaks_of_failing:
            return Conclusion(
                "always", f"{body}. The report speaks of an error, but does not say which", "Always"
            )
        return Conclusion(
            "inconclusive", f"{body}, and the report speaks of no error. {_SETTLES_IT}", "Cannot tell"
        )
    return conclusion


def _where_shown(one: JudgedClaim, question: Question) -> str:
    labels = [question.labels[place] for place in sorted(one.shown_at)]
    if not labels:
        return f"claim {one.claim.number} was not seen"
    span = " to ".join(dict.fromkeys([labels[0], labels[-1]]))
    return f"claim {one.claim.number} was seen on {span}"

"""Turns one claim of a bug report, such as "it crashes", into a rule for judging runs.

Each kind of claim has its own function, which may use the runs so far to fill in details.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice

from repro.criteria.criterion import Criterion
from repro.criteria.infer import infer
from repro.criteria.likeness import is_raised_by_library
from repro.criteria.obstacles import is_real_failure, obstacle_in
from repro.criteria.phrases import Meaning, says
from repro.criteria.reported.base import Reported
from repro.criteria.reported.comparison import (
    FEW_RESULTS,
    MOST_ITEMS_TO_PAIR,
    OutputComparison,
    is_a_difference,
    items_of,
)
from repro.criteria.reported.error import ReportedError
from repro.criteria.reported.failure import (
    MissingError,
    ReportedCrash,
    ReportedHang,
    ReportedWarning,
    is_clean_error,
)
from repro.criteria.reported.matching import Signs, choose_signs
from repro.criteria.reported.output import ReportedOutput
from repro.criteria.reported.signs import (
    MATERIAL,
    Differ,
    Mentions,
    PrintsAbout,
    PrintsSign,
    Says,
    Sign,
    Slot,
)
from repro.criteria.reported.stated import FailsItsCheck, PassesItsCheck, StatedOutput, Uncheckable
from repro.criteria.reported.values import Likeness
from repro.criteria.reported.wording import is_quoted, resembles
from repro.model.claims import OWN_VERDICT, Claim, ClaimKind, Claims, CodeFacts, Complaint, Shown
from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.question import Question

RUNS_COMPARED = 2
"""How many runs of each build are compared. More would print the same, or else something random."""

_WARNING = re.compile(r"\b(\w*Warning): (.{1,200})")


@dataclass(frozen=True)
class _Seen:
    question: Question
    claims: Claims
    history: History
    surveyed: bool

    @cached_property
    def runs(self) -> list[Observation]:
        return [run for runs in self.history.values() for run in runs]

    @cached_property
    def samples(self) -> list[Observation]:
        """The first few runs of each build, with those of the reporter's release last.

        When several runs match the report equally well, the last one is used.
        """
        places = sorted(self.history, key=lambda place: place == self.question.reported)
        return [run for place in places for run in self.history[place][:RUNS_COMPARED]]

    @cached_property
    def passes(self) -> dict[int, Observation]:
        return {place: runs[0] for place, runs in self.history.items() if runs[0].passed}

    @property
    def said_to_work(self) -> Observation | None:
        """A passing run of the release on which the report says that all was well."""
        return None if self.question.worked is None else self.passes.get(self.question.worked)

    @property
    def reporters_pass(self) -> Observation | None:
        is_known = self.claims.is_of_a_release and self.question.reported is not None
        runs = self.history.get(self.question.reported or 0, ()) if is_known else ()
        return runs[0] if runs and all(run.passed for run in runs) else None


def criterion_for(claim: Claim, question: Question, history: History, *, surveyed: bool) -> Criterion | None:
    """Returns the rule that tests a run for one claim of a report. None if the runs give nothing to go by."""
    assert question.claims is not None
    criterion = _KINDS[claim.kind](claim, _Seen(question, question.claims, history, surveyed))
    if criterion is None and question.claims.is_from_user(claim):
        criterion = Uncheckable(claim)
    return criterion.fitted_to(history) if isinstance(criterion, Reported) else criterion


def _crash(claim: Claim, seen: _Seen) -> Criterion:
    crashes = list(filter(ReportedCrash(claim.quote).shows, seen.runs))
    return ReportedCrash(claim.quote, crashes[-1].top_line if crashes else None)


def _hang(claim: Claim, seen: _Seen) -> Criterion:
    return ReportedHang(claim.quote)


def _warning(claim: Claim, seen: _Seen) -> Criterion | None:
    given = (found for stderr in {run.stderr: 0 for run in seen.runs} for found in _WARNING.findall(stderr))
    quoted = (Complaint(name, message) for name, message in given if is_quoted(message, claim.words))
    warnings = claim.complaints or tuple(islice(quoted, 1))
    return ReportedWarning(warnings, claim.repeats) if warnings else None


def _error(claim: Claim, seen: _Seen) -> Criterion | None:
    if not claim.complaints:
        anchor = _failure_spoken_of(claim, seen)
        return ReportedError((), anchor, claim.wants_clean_error) if anchor else None
    given = [one for one in claim.complaints if any(map(ReportedError((one,)).shows, seen.samples))]
    error = ReportedError(tuple(given) or claim.complaints, wants_clean_error=claim.wants_clean_error)
    if seen.claims.of("no-error") and _is_the_wanted_error(claim, error, seen):
        return None
    error = replace(error, anchor=next(filter(error.raises, reversed(seen.samples)), None))
    return _with_rewording(error, seen) if seen.surveyed and not any(map(error.shows, seen.runs)) else error


def _assertion(claim: Claim, seen: _Seen) -> Criterion | None:
    if claim.in_passing:
        verdict = _own_verdict(list(seen.passes.values()))
        source = ", the script's own word for the bug"
        return ReportedOutput(Signs((verdict,), each_is_wrong=True), source=source) if verdict else None
    failing = [place for place, runs in seen.history.items() if any(run.deliberate for run in runs)]
    reported = seen.question.reported
    if seen.claims.is_from_user(claim) or not failing:
        return FailsItsCheck()
    is_steady = not any(run.random for run in seen.runs)
    if seen.reporters_pass and reported is not None and reported < failing[-1] and is_steady:
        return PassesItsCheck(seen.question.labels[reported])
    return infer(seen.question, seen.history, surveyed=seen.surveyed)


def _output(claim: Claim, seen: _Seen) -> Criterion | None:
    is_from_user = seen.claims.is_from_user(claim)
    right = tuple(one for one in claim.shown if one.expected)
    if not claim.shown:
        return _reporters_output_as_bug(seen)
    if not claim.quote:
        return StatedOutput(tuple(one for one in claim.shown if one.blamed), right)
    signs = choose_signs(claim, seen.claims.code, seen.samples)
    if signs is None:
        wrong = tuple(one for one in claim.shown if not one.expected and one.blamed is not False)
        return StatedOutput(() if right else wrong, right) if is_from_user else None
    output = ReportedOutput(signs, should_raise=bool(seen.claims.of("no-error")), right=seen.said_to_work)
    # The wrong value may depend on the machine, or on what was in memory.
    is_unseen = seen.surveyed and not is_from_user and not any(map(output.shows, seen.runs))
    return None if is_unseen and (output.varies_in(seen.samples) or seen.claims.hinted_errors) else output


def _disagreement(claim: Claim, seen: _Seen) -> Criterion | None:
    signs = _signs_of_disagreement(seen.claims.code, list(seen.passes.values()))
    if (reporters := seen.reporters_pass) and not seen.claims.is_from_user(claim):
        # What the reporter cannot have seen is not what the report is about.
        signs = tuple(sign for sign in signs if sign.in_run(reporters))
    source = ", and the report says that results disagree" if claim.quote else ""
    return ReportedOutput(Signs(signs, each_is_wrong=True), source=source) if signs else None


def _no_error(claim: Claim, seen: _Seen) -> Criterion | None:
    # If the script has its own check, that defines the bug. But if it passes on the reporter's release, its
    # `raise` may be the very error that the report says is missing.
    is_checked = seen.question.checks_itself and not seen.reporters_pass
    return None if is_checked and not seen.claims.is_from_user(claim) else MissingError()


_KINDS: dict[ClaimKind, Callable[[Claim, _Seen], Criterion | None]] = {
    "crash": _crash,
    "hang": _hang,
    "warning": _warning,
    "error": _error,
    "assertion": _assertion,
    "output": _output,
    "disagreement": _disagreement,
    "no-error": _no_error,
}


def _with_rewording(error: ReportedError, seen: _Seen) -> ReportedError:
    """Returns `error` extended to accept one run's error as a rewording, for when none matches the paste.

    That run's error has the pasted class, and either has a similar message, or was raised on the reporter's
    release while a later release passes. With no such run, `error` is returned unchanged.
    """
    for place, (run, *_) in reversed(list(seen.history.items())):
        is_fixed = any(later > place for later in seen.passes)
        is_the_reporters = place == seen.question.reported and is_fixed and is_real_failure(run)
        if any(resembles(one, run) or (is_the_reporters and one.name == run.name) for one in error.errors):
            return replace(error, rewordings=(run,))
    return error


def _is_the_wanted_error(claim: Claim, error: ReportedError, seen: _Seen) -> bool:
    """Whether the pasted error is the one that the report asks for, and so is not the bug.

    Such a report may paste the error that another device or dtype gives.
    """
    if claim.wants_clean_error or any(says(one.message, Meaning.INTERNAL) for one in claim.complaints):
        return False
    showing = [place for place, runs in seen.history.items() if error.shows(runs[0])]
    passing = [place for place in seen.passes if place not in showing]
    if seen.claims.is_of_a_release and seen.question.reported in (*showing, *passing):
        return seen.question.reported in passing
    return bool(passing) and all(place > passing[-1] for place in showing)


def _may_be_the_bug(run: Observation) -> bool:
    """Whether the run's error could be the reported one, even if it sounds like a missing feature."""
    return is_raised_by_library(run) and obstacle_in(run) in (None, Obstacle.UNSUPPORTED)


def _failure_spoken_of(claim: Claim, seen: _Seen) -> Observation | None:
    """Returns the run that raises the error which the report mentions but does not paste, if any."""
    reported = seen.question.reported
    failures = {place: runs[0] for place, runs in seen.history.items() if _may_be_the_bug(runs[0])}
    if there := [place for place, run in failures.items() if claim.line and run.top_line == claim.line]:
        return failures[reported if reported in there else there[-1]]
    quoted = [run for run in failures.values() if is_quoted(run.message, claim.words)]
    if quoted and not seen.claims.of("no-error"):
        return quoted[-1]
    if not failures or not (claim in seen.claims.hinted_errors or seen.claims.is_from_user(claim)):
        return None
    if reported in failures:
        return failures[reported]
    if seen.reporters_pass:
        return None
    newest, outputs = max(failures), [one for one in seen.claims.of("output") if one.shown]
    is_all_there_is = seen.surveyed and not seen.claims.of("time", "memory")
    if outputs:
        is_all_there_is = any(_is_printed_before_an_error(one, seen) for one in outputs)
    return failures[newest] if is_all_there_is or any(place < newest for place in seen.passes) else None


def _is_printed_before_an_error(output: Claim, seen: _Seen) -> bool:
    """Whether the bug may be an error, with the pasted output being only what the script printed before it.

    True if the runs that raise an error reproduce as many pasted lines as all runs together do. If no run
    reproduces any, true only once the search has no other build to try.
    """
    failing = [run for run in seen.samples if is_clean_error(run) and run.stdout]
    in_all = len(OutputComparison(output, seen.claims.code, seen.samples).reproduced)
    if not in_all:
        return seen.surveyed
    return bool(failing) and len(OutputComparison(output, seen.claims.code, failing).reproduced) >= in_all


def _own_verdict(runs: Sequence[Observation]) -> Sign | None:
    """Returns a test for a word such as MISMATCH, which the script prints to say that it found the bug.

    A word that every release prints may be only a heading, and is ignored.
    """
    signs = (Says(word) for run in reversed(runs) for word in OWN_VERDICT.findall(run.stdout))
    return next((sign for sign in signs if False in map(sign.in_run, runs)), None)


def _signs_of_disagreement(code: CodeFacts, runs: Sequence[Observation]) -> tuple[Sign, ...]:
    """Returns tests for output that shows a disagreement: False, a large difference, or unequal results."""
    if code.compares and runs and (unequal := Mentions.among("False", runs)):
        return (unequal,)
    outputs = [_slots(stdout) for stdout in dict.fromkeys(run.stdout for run in runs)]
    sizes = [slot for slots in outputs for slot in slots if is_a_difference(slot, code)]
    if sizes:
        largest = max(sizes, key=lambda slot: abs(slot.item.numbers[-1]))
        return (PrintsAbout(largest),) if abs(largest.item.numbers[-1]) > MATERIAL else ()
    pairs = {(one.one.key, one.other.key): one for slots in outputs for one in _differing_pairs(slots)}
    come_to_agree = tuple(pair for pair in pairs.values() if False in map(pair.in_run, runs))
    is_all_it_prints = all(len(slots) == 2 for slots in outputs)
    return come_to_agree or tuple(one for one in pairs.values() if is_all_it_prints and one.is_of_one_shape)


def _differing_pairs(slots: Sequence[Slot]) -> Iterator[Differ]:
    if len(slots) > FEW_RESULTS:
        slots = [slot for slot in slots if slot.item.values[1:]]
    for one, other in combinations(slots[-MOST_ITEMS_TO_PAIR:], 2):
        if one.item.distance(other.item) > MATERIAL:
            yield Differ(one, other)


def _reporters_output_as_bug(seen: _Seen) -> Criterion | None:
    """Returns a criterion under which a run is bad if it prints what the reporter's release prints.

    It checks only the lines that differ on the release that is said to work, or else on the newest passing
    one. Returns None if there are no such lines, if they change at different releases, or if runs are random.
    """
    question, passes, reporters = seen.question, seen.passes, seen.reporters_pass
    if reporters is None or question.reported is None or any(run.random for run in passes.values()):
        return None
    later = [run for place, run in passes.items() if place > question.reported]
    others = [seen.said_to_work] if seen.said_to_work else later[-1:]
    candidates = (PrintsSign(slot, Likeness.TYPES) for slot in _slots(reporters.stdout))
    signs = tuple(sign for sign in candidates if any(sign.in_run(run) is False for run in others))
    if len({tuple(map(sign.in_run, passes.values())) for sign in signs}) != 1:
        return None
    source = f", as on the reporter's release, {question.labels[question.reported]}"
    return ReportedOutput(Signs(signs, each_is_wrong=False), source=source, right=seen.said_to_work)


def _slots(stdout: str) -> list[Slot]:
    return [one.slot for one in items_of(Shown(stdout)) if one.item.values]

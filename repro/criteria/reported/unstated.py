"""A report that says what kind of thing goes wrong, but does not show it. The runs must show it instead."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from repro.criteria.likeness import is_raised_by_library
from repro.criteria.obstacles import obstacle_in
from repro.criteria.reported.base import Reported
from repro.criteria.reported.comparison import FEW_RESULTS, MOST_ITEMS_TO_PAIR, is_a_difference, items_of
from repro.criteria.reported.error import ReportedError
from repro.criteria.reported.failure import ReportedCrash, ReportedHang, ReportedWarning
from repro.criteria.reported.matching import Signs
from repro.criteria.reported.output import ReportedOutput
from repro.criteria.reported.signs import MATERIAL, Differ, Mentions, Prints, PrintsAbout, Says, Sign, Slot
from repro.criteria.reported.values import Likeness
from repro.criteria.reported.wording import is_quoted
from repro.model.claims import Claims, Complaint, Shown
from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.question import Question

_VERDICT = re.compile(r"(?<!(?i:no) )\b(?:BUG|MISMATCH|WRONG|INCORRECT|INCONSISTENT)\b")
_WARNING = re.compile(r"\b(\w*Warning): (.{1,200})")


def from_runs(question: Question, claims: Claims, history: History, *, surveyed: bool) -> Reported | None:
    runs = [run for sample in history.values() for run in sample]
    passes = {place: runs[0] for place, runs in history.items() if runs[0].passed}
    if claims.hang and any(ReportedHang(claims.hang).shows(run) for run in runs):
        return ReportedHang(claims.hang)
    crashes = [run for run in runs if run.outcome == "signal"]
    if crashes and (word := re.search(r"crash|abort", claims.words)):
        return ReportedCrash(word[0], crashes[-1].top_line)
    if warning := _quoted_warning(claims, runs):
        return ReportedWarning(warning)
    if error := unpasted_error(question, claims, history, surveyed=surveyed):
        return error
    if verdict := _own_verdict(list(passes.values())):
        return ReportedOutput(
            Signs((verdict,), each_is_wrong=True), source=", the script's own word for the bug"
        )
    signs = _disagreement(claims, list(passes.values())) if claims.disagree else ()
    if claims.is_of_a_release and question.reported in passes:
        # What the reporter cannot have seen is not what the report is about.
        signs = tuple(sign for sign in signs if sign.in_run(passes[question.reported]))
    if signs:
        return ReportedOutput(
            Signs(signs, each_is_wrong=True), source=", and the report says that results disagree"
        )
    if question.reported in passes and (signs := _reporters_output(question, claims, passes)):
        source = f", as on the reporter's release, {question.labels[question.reported]}"
        return ReportedOutput(Signs(signs, each_is_wrong=False), source=source)
    return None


def unpasted_error(
    question: Question, claims: Claims, history: History, *, surveyed: bool = False
) -> Reported | None:
    anchor = _failure_spoken_of(question, claims, history, surveyed)
    return ReportedError((), anchor, claims.wants_clean_error) if anchor else None


def error_at_pasted_line(question: Question, claims: Claims, history: History) -> Reported | None:
    there = [
        place
        for place, (run, *_) in history.items()
        if claims.stops_at and run.top_line == claims.stops_at and _may_be_the_bug(run)
    ]
    best = max(there, key=lambda place: (place == question.reported, place), default=None)
    return None if best is None else ReportedError((), history[best][0], claims.wants_clean_error)


def _may_be_the_bug(run: Observation) -> bool:
    """With the report's word for it, even an error that sounds like a missing feature is the bug."""
    return is_raised_by_library(run) and obstacle_in(run) in (None, Obstacle.UNSUPPORTED)


def _failure_spoken_of(
    question: Question, claims: Claims, history: History, surveyed: bool
) -> Observation | None:
    failures = {place: runs[0] for place, runs in history.items() if _may_be_the_bug(runs[0])}
    quoted = [run for run in failures.values() if is_quoted(run.message, claims.words)]
    if quoted and not claims.should_raise:
        return quoted[-1]
    if not claims.is_about_an_error or not failures:
        return None
    if question.reported in failures:
        return failures[question.reported]
    passing = [place for place, runs in history.items() if any(run.passed for run in runs)]
    if claims.is_of_a_release and question.reported in passing:
        return None
    newest = max(failures)
    return failures[newest] if surveyed or any(place < newest for place in passing) else None


def _quoted_warning(claims: Claims, runs: Sequence[Observation]) -> Complaint | None:
    given = (found for stderr in {run.stderr: 0 for run in runs} for found in _WARNING.findall(stderr))
    quoted = (Complaint(name, message) for name, message in given if is_quoted(message, claims.words))
    return next(quoted, None) if claims.speaks_of_a_warning else None


def _own_verdict(runs: Sequence[Observation]) -> Sign | None:
    """A word such as MISMATCH. One that every release prints may be only a heading."""
    signs = (Says(word) for run in reversed(runs) for word in _VERDICT.findall(run.stdout))
    return next((sign for sign in signs if False in map(sign.in_run, runs)), None)


def _disagreement(claims: Claims, runs: Sequence[Observation]) -> tuple[Sign, ...]:
    """A comparison that comes out False, a large difference, or two results that are not the same."""
    if claims.compares and runs and (unequal := Mentions.among("False", runs)):
        return (unequal,)
    outputs = [_slots(stdout) for stdout in dict.fromkeys(run.stdout for run in runs)]
    sizes = [slot for slots in outputs for slot in slots if is_a_difference(slot, claims)]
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


def _reporters_output(question: Question, claims: Claims, passes: dict[int, Observation]) -> tuple[Sign, ...]:
    """What the reporter's release prints, where a later one, or the one that worked, prints otherwise."""
    assert question.reported is not None
    if not claims.is_of_a_release or any(run.random for run in passes.values()):
        return ()
    later = [run for place, run in passes.items() if place > question.reported]
    others = [passes[question.worked]] if question.worked in passes else later[-1:]
    candidates = (Prints(slot, Likeness.TYPES) for slot in _slots(passes[question.reported].stdout))
    signs = [sign for sign in candidates if any(sign.in_run(run) is False for run in others)]
    histories = {tuple(map(sign.in_run, passes.values())) for sign in signs}
    return tuple(signs) if len(histories) == 1 else ()


def _slots(stdout: str) -> list[Slot]:
    return [one.slot for one in items_of(Shown(stdout)) if one.item.values]

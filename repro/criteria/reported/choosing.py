"""Which of a report's claims is the criterion, and what to say when it makes none."""

from dataclasses import replace

from repro.criteria.criterion import Conclusion, Criterion
from repro.criteria.failure import SameFailure
from repro.criteria.likeness import is_raised_by_library
from repro.criteria.obstacles import is_real_failure
from repro.criteria.output import OutputChange
from repro.criteria.phrases import Meaning, says
from repro.criteria.reported.base import Reported
from repro.criteria.reported.comparison import Comparison
from repro.criteria.reported.error import ReportedError
from repro.criteria.reported.failure import (
    MissingError,
    ReportedCrash,
    ReportedWarning,
    is_clean_error,
)
from repro.criteria.reported.matching import choose_signs
from repro.criteria.reported.output import ReportedOutput
from repro.criteria.reported.unstated import error_at_pasted_line, from_runs, unpasted_error
from repro.criteria.reported.wording import resembles
from repro.model.claims import Claims
from repro.model.observation import History, Observation
from repro.model.question import Question

RUNS_COMPARED = 2
"""At each point. Repeats print the same, or else something random."""

_SETTLES_IT = "To settle it, pass --match TEXT or --bad VERSION, or judge each run with --ask"


def claimed(question: Question, history: History, *, surveyed: bool = False) -> Criterion | None:
    """None where the report leaves it open, or the user's `--bad` does not bear the report out."""
    claims = question.claims
    if claims is None:
        return None
    # The reporter's own release goes last, to win any tie.
    places = sorted(history, key=lambda place: place == question.reported)
    runs = [run for place in places for run in history[place]]
    samples = [run for place in places for run in history[place][:RUNS_COMPARED]]
    has_checks = question.traits.asserts and (not runs or any(run.deliberate for run in runs))
    if _pasted_error_is_the_wanted_one(question, claims, history):
        claims = replace(claims, errors=())
    # The script's own `raise` may be the error that the reporter missed.
    asserts = question.traits.asserts and not (
        claims.should_raise and _passes_for_the_reporter(question, claims, history)
    )
    criterion = _from_claims(claims, history, samples, asserts=asserts)
    is_seen = criterion is not None and any(map(criterion.shows, runs))
    if isinstance(criterion, ReportedOutput) and not criterion.tells_apart(samples):
        is_background = claims.is_about_an_error and _a_failing_run_prints_it(claims, samples)
        if error := unpasted_error(question, claims, history, surveyed=is_background):
            criterion, is_seen = error, True
        elif surveyed and not is_seen and (criterion.varies_in(samples) or claims.is_about_an_error):
            # The wrong value may depend on the machine, or on what was in memory.
            criterion = None
    if isinstance(criterion, ReportedError) and surveyed and not is_seen:
        criterion = _in_other_words(criterion, question, history)
    if question.bad in history and not is_seen:
        return None
    criterion = criterion or error_at_pasted_line(question, claims, history)
    if criterion is None and not has_checks:
        criterion = from_runs(question, claims, history, surveyed=surveyed)
    return criterion and criterion.fitted_to(history)


def hedged(conclusion: Conclusion, criterion: Criterion, question: Question) -> Conclusion:
    """A report says that something is wrong, so "nothing changed" is no all-clear."""
    claims = question.claims
    if claims is None:
        return conclusion
    if isinstance(criterion, OutputChange) and conclusion.status == "changed":
        return replace(conclusion, lead="The report does not say which output is wrong")
    if isinstance(criterion, OutputChange) and conclusion.status == "never":
        if question.traits.asserts or (claims.raises and not claims.shown and not claims.differs):
            return replace(conclusion, lead="Not reproduced")
        story = f"the script does the same in {conclusion.tried}"
        story += ", and nothing in the report says whether that is wrong"
        return Conclusion("inconclusive", f"{story}. {_SETTLES_IT}", "Cannot tell")
    if (
        isinstance(criterion, SameFailure)
        and conclusion.status == "always"
        and is_raised_by_library(criterion.anchor)
    ):
        story = f"it fails wherever it can be tested ({conclusion.tried} were tried)"
        story += f", on {criterion.label} with {criterion.anchor.headline}"
        if claims.raises:
            return Conclusion(
                "always", f"{story}. The report speaks of an error, but does not say which", "Always"
            )
        return Conclusion(
            "inconclusive", f"{story}, and the report speaks of no error. {_SETTLES_IT}", "Cannot tell"
        )
    return conclusion


def _a_failing_run_prints_it(claims: Claims, samples: list[Observation]) -> bool:
    """Then the pasted output may be only what came before the error."""
    failing = [run for run in samples if is_clean_error(run) and run.stdout]
    if not failing:
        return False
    in_all, before_errors = (len(Comparison(claims, runs).reproduced) for runs in (samples, failing))
    return before_errors >= in_all > 0


def _passes_for_the_reporter(question: Question, claims: Claims, history: History) -> bool:
    if not claims.is_of_a_release or question.reported is None or question.reported not in history:
        return False
    return all(run.passed for run in history[question.reported])


def _in_other_words(error: ReportedError, question: Question, history: History) -> ReportedError:
    """No release words it as the report does. One may come close, or be the reporter's and get fixed."""
    for place, (run, *_) in reversed(list(history.items())):
        is_fixed = any(runs[0].passed for later, runs in history.items() if later > place)
        is_the_reporters = place == question.reported and is_fixed and is_real_failure(run)
        if any(resembles(one, run) or (is_the_reporters and one.name == run.name) for one in error.errors):
            return replace(error, rewordings=(run,))
    return error


def _pasted_error_is_the_wanted_one(question: Question, claims: Claims, history: History) -> bool:
    """A report that asks for an error may paste the one that another device or dtype gives."""
    is_faulty = claims.wants_clean_error or any(says(one.message, Meaning.INTERNAL) for one in claims.errors)
    if not (claims.errors and claims.should_raise) or is_faulty:
        return False
    error = ReportedError(claims.errors)
    showing = [place for place, runs in history.items() if error.shows(runs[0])]
    passing = [place for place, runs in history.items() if runs[0].passed and place not in showing]
    if claims.is_of_a_release and question.reported in (*showing, *passing):
        return question.reported in passing
    return bool(passing) and all(place > passing[-1] for place in showing)


def _from_claims(
    claims: Claims, history: History, samples: list[Observation], *, asserts: bool
) -> Reported | None:
    runs = [run for sample in history.values() for run in sample]
    if claims.crash:
        crash = ReportedCrash(claims.crash)
        return replace(
            crash, top_line=next((run.top_line for run in reversed(runs) if crash.shows(run)), None)
        )
    if claims.errors:
        error = ReportedError(claims.errors, wants_clean_error=claims.wants_clean_error)
        raised = next(filter(error.raises, reversed(samples)), None)
        # An error that even the newest prints, beside other results, may be there as the right behaviour.
        passes = [run for run in runs if run.passed]
        may_be_background = not raised and passes and error.prints(passes[-1])
        if not (may_be_background and choose_signs(claims, samples)):
            return replace(error, anchor=raised)
    if claims.warning:
        return ReportedWarning(claims.warning)
    if asserts and (not runs or any(run.deliberate for run in runs)):
        return None
    signs = choose_signs(claims, samples)
    output = ReportedOutput(signs, claims.should_raise) if signs else None
    if not claims.should_raise or asserts or claims.catches:
        return output
    # What comes out in place of an error is often garbage, so its changes say little.
    comes_to_raise = any(map(is_clean_error, history[max(history)])) if history else False
    is_telling = output and (not samples or any(map(output.shows, samples)))
    knows_right = any(shown.expected for shown in claims.shown)
    return output if is_telling and (knows_right or not comes_to_raise) else MissingError()

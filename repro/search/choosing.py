"""Which of the things seen so far is the bug."""

from dataclasses import replace

from repro.criteria.failures import is_crash, is_raised_by_library
from repro.criteria.masking import mask_output
from repro.criteria.obstacles import is_real_failure, is_refusal, looks_missing, obstacle_in
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.search.bugs import AnyFailure, Bug, Matching, SameFailure, SameOutput
from repro.search.outputs import Outputs
from repro.search.question import History, Question


def choose_bug(question: Question, history: History, outputs: Outputs, *, surveyed: bool) -> Bug | None:
    """None means that nothing fails, so far. `surveyed` says that no place to look is left."""
    if question.match is not None:
        return Matching(question.match)
    if question.counts_errors:
        return AnyFailure()
    passing = [build for build, runs in history.items() if any(run.passed for run in runs)]
    if named := _failure_at_bad(question, history, passing):
        return named
    failure = _best_failure(question, history, passing)
    printed = outputs.by_build(history)
    outputs_differ = len(set(printed.values())) > 1
    if question.asserts:
        output_matters = outputs_differ and surveyed and failure is None
    else:
        output_matters = outputs_differ or failure is None
    if output_matters and (output := _output_at_bad(question, history, outputs, printed)):
        return output
    if failure and not failure.doubtful:
        return failure
    missing = _missing_between_good(history, passing) if surveyed and not outputs_differ else None
    return missing or (None if output_matters else failure)


def _failure_at_bad(question: Question, history: History, passing: list[int]) -> SameFailure | None:
    if question.bad is None:
        return None
    failures = [run for run in history.get(question.bad, ()) if not run.passed]
    for run in sorted(failures, key=_rank, reverse=True):
        obstacle = obstacle_in(run)
        # The user's word settles an error that looks like a missing API, but not one that nothing escapes.
        believable = obstacle in (None, Obstacle.UNSUPPORTED) or (
            passing and obstacle != Obstacle.ENVIRONMENT
        )
        if believable:
            return SameFailure(question.bad, run)
    return None


def _output_at_bad(
    question: Question, history: History, outputs: Outputs, printed: dict[int, tuple[str, ...]]
) -> SameOutput | None:
    if question.bad is None:
        return None
    passes = [run for run in history.get(question.bad, ()) if run.passed]
    lines = printed.get(question.bad)
    says_something = any(map(mask_output, passes)) or len(set(printed.values())) > 1
    same_as_good = question.good is not None and lines is not None and printed.get(question.good) == lines
    return (
        SameOutput(question.bad, lines, outputs) if passes and says_something and not same_as_good else None
    )


def _best_failure(question: Question, history: History, passing: list[int]) -> SameFailure | None:
    failures = [(build, run) for build, runs in history.items() for run in runs if is_real_failure(run)]
    first_passing = min(passing, default=0)
    failures = [
        (build, run)
        for build, run in failures
        if build >= first_passing or build == question.reported or not is_refusal(run)
    ]
    if not failures:
        return None

    def preference(failure: tuple[int, Observation]) -> tuple[object, ...]:
        build, run = failure
        return (build == question.reported, build == question.newest, _rank(run), build)

    best = SameFailure(*max(failures, key=preference))
    if not is_raised_by_library(best.anchor):
        return best
    # A crash is often fixed into a clean error.
    for build, run in failures:
        if is_crash(run) and build < best.build and run.top_line == best.anchor.top_line:
            return SameFailure(build, run)
    only_oldest = best.build < first_passing and best.build != question.reported
    return replace(best, doubtful=only_oldest, any_wording=not passing)


def _rank(run: Observation) -> tuple[bool, bool, bool, int]:
    """What the script looks for is likelier the bug than a crash, and a crash than a stray error."""
    return (is_real_failure(run), not is_raised_by_library(run), not is_crash(run), run.top_line or 0)


def _missing_between_good(history: History, passing: list[int]) -> SameFailure | None:
    """An API does not leave and come back on purpose."""
    for build in sorted(history, reverse=True):
        if passing and min(passing) < build < max(passing):
            for run in history[build]:
                if looks_missing(run):
                    return SameFailure(build, run)
    return None

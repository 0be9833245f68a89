"""Infers from the runs so far what the bug is. Every command decides that here."""

from dataclasses import replace

from repro.criteria.checks import FailedCheck
from repro.criteria.criterion import Criterion
from repro.criteria.failure import NoFailureYet, SameFailure
from repro.criteria.likeness import is_crash, is_raised_by_library
from repro.criteria.lines import output_gap
from repro.criteria.masking import mask_output
from repro.criteria.numbers import Gap
from repro.criteria.obstacles import is_real_failure, is_refusal, looks_missing, obstacle_in
from repro.criteria.oldest import OutputOfOldest
from repro.criteria.output import OutputChange, SameOutput
from repro.criteria.reported.wording import is_quoted
from repro.criteria.steadiness import study_outputs
from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.question import Question


def infer(question: Question, history: History, *, surveyed: bool) -> Criterion:
    """Returns the rule for what counts as the bug that best fits the runs so far.

    `surveyed` says that the search has no other build left to look at, so weaker evidence may count.
    """
    seen = _Seen(question, history)
    named, failure = seen.failure_at_bad(), seen.best_failure()
    has_checks = question.checks_itself or question.traits.counts_errors
    # A removed API is taken for the bug only once the search has looked everywhere, since the script's own
    # check or a rare failure may yet show. If neither is expected, it is enough that the newest build lacks
    # it.
    may_conclude = surveyed or (seen.newest_looks_missing and not has_checks and not question.runs)
    regression = seen.missing_after_passing() if may_conclude else None
    if question.traits.counts_errors:
        if named and obstacle_in(named.anchor):
            return named
        return regression if regression and not failure else FailedCheck(min(seen.counted, default=0))
    if named:
        return named
    if question.compared_files and question.is_a_table and question.bad is None:
        return OutputOfOldest.among(question, history)
    if not question.compares_output:
        return (
            failure if failure and not failure.may_be_missing_feature else regression or failure
        ) or NoFailureYet()

    outputs = study_outputs(history, question.closeness)
    printed = outputs.by_place(history)
    gap = outputs.widest_gap(printed.values())
    outputs_differ = gap == Gap.REAL
    if question.checks_itself:
        output_matters = outputs_differ and surveyed and failure is None
    else:
        output_matters = outputs_differ or failure is None

    if output_matters and question.bad is not None and seen.output_at_bad_differs(printed):
        return SameOutput.among(question, outputs, printed)
    if failure and not failure.may_be_missing_feature:
        return failure
    if regression and not outputs_differ:
        return regression
    if failure and not output_matters:
        return failure
    if surveyed or not (question.checks_itself or question.runs):
        least = Gap.REAL if outputs_differ and not question.exhaustive else Gap.ROUNDING
        return OutputChange(outputs, question.checks_itself, least=least)
    return NoFailureYet()


class _Seen:
    def __init__(self, question: Question, history: History) -> None:
        self._question, self._history = question, history
        self._at_bad = () if question.bad is None else history.get(question.bad, ())
        self.counted = [
            place for place, runs in history.items() if any(run.passed or run.deliberate for run in runs)
        ]
        self.passing = [place for place, runs in history.items() if any(run.passed for run in runs)]
        self.newest_looks_missing = any(map(looks_missing, history.get(question.newest, ())))

    def failure_at_bad(self) -> SameFailure | None:
        """Returns the failure on the build that the user called bad, if there is one.

        An absent API or a mistake in the script counts only if some other run passes.
        """
        for run in sorted((run for run in self._at_bad if not run.passed), key=_rank, reverse=True):
            obstacle = obstacle_in(run)
            if obstacle in (None, Obstacle.UNSUPPORTED) or (
                self.passing and obstacle != Obstacle.ENVIRONMENT
            ):
                assert self._question.bad is not None
                return self._same_as(self._question.bad, run)
        return None

    def output_at_bad_differs(self, printed: dict[int, tuple[str, ...]]) -> bool:
        passes = [run for run in self._at_bad if run.passed]
        says_something = any(map(mask_output, passes)) or len(set(printed.values())) > 1
        hinted = [printed[place] for place in (self._question.good, self._question.bad) if place in printed]
        return (
            bool(passes)
            and says_something
            and (len(hinted) < 2 or output_gap(hinted[0], hinted[1], self._question.closeness) > Gap.NONE)
        )

    def best_failure(self) -> SameFailure | None:
        question, first_passing = self._question, min(self.passing, default=0)
        failures = [
            (place, run)
            for place, runs in self._history.items()
            for run in runs
            if is_real_failure(run)
            and not self._is_unrelated_to_report(place, run)
            and (place >= first_passing or place == question.reported or not is_refusal(run))
        ]
        if not failures:
            return None

        def preference(failure: tuple[int, Observation]) -> tuple[object, ...]:
            place, run = failure
            newest, stray = place == question.newest, is_raised_by_library(run)
            own_check = not stray and not is_crash(run)
            return (place == question.reported, newest and not stray, own_check, newest, _rank(run), place)

        best = self._same_as(*max(failures, key=preference))
        if not is_raised_by_library(best.anchor):
            return best
        # A crash is often fixed into a clean error.
        for place, run in failures:
            if is_crash(run) and place < best.place and run.top_line == best.anchor.top_line:
                return self._same_as(place, run)
        only_oldest = best.place < first_passing and best.place != question.reported
        is_provisional = question.checks_itself and best.place != question.reported
        return replace(
            best,
            may_be_missing_feature=only_oldest,
            any_wording=not self.passing,
            is_provisional=is_provisional,
        )

    def missing_after_passing(self) -> SameFailure | None:
        """Returns a criterion for the first missing-feature error on a build newer than a passing one.

        The feature worked in the older build, so its absence is a regression.
        """
        for place, runs in self._history.items():
            if self.passing and place > self.passing[0]:
                for run in filter(looks_missing, runs):
                    if self._is_unrelated_to_report(place, run):
                        continue
                    prints = any(one.passed and one.stdout for runs in self._history.values() for one in runs)
                    return replace(self._same_as(place, run), is_provisional=prints)
        return None

    def _is_unrelated_to_report(self, place: int, run: Observation) -> bool:
        """Whether the run's error is unrelated to the bug report.

        If the report is about a wrong result, an error is not its bug, except on the reporter's own release.
        """
        question, claims = self._question, self._question.claims
        if claims is None or not self.passing or place == question.reported:
            return False
        if obstacle_in(run) == Obstacle.ABSENT:
            # An API may be removed long after the report was written.
            words = " ".join(error.words for error in claims.of("error"))
            return run.name.lower() not in words and not is_quoted(run.message, words)
        if claims.hinted_errors:
            return False
        return (claims.is_about_a_result or question.checks_itself) and is_raised_by_library(run)

    def _same_as(self, place: int, run: Observation) -> SameFailure:
        return SameFailure(run, place, self._question.labels[place])


def _rank(run: Observation) -> tuple[bool, bool, bool, int]:
    """Ranks a failure by how likely it is the bug: first a failed check, then a crash, then other errors."""
    return (is_real_failure(run), not is_raised_by_library(run), not is_crash(run), run.top_line or 0)

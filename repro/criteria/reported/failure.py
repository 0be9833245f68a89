"""Criteria for a reported crash, hang or warning, and for an error that the report says is missing."""

from dataclasses import dataclass, replace

from repro.criteria.criterion import Position
from repro.criteria.likeness import is_raised_by_library, same_failure
from repro.criteria.obstacles import is_real_failure, obstacle_in
from repro.criteria.phrases import Meaning, says
from repro.criteria.reported.base import AS_REPORTED, Reported
from repro.criteria.reported.signs import short
from repro.criteria.reported.wording import is_in
from repro.model.claims import Complaint
from repro.model.observation import History, Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Verdict

_VALIDATION_ERRORS = ("RuntimeError", "ValueError", "IndexError", "TypeError")


@dataclass(frozen=True)
class ReportedCrash(Reported):
    words: str
    top_line: int | None = None
    """The script's outermost line at which a run has crashed."""

    kind = "crash"

    def describe(self) -> str:
        return f'crashes{AS_REPORTED} ("{self.words}")' if self.words else "crashes"

    def shows(self, run: Observation) -> bool:
        return run.outcome == "signal" or bool(run.signal_at_exit)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        """Judges a run. An ordinary exception is good, since a crash is usually fixed by raising one."""
        verdict = super().verdict_on(run, position)
        refuses_it = is_raised_by_library(run) and (run.top_line or 0) >= (self.top_line or 0)
        is_later = position.place > self.first_judged and not position.nothing_older_ran
        obstacle = obstacle_in(run)
        is_clean = (
            obstacle is None
            or (obstacle == Obstacle.UNSUPPORTED and is_later)
            or (obstacle == Obstacle.ABSENT and not run.in_script)
        )
        return "good" if verdict != "bad" and refuses_it and is_clean else verdict

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if run.signal_at_exit:
            return f"killed by {run.signal_at_exit} after {run.headline}"
        return (
            f"no crash, but {run.headline}"
            if verdict == "good" and not run.passed
            else super().detail(run, verdict)
        )


@dataclass(frozen=True)
class ReportedHang(ReportedCrash):
    kind = "failure"

    def describe(self) -> str:
        said = f'{AS_REPORTED} ("{self.words}")' if self.words else ""
        return f"runs past the time limit{said}"

    def shows(self, run: Observation) -> bool:
        return run.outcome in ("timeout", "memory")


@dataclass(frozen=True)
class ReportedWarning(Reported):
    warnings: tuple[Complaint, ...]
    repeats: bool = False

    kind = "warning"

    def describe(self) -> str:
        how_often = "more than once " if self.repeats else ""
        texts = " or ".join(short(str(warning), 150) for warning in self.warnings)
        return f"warns {how_often}{texts}{AS_REPORTED}"

    def shows(self, run: Observation) -> bool:
        return self._times(run) >= (2 if self.repeats else 1)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if verdict not in ("good", "bad"):
            return run.headline
        return {0: "does not warn", 1: "warns once"}.get(times := self._times(run), f"warns {times} times")

    def _times(self, run: Observation) -> int:
        lines = [text for line in run.stderr.split("\n") if (text := line.partition("Warning: ")[2])]
        return max(sum(is_in(one, line, needs_class=False) for line in lines) for one in self.warnings)


@dataclass(frozen=True)
class MissingError(Reported):
    """A run is bad if it passes, because the report says that torch should raise an error."""

    wanted: Observation | None = None
    """The newest build's run, if it raises the error that the report asks for. Failing like it is good."""

    kind = "no error"

    def describe(self) -> str:
        return "raises no error, where the report says that it should"

    def shows(self, run: Observation) -> bool:
        return run.passed

    def fitted_to(self, history: History) -> Reported:
        newest = history[max(history)][0] if history else None
        refuses = newest and (is_clean_error(newest) or newest.deliberate)
        is_fixed = refuses and any(runs[0].passed for runs in history.values())
        return Reported.fitted_to(replace(self, wanted=newest if is_fixed else None), history)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        is_wanted = is_the_wanted_error(run, position) or (self.wanted and same_failure(self.wanted, run))
        return "good" if is_wanted else super().verdict_on(run, position)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return "raises no error" if run.passed else run.headline


def is_clean_error(run: Observation) -> bool:
    """Whether the run raised an ordinary error with which torch rejects an input."""
    is_meant = run.name in _VALIDATION_ERRORS and not says(run.message, Meaning.INTERNAL)
    return is_meant and is_raised_by_library(run) and is_real_failure(run)


def is_the_wanted_error(run: Observation, position: Position) -> bool:
    """Whether the run's error can be the one that the report says torch should raise.

    If no older build was testable, the error may just be a missing feature, and does not count.
    """
    return (
        is_raised_by_library(run)
        and obstacle_in(run) in (None, Obstacle.UNSUPPORTED)
        and not position.nothing_older_ran
    )

"""A reported error, crash or warning, and an error that the report says is missing."""

import re
from dataclasses import dataclass

from repro.criteria.criterion import Criterion, Standing
from repro.criteria.failure import FailureAnywhere
from repro.criteria.likeness import is_raised_by_library, same_failure, words_of
from repro.criteria.obstacles import obstacle_in
from repro.criteria.reported.base import AS_REPORTED, Reported
from repro.criteria.reported.signs import short
from repro.model.claims import Complaint
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.results import Verdict

# Wording drifts between releases, and a paste may be cut short or run on into a sentence.
SHARED_WORDS = 0.7
# Fewer words than this tell nothing without the error's class.
TELLING_WORDS = 3

_BOILERPLATE = re.compile(
    r"(?i)INTERNAL ASSERT FAILED|please report a bug to PyTorch|please report an enhancement.*"
)


@dataclass(frozen=True)
class ReportedError(Reported):
    errors: tuple[Complaint, ...]
    anchor: Observation | None = None
    """A run that raised it. Others may word it a little further from the report's wording."""

    kind = "error"

    def describe(self) -> str:
        return "raises " + " or ".join(short(str(error), 150) for error in self.errors[:3]) + AS_REPORTED

    def shows(self, run: Observation) -> bool:
        return (
            self.raises(run)
            or self.prints(run)
            or (self.anchor is not None and same_failure(self.anchor, run))
        )

    def raises(self, run: Observation) -> bool:
        # An error that wraps another has the telling words further down, or in its cause.
        lines = [*run.error.split("\n"), *(line for line in run.traceback.split("\n") if line[:1].strip())]
        return run.outcome == "exception" and any(is_in(error, lines) for error in self.errors)

    def prints(self, run: Observation) -> bool:
        """A script may catch it, and print it."""
        lines = [*run.stdout.split("\n"), *run.logged.split("\n")]
        return any(is_in(error, lines, needs_class=False) for error in self.errors if error.message)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return (
            "catches the error and prints it"
            if run.passed and verdict == "bad"
            else super().detail(run, verdict)
        )

    def essence(self, bad: Observation, good: Observation | None) -> Criterion:
        return self if bad.passed else FailureAnywhere(bad)


@dataclass(frozen=True)
class ReportedCrash(Reported):
    words: str
    top_line: int | None = None
    """Where it has been seen to crash."""

    kind = "crash"

    def describe(self) -> str:
        return f'crashes{AS_REPORTED} ("{self.words}")'

    def shows(self, run: Observation) -> bool:
        return run.outcome == "signal" or bool(run.signal_at_exit)

    def verdict_on(self, run: Observation, standing: Standing) -> Verdict:
        """A clean error is what a crash is usually fixed into."""
        verdict = super().verdict_on(run, standing)
        refuses_it = is_raised_by_library(run) and self.top_line in (None, run.top_line)
        is_later = standing.place > self.first_judged and not standing.nothing_older_ran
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
class ReportedWarning(Reported):
    warning: Complaint

    kind = "warning"

    def describe(self) -> str:
        how_often = "more than once " * (self.warning.times > 1)
        return f"warns {how_often}{short(str(self.warning), 150)}{AS_REPORTED}"

    def shows(self, run: Observation) -> bool:
        return self._times(run) >= min(self.warning.times, 2)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if verdict not in ("good", "bad"):
            return run.headline
        return {0: "does not warn", 1: "warns once"}.get(times := self._times(run), f"warns {times} times")

    def _times(self, run: Observation) -> int:
        lines = (line.partition("Warning: ")[2] for line in run.stderr.split("\n"))
        return sum(is_in(self.warning, [line], needs_class=False) for line in lines if line)


@dataclass(frozen=True)
class MissingError(Reported):
    kind = "no error"

    def describe(self) -> str:
        return "raises no error, where the report says that it should"

    def shows(self, run: Observation) -> bool:
        return run.passed

    def verdict_on(self, run: Observation, standing: Standing) -> Verdict:
        return "good" if is_the_wanted_error(run, standing) else super().verdict_on(run, standing)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return "raises no error" if run.passed else run.headline


def is_the_wanted_error(run: Observation, standing: Standing) -> bool:
    """Before anything has run, an error may as well be a missing feature."""
    return (
        is_raised_by_library(run)
        and obstacle_in(run) in (None, Obstacle.UNSUPPORTED)
        and not standing.nothing_older_ran
    )


def is_in(complaint: Complaint, lines: list[str], *, needs_class: bool = True) -> bool:
    """Whether one of the lines says the same, alone or with the line after it."""
    names, words = _content(complaint.message)
    if not words:
        # Its message may be all numbers, as a KeyError's is.
        return needs_class and _has_bare_class(complaint.name, [re.sub(r"\d", "", line) for line in lines])
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if len(words) < TELLING_WORDS and needs_class and complaint.name not in line:
            continue
        said_names, said = _content(re.sub(r"^[\w.]+(?:Error|Exception): ", "", line))
        with_next = said | _content(following)[1]
        is_whole = len(words & with_next) >= SHARED_WORDS * len(words) and names <= said_names | with_next
        is_start = (
            len(said) >= TELLING_WORDS
            and said <= words
            and len(said) >= 0.4 * len(words)
            and said_names <= names | words
        )
        if words & said and (is_whole or is_start):
            return True
    return False


def _has_bare_class(name: str, lines: list[str]) -> bool:
    """A failed assertion's message holds whatever values it found, so there the class is enough."""
    is_an_assertion = name == "AssertionError" and lines[0].startswith(name)
    return is_an_assertion or any(re.fullmatch(rf"[\w.]*\b{name}(?::\W*)?", line) for line in lines)


def _content(message: str) -> tuple[set[str], set[str]]:
    names, words = words_of(re.sub("(?i)cuda", "cpu", _BOILERPLATE.sub("", message[:1000])))
    return {name.lower() for name in names}, words

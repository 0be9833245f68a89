"""The criterion for each test of a suite."""

import re
from dataclasses import dataclass

from repro.criteria.criterion import Criterion, Position
from repro.criteria.obstacles import is_real_failure, is_refusal, looks_missing
from repro.criteria.phrases import says_removed
from repro.model.findings import Judgement
from repro.model.observation import History, Observation
from repro.model.results import Verdict

_API_NAMES = {
    r"'([\w.]+)'(?: object)? has no attribute '(\w+)'": r"\1.\2",
    r"cannot import name '(\w+)' from '([\w.]+)'": r"\2.\1",
    r"No module named '([\w.]+)'": r"\1",
    r"(\w+)\(\) got an unexpected keyword argument '(\w+)'": r"\1(\2=)",
}


@dataclass(frozen=True)
class FailedTest(Criterion):
    """A run is bad if the test fails in any way, unless it uses an API that has not been added yet."""

    named_bad: int | None = None
    """The index of the build that the user called bad. There, a missing API counts as a failure."""

    kind = "test"

    def describe(self) -> str:
        return "fails the test"

    def shows(self, run: Observation) -> bool:
        return is_real_failure(run) or looks_missing(run)

    def judge_all(self, history: History) -> dict[int, Judgement]:
        """Judges every build. If all are untestable, those that lack an API are judged bad instead.

        A missing API is normally taken as not added yet. But if no build can run the test, the API may just
        as well have been removed.
        """
        judgements = super().judge_all(history)
        if all(one.verdict == "untestable" for one in judgements.values()):
            return {
                place: self.judge(history[place], Position(place)) or one for place, one in judgements.items()
            }
        return judgements

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        too_early = position.nothing_older_ran and position.place != self.named_bad
        if too_early and lacks_api(run):
            return "untestable"
        return super().verdict_on(run, position)


def lacks_api(run: Observation) -> bool:
    """Whether the run failed for lack of an API that a later release may add."""
    return (looks_missing(run) or is_refusal(run)) and not says_removed(run.message)


def api_named(message: str) -> str | None:
    names = (found.expand(name) for words, name in _API_NAMES.items() if (found := re.search(words, message)))
    return next((name.removeprefix("torch.") for name in names), None)

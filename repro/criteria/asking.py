"""The criterion of `--ask`: the user looks at a run, and says whether it has the bug."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from repro.criteria.criterion import Conclusion, Criterion, Position
from repro.criteria.likeness import same_failure
from repro.criteria.masking import mask_output
from repro.errors import UsageError
from repro.model.findings import Findings
from repro.model.observation import Observation
from repro.model.question import Ask, ShownRun
from repro.model.results import Verdict

_VERDICTS: dict[str, Verdict] = {"good": "good", "bad": "bad", "skip": "untestable"}


@dataclass(frozen=True)
class UsersVerdicts(Criterion):
    """Judges runs by the user's answers.

    It stores the answers and not the function that asks, so it can be sent to another machine.
    """

    answers: tuple[tuple[Observation, Verdict], ...] = ()

    kind = "ask"

    def describe(self) -> str:
        return "behaves like one that was judged bad when asked"

    def shows(self, run: Observation) -> bool:
        return self._answer_for(run) == "bad"

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        return self._answer_for(run) or "untestable"

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if self._answer_for(run) is None:
            return run.headline
        said = "skipped" if verdict == "untestable" else f"judged {verdict}"
        return said if run.passed else f"{said}: {run.headline}"

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if self.answers and not findings.testable:
            return replace(conclusion, body=f"every run was skipped, in {conclusion.tried}")
        return conclusion

    def after_asking(self, ask: Ask, label: str, runs: Iterable[Observation]) -> "UsersVerdicts":
        """Asks the user about one build's runs until one is bad, and returns a copy with those answers.

        A run that prints and ends like one that was already judged is not asked about.
        """
        known = self
        for run in runs:
            if known._answer_for(run) is None and run.outcome not in ("broken", "skipped"):
                error = "" if run.passed else run.traceback or run.headline
                answer = ask(ShownRun(label, run.stdout, run.stderr, error))
                if not isinstance(answer, str) or answer not in _VERDICTS:
                    raise UsageError(f'ask must return "good", "bad" or "skip", not {answer!r}.')
                known = UsersVerdicts((*known.answers, (run, _VERDICTS[answer])))
            if known.shows(run):
                break
        return known

    def _answer_for(self, run: Observation) -> Verdict | None:
        return next((verdict for judged, verdict in self.answers if _behave_alike(judged, run)), None)


def _behave_alike(one: Observation, other: Observation) -> bool:
    ends_alike = (one.passed and other.passed) or same_failure(one, other)
    return ends_alike and mask_output(one) == mask_output(other)

"""The criterion of `run --compare`, where nobody has said which build is right."""

from dataclasses import dataclass

from repro.criteria.criterion import Position
from repro.criteria.diffs import short_diff
from repro.criteria.lines import Lines
from repro.criteria.numbers import Gap
from repro.criteria.obstacles import is_real_failure
from repro.criteria.output import ByOutput
from repro.criteria.steadiness import study_outputs
from repro.model.findings import Findings, Judgement
from repro.model.observation import History, Observation
from repro.model.question import Question
from repro.model.results import Verdict


@dataclass(frozen=True)
class OutputOfOldest(ByOutput):
    """Each build is compared with the oldest that ran to the end."""

    place: int
    label: str
    lines: Lines
    missing: str
    """The file patterns of `--compare`, if no run wrote a file that matches. Otherwise empty."""

    @classmethod
    def among(cls, question: Question, history: History) -> "OutputOfOldest":
        outputs = study_outputs(history, question.closeness)
        printed = outputs.by_place(history)
        oldest = min(printed, default=0)
        is_written = any(run.files for runs in history.values() for run in runs)
        missing = "" if is_written else " or ".join(question.compared_files)
        return cls(outputs, oldest, question.labels[oldest], printed.get(oldest, ()), missing)

    def describe(self) -> str:
        return f"fails; one that prints or writes something else than {self.label} is different"

    def shows(self, run: Observation) -> bool:
        return is_real_failure(run)

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        if not run.passed:
            return super().verdict_on(run, position)
        if self.missing:
            return "untestable"
        if self._gap_of(run) == Gap.REAL:
            return "different"
        return "untestable" if self.outputs.unstable_places else "good"

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return self.same(one, other)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        if not run.passed:
            return run.headline
        if self.missing:
            return f"wrote no file that matches {self.missing}"
        if verdict == "untestable":
            return f"varies from run to run, even when seeded; the rest is as on {self.label}"
        if verdict == "different":
            diff = short_diff(self.lines, self.outputs.of(run), self.outputs.closeness)
            # The files come last, and they are what the user asked about.
            changed = [line.removeprefix("! ") for line in diff if line[0] in "+-!"]
            return f"against {self.label}, {changed[-1]}"
        seeded = "" if self.seed is None else ", when seeded"
        rounding = " up to rounding" if self._gap_of(run) == Gap.ROUNDING else ""
        return f"the same as on {self.label}{rounding}{seeded}"

    def standalone_detail(self, judgement: Judgement, findings: Findings) -> str:
        is_oldest = judgement.verdict == "good" and judgement is findings.judgements[self.place]
        return "the oldest, with which any others are compared" if is_oldest else judgement.detail

    def _gap_of(self, run: Observation) -> Gap:
        return self.outputs.gap(self.lines, self.outputs.of(run))

"""Criteria for a bug that is in what a script prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff

from repro.criteria.criterion import Conclusion, Criterion, Judgements, Standing
from repro.criteria.obstacles import is_real_failure
from repro.criteria.steadiness import VARIES, Outputs
from repro.model.findings import Findings, Judgement, Lead, Probe
from repro.model.observation import Observation
from repro.model.question import Question

DIFF_LINES = 12
FRESH_RUNS = 3

_UNSTABLE = Conclusion(
    "inconclusive", "the output is unstable, and no change was found in the part that repeats", "No answer"
)


@dataclass(frozen=True)
class ByOutput(Criterion):
    """What the criteria that compare outputs share: seeding, fresh processes and diffs."""

    outputs: Outputs

    kind = "output"
    by_chance = False

    @property
    def seed(self) -> int | None:
        return self.outputs.seed

    def judge(self, runs: Sequence[Observation], standing: Standing) -> Judgement | None:
        runs = [run for run in runs if run.seed == self.seed or not run.passed]
        judgement = super().judge(runs, standing) if runs else None
        if judgement is None or not judgement.example.passed:
            return judgement
        # Forks share their hash seed, so only fresh processes show that the order of a set varies.
        wanted = Probe(standing.place, 4, seconds=1) if judgement.fresh_runs < FRESH_RUNS else None
        return replace(judgement, output=self.outputs.of(judgement.example), wanted=wanted)

    def same(self, one: Judgement, other: Judgement) -> bool:
        return super().same(one, other) and one.output == other.output

    def difference(self, before: Judgement, after: Judgement) -> tuple[str, ...] | None:
        return (
            None
            if before.output is None or after.output is None
            else _short_diff(before.output, after.output)
        )

    def stops_for(self, run: Observation) -> bool:
        return is_real_failure(run)

    def requests(self, judgements: Judgements) -> tuple[Probe, ...]:
        """Output that differs only between processes would otherwise send the search after false edges."""
        printing = [one for one in judgements.values() if one.output is not None]
        differ = any(one.output != printing[0].output for one in printing)
        return (printing[-1].wanted,) if differ and printing[-1].wanted else ()

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if self.seed is not None:
            yield (
                f"The output varied, so torch, NumPy and Python were seeded with {self.seed}. "
                "That can hide a bug that shows only sometimes: name such a one with --match TEXT."
            )
        if self.outputs.unstable_places:
            where = ", ".join(question.labels[place] for place in self.outputs.unstable_places)
            yield (
                f"The output is unstable even when seeded, on {where}; what varies was left out. "
                "If the bug is there, name it with --match TEXT or an assertion."
            )
        if any(judgement.example.truncated for judgement in findings.judgements.values()):
            yield "Only the start and end of the output were compared. Raise --max-output for all of it."
        if any(is_real_failure(findings.judgements[place].example) for place in findings.having("different")):
            yield f"Some {question.noun}s raise an error. If that is the bug, pass one of them as --bad."


@dataclass(frozen=True)
class OutputChange(ByOutput):
    """Nothing fails and nobody has said which output is wrong, so each change is reported."""

    asserts: bool = False

    def describe(self) -> str:
        return "fails; short of that, any change in what it prints is reported"

    def shows(self, run: Observation) -> bool:
        return False

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return one.verdict == other.verdict and one.output == other.output

    def lead(self, judgements: Judgements) -> Lead:
        printed = {one.output for one in judgements.values() if one.verdict == "good"}
        return Lead.IN_SIGHT if len(printed) > 1 and not self.asserts else Lead.NONE

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if conclusion.status == "changed":
            return replace(conclusion, lead="")
        if self.outputs.unstable_places and not self.asserts:
            return _UNSTABLE
        if conclusion.status == "never" and any(one.output for one in findings.judgements.values()):
            same = ", and the output is the same" + " when seeded" * (self.seed is not None)
            return replace(conclusion, story=conclusion.story + same)
        return conclusion

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        yield from super().notes(question, findings)
        if findings.edges:
            yield "To say which output is the bug, pass --bad VERSION or --match TEXT."


@dataclass(frozen=True)
class SameOutput(ByOutput):
    """The output of the point that the user called bad."""

    label: str
    lines: tuple[str, ...] | None
    """None until that point has been run with the seed that outputs are compared under."""
    every_change: bool = False
    """Otherwise all other outputs are just good."""

    def describe(self) -> str:
        return f"prints what {self.label} prints"

    def shows(self, run: Observation) -> bool:
        return run.passed and self.outputs.of(run) == self.lines

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return one.verdict == other.verdict and (one.output == other.output or not self.every_change)

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        return _UNSTABLE if conclusion.status != "changed" and self.seed is not None else conclusion

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if question.traits.asserts or not findings.having("good"):
            yield (
                f"--bad {self.label} may be wrong: the script passes there, "
                "so what it prints was taken as the bug."
            )
        yield from super().notes(question, findings)

    def essence(self, bad: Observation, good: Observation | None) -> Criterion:
        right = set(self.outputs.of(good)) if good and good.passed else set()
        wrong = (line for line in self.outputs.of(bad) if line not in right and VARIES not in line)
        line = next(wrong, None)
        return self if line is None else PrintsLine(Outputs(self.seed), line)


@dataclass(frozen=True)
class PrintsLine(ByOutput):
    line: str

    def describe(self) -> str:
        return f"prints {self.line}"

    def shows(self, run: Observation) -> bool:
        return run.passed and self.line in self.outputs.of(run)


def _short_diff(before: Sequence[str], after: Sequence[str]) -> tuple[str, ...]:
    lines = list(unified_diff(before, after, n=1, lineterm=""))[3:]
    lines = ["…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
    if len(lines) <= DIFF_LINES:
        return tuple(lines)
    # Both sides must be seen, however long the first is.
    kept = [[line for line in lines if line.startswith(sign)][: DIFF_LINES // 2] for sign in "-+"]
    return (*kept[0], *kept[1], f"… and {len(lines) - len(kept[0]) - len(kept[1])} more lines")

"""Criteria for a bug that is in what a script prints."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from repro.criteria.criterion import Conclusion, Criterion, Judgements, Position
from repro.criteria.diffs import short_diff
from repro.criteria.lines import Contrast, Lines, by_key, contrast
from repro.criteria.masking import mask_output
from repro.criteria.numbers import Gap
from repro.criteria.obstacles import is_real_failure
from repro.criteria.steadiness import VARIES, Outputs
from repro.model.findings import BugEvidence, Findings, Judgement, Probe
from repro.model.observation import GAP, Observation
from repro.model.question import Question
from repro.model.results import Verdict

FRESH_RUNS = 3
LONGEST_SUGGESTION = 80

_UNSTABLE = Conclusion(
    "inconclusive", "the output is unstable, and no change was found in the part that repeats", "No answer"
)
_INTERMITTENT = Conclusion(
    "inconclusive",
    "the output is unstable: unseeded runs print a few different things, and seeded runs cannot tell "
    "where that happens",
    "No answer",
)
_CUT = Conclusion(
    "inconclusive", "the middle of the output was left out, and no change was found in the rest", "No answer"
)


@dataclass(frozen=True)
class ByOutput(Criterion):
    """The base of the criteria that compare outputs. It handles seeding, fresh processes and diffs."""

    outputs: Outputs
    least: Gap = field(default=Gap.REAL, kw_only=True)
    """The smallest difference that counts as a change. Rounding counts only until a real change is seen."""

    kind = "output"
    may_be_flaky = False

    @property
    def seed(self) -> int | None:
        return self.outputs.seed

    def judge(self, runs: Sequence[Observation], position: Position) -> Judgement | None:
        runs = [run for run in runs if run.seed == self.seed or not run.passed]
        judgement = super().judge(runs, position) if runs else None
        if judgement is None or not judgement.example.passed:
            return judgement
        # Forks share their hash seed, so only fresh processes show that the order of a set varies.
        wanted = Probe(position.place, 4, seconds=1) if judgement.fresh_runs < FRESH_RUNS else None
        return replace(judgement, output=self.outputs.of(judgement.example), wanted=wanted)

    def same(self, one: Judgement, other: Judgement) -> bool:
        return super().same(one, other) and self._gap(one, other) < self.least

    def only_rounding(self, before: Judgement, after: Judgement) -> bool:
        return self._gap(before, after) == Gap.ROUNDING

    def difference(self, before: Judgement, after: Judgement) -> tuple[str, ...] | None:
        return (
            None
            if before.output is None or after.output is None
            else short_diff(before.output, after.output, self.outputs.closeness)
        )

    def counts_as_failure(self, run: Observation) -> bool:
        return is_real_failure(run)

    def requests(self, judgements: Judgements) -> tuple[Probe, ...]:
        """Once two builds' outputs differ, asks for more runs of the newest one, in fresh processes.

        Output that merely varies between processes would otherwise be bisected as if it were a change.
        """
        printing = [one for one in judgements.values() if one.output is not None]
        differ = any(self._gap(*pair) >= self.least for pair in pairwise(printing))
        return (printing[-1].wanted,) if differ and printing[-1].wanted else ()

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if self.seed is not None:
            yield (
                f"The output varied, so torch, NumPy and Python were seeded with {self.seed}. "
                "That can hide a bug that shows only sometimes: name such a one with --match TEXT."
            )
        if self.outputs.varying_lines:
            toss = self.outputs.varying_lines[0]
            note = f"Unseeded, {question.labels[toss.place]} prints some lines only sometimes."
            if len(toss.rarest) <= LONGEST_SUGGESTION:
                pattern = re.escape(toss.rarest).replace("\\ ", " ")
                note += f" If `{toss.rarest}` is the bug, pass --match={shlex.quote(pattern)}."
            yield note
        if self.outputs.unstable_places:
            where = ", ".join(question.labels[place] for place in self.outputs.unstable_places)
            yield (
                f"The output is unstable even when seeded, on {where}; what varies was left out. "
                "If the bug is there, name it with --match TEXT or an assertion."
            )
        if self.outputs.jitters:
            yield "The last digits vary from run to run, so rounding was not compared."
        elif any(self.only_rounding(*pair) and self.alike(*pair) for pair in _neighbours(findings)):
            yield f"Some {question.noun}s also differ by rounding, which was not followed."
        if _gaps_in(findings):
            yield (
                "The middle of the output was left out, and a checksum of it cannot tell rounding "
                "from a real change. Raise --max-output for all of it."
            )
        if any(is_real_failure(findings.judgements[place].example) for place in findings.having("different")):
            yield f"Some {question.noun}s raise an error. If that is the bug, pass one of them as --bad."

    def _gap(self, one: Judgement, other: Judgement) -> Gap:
        if one.output is None or other.output is None:
            return Gap.NONE if one.output is other.output else Gap.REAL
        return self.outputs.gap(one.output, other.output)

    def _found_real_change(self, findings: Findings) -> bool:
        sides = findings.judgements
        return any(not self.only_rounding(sides[left], sides[right]) for left, right in findings.edges)


@dataclass(frozen=True)
class OutputChange(ByOutput):
    """Reports each change of output, for when nothing fails and nobody has said which output is wrong."""

    asserts: bool = False

    def describe(self) -> str:
        return (
            "fails; short of that, any change in what it prints"
            + (" or writes" if self.outputs.closeness.files else "")
            + " is reported"
        )

    def shows(self, run: Observation) -> bool:
        return False

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return one.verdict == other.verdict and self._gap(one, other) < self.least

    def evidence_of_bug(self, judgements: Judgements) -> BugEvidence:
        printed = (one.output for one in judgements.values() if one.output is not None)
        return (
            BugEvidence.PARTIAL
            if self.outputs.widest_gap(printed) == Gap.REAL and not self.asserts
            else BugEvidence.NONE
        )

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if self._found_real_change(findings):
            return replace(conclusion, opening="")
        if findings.testable and not self.asserts:
            if self.outputs.varying_lines:
                return _INTERMITTENT
            if self.outputs.unstable_places and not findings.edges:
                return _UNSTABLE
            if _was_cut(findings):
                return _CUT
        seeded = " when seeded" if self.seed is not None else ""
        if findings.edges:
            part = ", in the part that repeats" if self.outputs.unstable_places else ""
            return replace(conclusion, opening="", body=conclusion.body + part + seeded)
        partial = self.outputs.unstable_places or self.outputs.varying_lines or _was_cut(findings)
        if (
            conclusion.status == "never"
            and not partial
            and any(one.output for one in findings.judgements.values())
        ):
            but = " but for its format" if self._change_of_format(findings) else ""
            but += " within the tolerance" if self.outputs.closeness.is_given else ""
            but += " up to rounding" if self.outputs.jitters else ""
            return replace(conclusion, body=f"{conclusion.body}, and the output is the same{but}{seeded}")
        return conclusion

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        yield from super().notes(question, findings)
        if findings.edges:
            yield "To say which output is the bug, pass --bad VERSION or --match TEXT."
        elif not self.outputs.unstable_places and (lines := self._change_of_format(findings)):
            yield f"Taken as a change of format only: {' to '.join(lines)}. If it matters, pass --match TEXT."

    def _change_of_format(self, findings: Findings) -> list[str]:
        """Returns the first old and new line that count as equal only because their formatting is ignored."""
        for pair in _neighbours(findings):
            before, after = (mask_output(one.example, formats=False) for one in pair)
            if self.outputs.gap(before, after) == Gap.REAL:
                diff = short_diff(before, after, self.outputs.closeness)
                return [
                    f"`{line[2:]}`" for sign in "-+" for line in [one for one in diff if one[0] == sign][:1]
                ]
        return []


@dataclass(frozen=True)
class SameOutput(ByOutput):
    """A run is bad if it prints the same as the build that the user called bad."""

    label: str
    lines: Lines | None
    """The bad build's output. None until it has run with the random seed that is used for comparing."""
    every_change: bool = False
    """Whether changes between good outputs are reported too."""
    bad_vs_good: Contrast | None = None
    """How the bad output differs from that of the nearest good build, once there is one."""
    beyond: range = range(0)
    """The indices of the builds after the bad one if the nearest good one is older, or else of those before.

    On these builds only that good build's output counts as good, since another wrong value is no fix.
    """
    is_good_named: bool = False
    """The user named a good build too, so even a difference of rounding is known to be the bug."""

    @classmethod
    def among(cls, question: Question, outputs: Outputs, printed: Mapping[int, Lines]) -> "SameOutput":
        bad, good = question.bad, question.good if question.good in printed else None
        assert bad is not None
        plain = cls(outputs, question.labels[bad], printed.get(bad), question.exhaustive)
        older = [place for place in printed if place < bad][::-1]
        newer = [place for place in printed if place > bad]
        if plain.lines is None:
            return plain
        gaps = {place: outputs.gap(plain.lines, lines) for place, lines in printed.items()}
        if good is not None:
            least, nearest_first = gaps[good], older if good < bad else newer
        else:
            least, nearest_first = max(gaps.values()), older + newer
        for place in (place for place in nearest_first if gaps[place] >= least > Gap.NONE):
            bad_vs_good = contrast(plain.lines, printed[place], outputs.closeness)
            if good is None or not bad_vs_good.is_bad(printed[good]):
                beyond = range(bad + 1, len(question.labels)) if place < bad else range(bad)
                return replace(
                    plain, least=least, bad_vs_good=bad_vs_good, beyond=beyond, is_good_named=good is not None
                )
        return plain

    def describe(self) -> str:
        return f"prints what {self.label} prints"

    def shows(self, run: Observation) -> bool:
        if not run.passed or self.lines is None:
            return False
        lines = self.outputs.of(run)
        return (
            self.bad_vs_good.is_bad(lines)
            if self.bad_vs_good
            else self.outputs.gap(self.lines, lines) < Gap.REAL
        )

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        verdict = super().verdict_on(run, position)
        if verdict == "good" and self.bad_vs_good and position.place in self.beyond:
            # Another wrong value is no fix.
            return "good" if self.bad_vs_good.is_good(self.outputs.of(run)) else "different"
        return verdict

    def detail(self, run: Observation, verdict: Verdict) -> str:
        third = run.passed and verdict == "different"
        return "prints neither the bad output nor the good one" if third else super().detail(run, verdict)

    def alike(self, one: Judgement, other: Judgement) -> bool:
        return one.verdict == other.verdict and not (
            self.every_change and self._gap(one, other) >= self.least
        )

    def evidence_of_bug(self, judgements: Judgements) -> BugEvidence:
        return (
            BugEvidence.NONE
            if self.least == Gap.ROUNDING and not self.is_good_named
            else super().evidence_of_bug(judgements)
        )

    def amend(self, conclusion: Conclusion, findings: Findings) -> Conclusion:
        if conclusion.status != "changed":
            return _UNSTABLE if self.seed is not None else _CUT if _was_cut(findings) else conclusion
        # A line that varies by chance cannot be trusted: with one seed, a release that merely draws other
        # random numbers would look like a fix.
        varying_keys = {toss.key for toss in self.outputs.varying_lines}
        if self.bad_vs_good and any(key in varying_keys for key, _ in self.bad_vs_good.places):
            return _INTERMITTENT
        if self.beyond.start == 0 and self._good_ones_differ(findings):
            # With nothing good before it, a later change may as well be the fix.
            return replace(conclusion, body=f"{conclusion.body}, unless a later change of output is the fix")
        return conclusion

    def notes(self, question: Question, findings: Findings) -> Iterator[str]:
        if question.checks_itself or not findings.having("good"):
            yield (
                f"--bad {self.label} may be wrong: the script passes there, "
                "so what it prints was taken as the bug."
            )
        if not self.every_change and self._good_ones_differ(findings):
            yield (
                f"The good {question.noun}s differ among themselves. If the diff does not show the bug, "
                "name it with --match TEXT, or pass --all for every change."
            )
        yield from super().notes(question, findings)

    def for_shrinking(self, bad: Observation, good: Observation | None) -> Criterion:
        lines, right = self.outputs.of(bad), self.outputs.of(good) if good and good.passed else ()
        keyed, good_lines = by_key(lines), set(right)
        differing = (keyed[key].text for key, _ in contrast(lines, right).places if key in keyed)
        wrong = (line for line in differing if line not in good_lines and VARIES not in line)
        line = next(wrong, None)
        return self if line is None else PrintsLine(Outputs(self.seed), line)

    def _good_ones_differ(self, findings: Findings) -> bool:
        good = (findings.judgements[place].output or () for place in findings.having("good"))
        return self.outputs.widest_gap(good) == Gap.REAL


@dataclass(frozen=True)
class PrintsLine(ByOutput):
    line: str

    def describe(self) -> str:
        return f"prints {self.line}"

    def shows(self, run: Observation) -> bool:
        return run.passed and self.line in self.outputs.of(run)


def _neighbours(findings: Findings) -> Iterator[tuple[Judgement, Judgement]]:
    return pairwise(one for one in findings.judgements.values() if one.output is not None)


def _gaps_in(findings: Findings) -> list[str]:
    cut = (one.example for one in findings.judgements.values() if one.example.truncated)
    return [gap for run in cut for gap in GAP.findall(run.stdout + run.logged)]


def _was_cut(findings: Findings) -> bool:
    """Whether the middle of a long output was dropped without a checksum, which would hide a change there.

    That happens only in runs that were saved by older versions of repro.
    """
    return any("checksum" not in gap for gap in _gaps_in(findings))

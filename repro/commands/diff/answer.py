"""Turns what `diff` found into its result, with notes on the limits of the comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from math import inf, isfinite

from repro.commands.documents import build_fields
from repro.criteria.behaviour import behaviour_of
from repro.criteria.diffs import short_diff
from repro.criteria.lines import output_gap
from repro.model.closeness import Closeness, Gap
from repro.model.explanations import (
    AGREEMENTS,
    DiffResult,
    Finding,
    Parting,
    SharedFault,
    Unchecked,
)
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import BuildFields, Machine
from repro.render.text import counted
from repro.targets.model import Script as Target
from repro.tracing.comparing import Comparison
from repro.tracing.judging import Difference
from repro.tracing.partings import partings
from repro.tracing.scripts import StandAloneScript
from repro.tracing.side import Recording

MOST_FIRST_DIFFERENCES = 20
WITHIN_NOISE = 3
"""A difference of up to this many times the older build's error against float64 counts as noise.

Two equally accurate results can differ by twice their error, and the rest allows for that error varying.
"""
_PRINTS_NOTHING = " The target prints nothing to compare, so its own runs may differ unseen."
_RUNS = {Gap.NONE: "agree", Gap.ROUNDING: "differ by rounding", Gap.REAL: "differ"}


@dataclass(frozen=True)
class DiffEvidence:
    """All that `repro diff` collected on the two builds, from which its result is made."""

    runs: Sequence[Observation]
    """The target's ordinary run on each build, made without recording its operator calls."""
    recordings: Sequence[Recording]
    comparison: Comparison
    scripts: Sequence[StandAloneScript | None]
    """Stand-alone scripts for the first few of the comparison's differences, in the same order."""
    closeness: Closeness
    wrong_on_both: tuple[SharedFault, ...] = ()
    stopped: str = ""
    """Why the work stopped early, if it did. If the replays had not ended, `recordings` is empty."""


def answer(target: Target, points: Sequence[Point], evidence: DiffEvidence, machine: Machine) -> DiffResult:
    comparison, labels = evidence.comparison, [point.label for point in points]
    findings = [_finding(*both, points) for both in zip_longest(comparison.differences, evidence.scripts)]
    first_differences = (
        tuple(islice(partings(evidence.recordings, labels), MOST_FIRST_DIFFERENCES))
        if evidence.recordings
        else ()
    )
    reasons = [(one.operator, one.why) for recording in evidence.recordings for one in recording.skipped]
    reasons += [
        (one.program.call.operator, ("backward, " if one.program.pass_ == "backward" else "") + one.why)
        for one in comparison.doubts
    ]
    before, after = map(behaviour_of, evidence.runs)
    gap = output_gap(before, after, evidence.closeness)
    is_silent = not (before or after)
    sentences = [
        _wrong_on_both(evidence.wrong_on_both),
        _summary(findings, comparison, labels, first_differences, gap),
    ]
    if any(one.kind != "rounding" for one in findings):
        sentences.reverse()
    if not evidence.recordings:
        sentences = [f"The target's own runs {_RUNS[gap]}, and no operator was compared."]
    sentences += [f"That is incomplete, as {evidence.stopped}."] if evidence.stopped else []
    return DiffResult(
        target=target.name,
        complete=not evidence.stopped,
        summary=" ".join(filter(None, sentences)) + _PRINTS_NOTHING * is_silent,
        builds=tuple(
            BuildFields(**build_fields(point, [run]))
            for point, run in zip(points, evidence.runs, strict=True)
        ),
        runs=AGREEMENTS[gap],
        prints_nothing=is_silent or None,
        diff=short_diff(before, after, evidence.closeness) if gap else (),
        findings=tuple(findings),
        wrong_on_both=evidence.wrong_on_both,
        partings=first_differences,
        unchecked=tuple(Unchecked(operator=operator, why=why) for operator, why in dict.fromkeys(reasons)),
        calls_made=sum(recording.total for recording in evidence.recordings),
        calls_checked=comparison.checked,
        notes=tuple(dict.fromkeys(_notes(target, evidence, labels, gap))) if evidence.recordings else (),
        machine=machine,
    )


def _finding(found: Difference, script: StandAloneScript | None, points: Sequence[Point]) -> Finding:
    call, is_finite = found.program.call, found.largest is not None and isfinite(found.largest)
    return Finding(
        operator=call.operator,
        kind=found.kind,
        pass_=found.program.pass_,
        file=call.file or None,
        line=call.line or None,
        module=call.module or None,
        wrong=None if found.wrong is None else points[found.wrong].build.version,
        largest_error=found.largest if is_finite else None,
        relative_error=found.stated if is_finite else None,
        noise=found.noise if found.noise and isfinite(found.noise) else None,
        detail=("with a made-up upstream gradient, " if found.program.pass_ == "backward" else "")
        + found.detail,
        script=script.source if script else None,
        prints=dict(zip((point.label for point in points), script.prints, strict=True)) if script else None,
    )


def _summary(
    findings: Sequence[Finding],
    comparison: Comparison,
    labels: Sequence[str],
    first_differences: Sequence[Parting],
    gap: Gap,
) -> str:
    both = " and ".join(labels)
    if findings and findings[0].kind != "rounding":
        first, wrong = findings[0], comparison.differences[0].wrong
        subject = ("The gradient of " if first.pass_ == "backward" else "") + first.operator
        failing = comparison.differences[0].failing if wrong is None else wrong
        what = {
            "error": f"fails on {labels[failing or 0]}",
            "value": f"differs between {both}" if wrong is None else f"is wrong on {labels[wrong]}",
            "random": f"has another random stream on {labels[1]} than on {labels[0]}",
        }[first.kind]
        return f"{subject} {what}" + (f", at {first.file}:{first.line}." if first.file else ".")
    checked = f"the {counted(comparison.checked, 'call')} checked"
    found = f"{both} differ only by rounding in {checked}." if findings else f"No difference in {checked}."
    if findings and all((one.times_noise or inf) <= WITHIN_NOISE for one in findings):
        found += f" That is within the noise that {labels[0]} already has against float64."
    if gap < Gap.REAL:
        return found
    if first_differences and first_differences[0].file:
        place = f"{first_differences[0].file}:{first_differences[0].line}"
        return f"{found} Yet the runs differ, and torch's own code first makes other calls at {place}."
    return f"{found} Yet the runs differ."


def _wrong_on_both(shared: Sequence[SharedFault]) -> str:
    if not shared:
        return ""
    subject = ("the gradient of " if shared[0].pass_ == "backward" else "") + shared[0].operator
    return f"On both builds, {subject} is wrong."


def _notes(target: Target, evidence: DiffEvidence, labels: Sequence[str], gap: Gap) -> Iterator[str]:
    recorded = [recording.run for recording in evidence.recordings]
    for label, bare, run in zip(labels, evidence.runs, recorded, strict=True):
        if not run.passed and (bare.outcome, bare.name) != (run.outcome, run.name):
            yield f"On {label} the recorded run ended early, so later calls were not seen: {run.headline}"
    if not any(run.passed for run in evidence.runs) and gap < Gap.REAL:
        unseen = ", so later calls were not seen" if not any(run.passed for run in recorded) else ""
        yield f"The target fails on both builds{unseen}: {evidence.runs[1].headline}"
    if not any(map(behaviour_of, evidence.runs)):
        yield "Print the target's result, or name the files that hold it in `repro run --compare`."
    before, after = map(behaviour_of, recorded)
    if gap == Gap.REAL and output_gap(before, after, evidence.closeness) < Gap.REAL:
        yield "The two runs agree while they are recorded, so the cause may not be among the recorded calls."
    explained = any(one.kind != "rounding" for one in evidence.comparison.differences)
    if gap == Gap.REAL and not explained and all(run.passed for run in evidence.runs):
        yield (
            "Rounding that adds up, another package, or chance can also make runs differ. "
            "`repro vary` tells whether one build's runs agree with each other."
        )
    calls = (call for recording in evidence.recordings for call in recording.calls)
    if gap == Gap.REAL and not explained and any(one.grad for call in calls for one in call.tensors):
        yield "Gradients were checked with made-up upstream gradients, and the real ones may show more."
    if target.untrusted and any(evidence.scripts):
        yield "The scripts come from a run of a stranger's code. Read them before you run them."

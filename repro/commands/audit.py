"""`repro audit`: finds the operators that are less accurate than their inputs allow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from repro.auditing.compiled import compiled_calls
from repro.auditing.operators import MOST_EXPLAINED, findings
from repro.auditing.steps import Checked, StepLog, Steps
from repro.commands import saving
from repro.commands.cases import choose_script
from repro.commands.documents import build_fields, without_secrets
from repro.commands.explaining import AuditOptions, one_target
from repro.commands.setup import Consent, Setup
from repro.criteria.steadiness import SEED
from repro.errors import NoAnswerError
from repro.model.audit import AuditResult, CompiledCall, Inaccuracy
from repro.model.explanations import Unchecked
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import BuildFields, Machine
from repro.progress import Progress
from repro.render.audit import how_wrong, place_of
from repro.render.text import counted
from repro.running.executor import LocalExecutor
from repro.running.scratch import scratch_folder
from repro.targets.catalogue.entries import load_catalogue
from repro.targets.model import Script
from repro.tracing.logs import Skipped, Total
from repro.tracing.side import Side

AUDIT_CAUSED_FAILURE = (
    "The target passes by itself, so that failure comes from the audit, which wraps torch's functions and "
    "switches off its compilers."
)


def audit(
    words: Sequence[str], options: AuditOptions, progress: Progress, consent: Consent | None = None
) -> AuditResult:
    """Audits a target's operators on one build. `words` are one target, or `--` and a command."""
    target, entries = one_target("audit", words, options), load_catalogue(options.catalogue).values()
    files = (name for place in range(MOST_EXPLAINED) for name in _file_names(place))
    saving.prepare(options.out, [saving.RESULT_FILE, *files])
    with Setup(options, [target], progress, consent) as setup, setup.runner() as runner:
        assert isinstance(runner.executor, LocalExecutor)
        point = Point(setup.one_build("audit", options.torch))
        job = replace(runner.job_for(choose_script(target, [point], runner)), seed=SEED)
        with scratch_folder() as folder, runner.executor.session(point.build) as session:
            (folder / "audit").mkdir()
            steps = Steps(Side(point.label, session, job, folder / "audit"), runner.budget)
            with progress.task("Checking each operator"):
                checked = steps.run_with_target("checking")
            audit_broke_it = not checked.run.passed and steps.run_unaudited().passed
            found = findings(checked, steps, entries, progress), compiled_calls(checked, steps, progress)
        if runner.budget.stopped and not checked.first(Checked):
            runner.budget.give_up()
        result = _answer(target, point, checked, *found, runner.executor.machine(), runner.budget.stopped)
        result = replace(result, notes=(*result.notes, *([AUDIT_CAUSED_FAILURE] if audit_broke_it else [])))
    result = without_secrets(result, words, options)
    if options.out:
        _save(result, options.out)
    return result


def _answer(
    target: Script,
    point: Point,
    checked: StepLog,
    found: tuple[Inaccuracy, ...],
    compiled: tuple[CompiledCall, ...],
    machine: Machine,
    stopped: str,
) -> AuditResult:
    run, passes = checked.run, [one.backward for one in checked.all(Checked)]
    reasons = dict.fromkeys((one.operator, one.why) for one in checked.all(Skipped))
    if not passes and not any(one.verdict != "unknown" for one in compiled):
        raise NoAnswerError(
            f"Nothing could be checked on torch {point.label}: {_why_nothing(run, [*reasons])}."
        )
    result = AuditResult(
        target=target.name,
        complete=not stopped,
        summary="",
        build=BuildFields(**build_fields(point, [run])),
        findings=found,
        compiled=compiled,
        unchecked=tuple(Unchecked(operator=operator, why=why) for operator, why in reasons),
        calls_made=max(passes.count(False), sum(one.calls for one in checked.all(Total))),
        calls_checked=passes.count(False),
        gradients_checked=passes.count(True),
        finished=not _failures(run),
        notes=tuple(_notes(target, run, found, stopped)),
        machine=machine,
    )
    return replace(
        result, summary=_summary(result) + (f" That is incomplete, as {stopped}." if stopped else "")
    )


def _why_nothing(run: Observation, reasons: Sequence[tuple[str, str]]) -> str:
    if failures := _failures(run):
        return failures[0].headline.rstrip(".")
    if reasons:
        return "; ".join(f"{operator}: {why}" for operator, why in reasons[:3])
    return "the target calls no operator on float32, float16 or bfloat16 tensors"


def _failures(run: Observation) -> list[Observation]:
    failed = [test for test in run.tests if test.outcome not in ("passed", "skipped")]
    return failed or ([run] if not run.passed else [])


def _summary(result: AuditResult) -> str:
    wrong = [one for one in result.compiled if one.verdict == "wrong"]
    if result.findings:
        first, others = result.findings[0], len({one.operator for one in result.findings}) - 1
        subject = ("The gradient of " if first.pass_ == "backward" else "") + first.operator
        where = f", at {place_of(first)}" if first.file else ""
        more = ([counted(others, "other operator")] if others else []) + (["compiled code"] if wrong else [])
        also = f" There is a fault in {' and in '.join(more)} too." if more else ""
        return f"{subject} is {how_wrong(first)} in {first.dtype}{where}.{also}"
    if wrong:
        return (
            "Compiled code gives a wrong result"
            + (f", at {place_of(wrong[0])}" if wrong[0].file else "")
            + "."
        )
    limits = ["the target stopped early"] if not result.finished else []
    limits += (
        ["compiled code could not be judged"]
        if any(one.verdict == "unknown" for one in result.compiled)
        else []
    )
    gradients = f" and {counted(result.gradients_checked, 'gradient')}" if result.gradients_checked else ""
    but = f", but {' and '.join(limits)}" if limits else ""
    return f"Nothing found in the {counted(result.calls_checked, 'call')}{gradients} checked{but}."


def _notes(target: Script, run: Observation, found: Sequence[Inaccuracy], stopped: str) -> Iterator[str]:
    if (failures := _failures(run)) and not (stopped and run.message == stopped):
        what = counted(len(failures), "test") if run.tests else "The target"
        yield f"{what} failed, so any later calls were not seen: {failures[0].headline}"
    if target.untrusted and any(one.script for one in found):
        yield "The scripts come from a run of a stranger's code. Read them before you run them."


def _file_names(place: int) -> tuple[str, str]:
    return f"finding_{place + 1}.py", f"finding_{place + 1}.png"


def _save(result: AuditResult, folder: Path) -> None:
    saving.save(result, folder)
    for place, finding in enumerate(result.findings):
        script, picture = _file_names(place)
        if finding.script:
            with saving.writing(folder, [script]):
                (folder / script).write_text(finding.script, "utf-8")
        if finding.curve:
            from repro.render.pictures.growth import draw_growth

            with saving.writing(folder, [picture]):
                draw_growth(finding, result, folder / picture)

"""Makes the rows of `repro run`'s table. A target's runs on all builds are judged together, as in bisect."""

from dataclasses import replace

from repro.commands.documents import build_fields, error_text
from repro.commands.options import RunOptions
from repro.commands.table import Table
from repro.criteria.assess import assess, claim_outcomes
from repro.criteria.criterion import Criterion
from repro.criteria.failure import AnyFailure, NoFailureYet, SameFailure
from repro.criteria.obstacles import is_real_failure, is_refusal
from repro.model.claims import Claims
from repro.model.findings import Judgement
from repro.model.observation import History, Observation, fixes_in
from repro.model.point import Point
from repro.model.results import RunRow
from repro.model.suite import SuiteRun, tests_in
from repro.running.sweep import Measurements, Sweep
from repro.targets.catalogue.expected import disagreements
from repro.targets.model import Reproducer, Target

UNCHECKED = "ran, but nothing was checked"


def rows_for(target: Target, table: Table, options: RunOptions, room: int | None) -> list[RunRow]:
    """Returns a target's rows of the result: one for each build, or for a suite, one for each test and build.

    `room` is how many characters of output and of error each row may keep.
    """
    if target.kind != "suite":
        return _rows(target, table, table.seen, options, room)
    # Each test is judged by itself, as a script is. A suite with no test has one row to say why.
    runs = {place: list(map(SuiteRun, sample)) for place, sample in table.seen.items()}
    rows = []
    for test in tests_in([run for sample in runs.values() for run in sample]) or [target.name]:
        own = {place: [run.as_run(run.outcome(test)) for run in sample] for place, sample in runs.items()}
        for row, sample in zip(
            _rows(replace(target, name=test), table, own, options, room), own.values(), strict=True
        ):
            skipped = all(run.outcome == "skipped" and run.test for run in sample)
            rows.append(replace(row, suite=target.name, seconds=sample[0].seconds, skipped=skipped or None))
    return rows


def _rows(target: Target, table: Table, seen: History, options: RunOptions, room: int | None) -> list[RunRow]:
    run_plan, question = table.run_plan, table.question
    measured = {place: run_plan.read(runs) for place, runs in seen.items() if isinstance(run_plan, Sweep)}
    history = {place: [one.summary] for place, one in measured.items()} or seen
    criterion, findings = assess(question, history, table.given)
    if isinstance(criterion, SameFailure) and question.bad is None and findings.having("different"):
        criterion, findings = assess(question, history, AnyFailure(criterion))

    is_unchecked = isinstance(criterion, NoFailureYet) and not question.checks_itself
    claims = None if table.given else claim_outcomes(question, findings)
    rows = []
    for place, judgement in findings.judgements.items():
        row = RunRow(
            **build_fields(table.points[place], seen[place]),
            target=target.name,
            verdict=judgement.verdict,
            detail=criterion.standalone_detail(judgement, findings),
            criterion=criterion.statement,
            claims=claims,
        )
        if is_unchecked and row.verdict == "good":
            row = _unchecked(row, question.claims)
        if isinstance(target, Reproducer):
            rows.append(_with_checks(row, target, measured[place], criterion, check=options.check))
        else:
            row = replace(row, fixed=options.fixed, fixes=fixes_in(seen[place]))
            rows.append(_with_output(row, judgement, room))
    return rows


def _unchecked(row: RunRow, claims: Claims | None) -> RunRow:
    """Returns the row of a build that passed, when nothing says what the bug would look like."""
    if claims and claims.has_opposites:
        why = "the report does not say which output is wrong: pass --claim N"
        return replace(row, verdict="untestable", detail=why)
    return replace(row, detail=UNCHECKED)


def is_called(point: Point, name: str | None) -> bool:
    return name in (point.id, point.label, point.build.version)


def _with_output(row: RunRow, judgement: Judgement, room: int | None) -> RunRow:
    example = judgement.example
    return replace(
        row,
        runs=len(judgement.runs),
        bad_runs=judgement.bad_runs,
        output=example.stdout.rstrip("\n")[:room],
        error=None if example.passed else error_text(example)[-(room or 0) :],
    )


def _with_checks(
    row: RunRow, target: Reproducer, measured: Measurements, criterion: Criterion, *, check: bool
) -> RunRow:
    def is_fault(run: Observation) -> bool:
        excused = row.verdict == "untestable" and is_refusal(run)
        return (is_real_failure(run) or criterion.shows(run)) and not excused

    checks = tuple(measured.checks(is_fault))
    return replace(
        row,
        title=target.title,
        size_name=target.size_name,
        default_size=target.default_size,
        checks=checks,
        unexpected=tuple(disagreements(target, row.version, checks)) if check else None,
    )

"""One target's runs at all its points, judged together, as a search would judge them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from repro.commands.criterion import given_criterion
from repro.commands.documents import build_fields, error_text
from repro.commands.options import RunOptions
from repro.criteria.any_failure import AnyFailure
from repro.criteria.assess import assess, claim_outcomes
from repro.criteria.criterion import Criterion
from repro.criteria.failure import NoFailureYet, SameFailure
from repro.criteria.obstacles import is_real_failure, is_refusal
from repro.model.findings import Judgement
from repro.model.observation import Observation, fixes_in
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import RunRow
from repro.model.suite import SuiteRun, tests_in
from repro.running.repeats import Repeats
from repro.running.sweep import Measurements, Sweep
from repro.targets.catalogue.expected import disagreements
from repro.targets.model import Reproducer, Target

UNCHECKED = "ran, but nothing was checked"


def rows_for(
    target: Target,
    trial: Repeats | Sweep,
    seen: Mapping[Point, Sequence[Observation]],
    options: RunOptions,
    room: int | None,
) -> list[RunRow]:
    """`room` is how many characters of output and of error each row may keep."""
    points, samples = list(seen), list(seen.values())
    measured = [trial.read(runs) for runs in samples] if isinstance(trial, Sweep) else []
    history = dict(enumerate([[one.summary] for one in measured] or samples))
    labels, versions = tuple(point.label for point in points), [point.build.version for point in points]
    bad = next((place for place, point in enumerate(points) if is_called(point, options.bad)), None)
    reported = versions.index(target.version_hint) if target.version_hint in versions else None
    # One unseeded run of each is enough to compare only an output that has nothing random in it.
    is_steady = all(len(runs) == 1 and not runs[0].random for runs in history.values())
    question = Question(
        labels,
        trial.job.traits,
        claims=target.claims,
        bad=bad,
        reported=reported,
        compares_output=bad is not None and is_steady,
    )
    criterion, findings = assess(question, history, given_criterion(target, options, bad))
    if isinstance(criterion, SameFailure) and bad is None and findings.having("different"):
        criterion, findings = assess(question, history, AnyFailure(criterion))

    is_unchecked = isinstance(criterion, NoFailureYet) and not trial.job.traits.asserts
    claims = claim_outcomes(question, findings) if options.match is None else None
    rows = []
    for place, judgement in findings.judgements.items():
        row = RunRow(
            **build_fields(points[place], samples[place]),
            target=target.name,
            verdict=judgement.verdict,
            detail=UNCHECKED
            if is_unchecked and judgement.verdict == "good"
            else criterion.detail_alone(judgement, findings),
            criterion=criterion.statement,
            claims=claims,
        )
        if isinstance(target, Reproducer):
            rows.append(_with_checks(row, target, measured[place], criterion, check=options.check))
        else:
            row = replace(row, fixed=options.fixed, fixes=fixes_in(samples[place]))
            rows.append(_with_output(row, judgement, room))
    return rows


def rows_for_tests(
    suite: Target,
    trial: Repeats | Sweep,
    seen: Mapping[Point, Sequence[Observation]],
    options: RunOptions,
    room: int,
) -> list[RunRow]:
    """Each test is judged by itself, as a script is. A suite with no test has one row to say why."""
    runs = {point: list(map(SuiteRun, sample)) for point, sample in seen.items()}
    rows = []
    for test in tests_in(run for sample in seen.values() for run in sample) or [suite.name]:
        own = {point: [run.as_run(run.outcome(test)) for run in sample] for point, sample in runs.items()}
        for row, sample in zip(
            rows_for(replace(suite, name=test), trial, own, options, room), own.values(), strict=True
        ):
            skipped = all(run.outcome == "skipped" and run.test for run in sample)
            rows.append(replace(row, suite=suite.name, seconds=sample[0].seconds, skipped=skipped or None))
    return rows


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

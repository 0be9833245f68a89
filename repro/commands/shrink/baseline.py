"""Runs the original script on the bad and the good build, to learn what bug the shrinking must keep."""

from dataclasses import dataclass

from repro.commands.loop import run_until_done
from repro.commands.table import Table
from repro.criteria.assess import assess, claim_outcomes
from repro.criteria.criterion import Criterion
from repro.criteria.failure import NoFailureYet
from repro.errors import NoAnswerError
from repro.model.findings import Judgement
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import ClaimOutcome
from repro.running.job import Job
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.targets.model import Script


@dataclass(frozen=True)
class GoodAndBad:
    bad: Point
    good: Point | None = None
    good_is_older: bool = False


@dataclass(frozen=True)
class Baseline:
    """How the original script behaves on the bad and the good build, and what counts as its bug."""

    criterion: Criterion
    bad: Judgement
    good: Judgement | None
    claims: tuple[ClaimOutcome, ...] | None
    runs: int


def find_baseline(
    script: Script,
    job: Job,
    sides: GoodAndBad,
    runner: Runner,
    given: Criterion | None,
    *,
    runs: int,
    is_named_bad: bool,
) -> Baseline:
    """Runs the original script on the bad build, and on the good one if there is one, to learn its bug.

    `is_named_bad` is true if the user chose the bad build. That build is then treated like `--bad` in a
    bisection.
    """
    points = (
        [sides.bad] if sides.good is None else [sides.bad, sides.good][:: -1 if sides.good_is_older else 1]
    )
    bad = int(sides.good_is_older)
    good = None if sides.good is None else 1 - bad
    labels = tuple(point.label for point in points)
    question = Question(
        labels,
        job.traits,
        good=good,
        bad=bad if is_named_bad else None,
        reported=bad if sides.bad.build.version == script.version_hint else None,
        compares_output=good is not None,
        claims=script.claims,
    )

    run_plan = Repeats(job, runs, enough=1, criterion=given or NoFailureYet())
    table = Table(points, runner, run_plan, question, given)
    run_until_done([table], runner, runner.width_for([job]))
    for error in table.failures.values():
        raise error
    criterion, findings = assess(question, table.seen, given)

    on_bad = findings.judgements[bad]
    if on_bad.verdict == "untestable":
        raise NoAnswerError(
            f"The script cannot get as far as a bug on {sides.bad.label}: {on_bad.detail}. "
            "If that error is the bug, give --good a release that passes. Otherwise choose another --torch."
        )
    claims = None if given else claim_outcomes(question, findings)
    on_good = None if good is None else findings.judgements[good]
    return Baseline(criterion, on_bad, on_good, claims, sum(map(len, table.history.values())))

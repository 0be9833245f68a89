"""What the whole script does on each side, judged as a search would judge it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from repro.criteria.assess import assess, claim_outcomes
from repro.criteria.criterion import Criterion
from repro.criteria.failure import NoFailureYet
from repro.errors import NoAnswerError
from repro.model.findings import Judgement
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import ClaimOutcome
from repro.running.job import Job
from repro.targets.model import Script

Run = Callable[[Point, Job, bool], Observation]
"""Runs the job at the point, as a fork if asked."""


@dataclass(frozen=True)
class Sides:
    bad: Point
    good: Point | None = None
    good_is_older: bool = False


@dataclass(frozen=True)
class Baseline:
    criterion: Criterion
    bad: Judgement
    good: Judgement | None
    claims: tuple[ClaimOutcome, ...] | None


def find_baseline(
    script: Script, job: Job, sides: Sides, run: Run, given: Criterion | None, *, runs: int, vouched: bool
) -> Baseline:
    """`vouched` says that the user named the bad side, which counts as `--bad` does in a search."""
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
        bad=bad if vouched else None,
        reported=bad if sides.bad.build.version == script.version_hint else None,
        compares_output=good is not None,
        claims=script.claims,
    )

    history: dict[int, list[Observation]] = {place: [] for place in range(len(points))}
    while len(history[bad]) < runs and not any(map((given or NoFailureYet()).stops_for, history[bad])):
        history[bad].append(run(sides.bad, job, bool(history[bad])))
    pending, seed = [] if good is None else [good], None
    while True:
        for place in pending:
            history[place].append(run(points[place], replace(job, seed=seed), False))
        criterion, findings = assess(question, history, given)
        pending = [*findings.waiting, *(place for place, one in findings.judgements.items() if one.wanted)]
        seed = criterion.seed
        if not pending:
            break

    on_bad = findings.judgements[bad]
    if on_bad.verdict == "untestable":
        raise NoAnswerError(
            f"The script cannot get as far as a bug on {sides.bad.label}: {on_bad.detail}. "
            "If that error is the bug, give --good a release that passes. Otherwise choose another --torch."
        )
    claims = None if given else claim_outcomes(question, findings)
    return Baseline(criterion, on_bad, None if good is None else findings.judgements[good], claims)

"""Chooses which script of a bug report to run, and which of its claims (reported symptoms) to look for.

It also saves them as a case: a script with a header that says what is wrong.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from repro.commands import saving
from repro.errors import NoAnswerError, UsageError
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.point import Point
from repro.model.question import Question
from repro.model.results import ClaimOutcome
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.targets.model import Script, Target

CASE_FILE = "case.py"

T = TypeVar("T", Script, Target)


def with_claim(target: T, number: int | None) -> T:
    """Applies `--claim N`, which takes one of a report's numbered symptoms as the bug.

    If the report has several scripts, those without that claim are dropped.
    """
    if number is None:
        return target
    if not isinstance(target, Script) or target.claims is None:
        raise UsageError(f"--claim is for a report or a case, and {target.name} is neither. Leave it out.")
    having = [
        replace(script, claims=replace(script.claims, picked=claim), alternatives=())
        for script in (target, *target.alternatives)
        if script.claims
        for claim in script.claims.offered
        if claim.number == number
    ]
    if not having:
        raise UsageError(f"{target.name} has no claim {number}. `repro read` lists its claims.")
    return replace(having[0], alternatives=tuple(having[1:]))


def choose_script(target: T, points: Sequence[Point], runner: Runner) -> T:
    """Picks one script from a bug report that has several, by running each on one or two builds.

    The script that best shows the reported bug wins. If none shows it, the first that can run does.
    """
    if not isinstance(target, Script) or not target.alternatives:
        return target
    scripts = [replace(target, alternatives=()), *target.alternatives]
    with runner.progress.task(f"Trying the {len(scripts)} scripts of {target.name}"):
        best = min(scripts, key=lambda script: _rank_script(script, points, runner))
    runner.progress.notice(f"Using script {scripts.index(best) + 1} of the {len(scripts)} in {target.name}.")
    return best


def _rank_script(script: Script, points: Sequence[Point], runner: Runner) -> tuple[int, bool]:
    """Returns a sort key for how well a script shows the reported bug. Lower is better.

    The script is run on the newest build, and on the reporter's release or else the oldest build.
    """
    from repro.criteria.obstacles import obstacle_in
    from repro.criteria.reported.confirming import Support, confirm

    versions, job = [point.build.version for point in points], runner.job_for(script)
    reported = versions.index(script.version_hint) if script.version_hint in versions else None
    history: dict[int, list[Observation]] = {}
    for place in sorted({0 if reported is None else reported, len(points) - 1}):
        # A failed install is reported later, if the command itself needs that build.
        with suppress(NoAnswerError):
            history[place] = list(runner.observe(points[place], Repeats(job)))
    question = Question(
        tuple(point.label for point in points), job.traits, reported=reported, claims=script.claims
    )
    support = min(
        (one.support for one in confirm(question, history).weighed if one.shown_at), default=Support.NONE
    )
    return support, all(obstacle_in(runs[0]) == Obstacle.MISTAKE for runs in history.values())


def case_files(targets: Sequence[Target], folder: Path | None) -> list[str]:
    """Returns `["case.py"]` if `--out` is to save a bug report's script under that name, or else `[]`.

    It does when the only target is a stranger's code, unless the file would replace the target itself.
    """
    is_one_report = len(targets) == 1 and targets[0].untrusted
    is_the_target = folder and (folder / CASE_FILE).resolve() == Path(targets[0].name).resolve()
    return [CASE_FILE] if is_one_report and not is_the_target else []


def save_case(target: Target, outcomes: Sequence[ClaimOutcome] | None, folder: Path) -> None:
    """Saves a report's script as case.py, with a header that lists the reported symptoms that runs confirmed.

    If none was confirmed, the header lists them all.
    """
    if not (isinstance(target, Script) and case_files([target], folder)):
        return
    from repro.targets.case import case_text

    with saving.writing(folder, [CASE_FILE]):
        (folder / CASE_FILE).write_text(case_text(with_confirmed_claim(target, outcomes)), "utf-8")


def with_confirmed_claim(script: Script, outcomes: Sequence[ClaimOutcome] | None) -> Script:
    numbers = [one.number for one in outcomes or () if one.state == "confirmed"]
    if script.claims is None or not numbers:
        return script
    # Keep any claim that the script ought to raise ("no-error"). It tells later runs that the wanted error is
    # the fix, and not a bug.
    kept = (one for one in script.claims.offered if one.number in numbers or one.kind == "no-error")
    return replace(script, claims=replace(script.claims, offered=tuple(kept)))

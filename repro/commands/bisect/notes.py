"""Writes the caveats of a bisection. Serious ones (doubts) go into its summary, and lesser notes under it."""

from collections.abc import Iterator
from math import ceil

from repro.axes.axis import Axis
from repro.criteria.criterion import Criterion
from repro.criteria.failure import SameFailure
from repro.criteria.obstacles import is_real_failure, looks_missing
from repro.model.findings import Findings
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.render.text import counted
from repro.search.chance import Chance, rarest_ruled_out

WANTED_CONFIDENCE = 0.95


def notes_on(
    question: Question, axis: Axis, criterion: Criterion, findings: Findings, *, inferred: bool
) -> Iterator[str]:
    yield from _on_good_and_bad_options(question, findings)
    yield from criterion.notes(question, findings)
    if inferred and not criterion.is_stated:
        yield from _on_obstacles(axis, findings)
    yield from _on_time_limits(question, findings)
    yield from _on_chance(question, findings)


def notes_on_packages(findings: Findings) -> Iterator[str]:
    stopped = (findings.judgements[place] for place in findings.having("untestable"))
    if any(one.obstacle == Obstacle.MISTAKE and one.example.name == "ModuleNotFoundError" for one in stopped):
        yield "To add a package that the script imports, pass --with NAME."


def notes_on_reach(axis: Axis, findings: Findings, *, lacked_builds: bool) -> Iterator[str]:
    """Yields a warning that the search may have missed other changes.

    That can happen if some builds failed to install (`lacked_builds`), or if the search assumed that the
    range holds only one change.
    """
    if not findings.edges or len(findings.judgements) == len(axis.points):
        return
    if lacked_builds:
        yield "The search went around builds that it could not install, so other changes are not ruled out."
    elif axis.prior.follows_cache:
        yield f"The search followed one change, so others are not ruled out. --all runs every {axis.noun}."


def _on_good_and_bad_options(question: Question, findings: Findings) -> Iterator[str]:
    judgements = findings.judgements
    for flag, place in (("good", question.good), ("bad", question.bad)):
        if place is None or place not in judgements or judgements[place].verdict == flag:
            continue
        hint, judgement = f"--{flag} {question.labels[place]}", judgements[place]
        if judgement.verdict == "untestable":
            yield f"{hint} could not be checked: {judgement.detail}"
            continue
        found = {
            "good": f"it passed {len(judgement.runs)} of {len(judgement.runs)} runs",
            "bad": f"it has the bug ({judgement.detail})",
            "different": f"it fails differently ({judgement.detail})",
        }[judgement.verdict]
        at_good = None if question.good is None else judgements.get(question.good)
        if flag == "bad" and at_good and judgement.output and judgement.output == at_good.output:
            found += ", and prints the same as --good"
        yield f"{hint} is wrong: {found}. The search went on without it."


def _on_obstacles(axis: Axis, findings: Findings) -> Iterator[str]:
    stopped = {place: findings.judgements[place] for place in findings.having("untestable")}
    if findings.testable and not findings.having("bad"):
        missing = [
            place
            for place, one in stopped.items()
            # An API that the newest releases lack is already mentioned in the summary.
            if is_real_failure(one.example) or (looks_missing(one.example) and place < findings.testable[-1])
        ]
        later = [place for place in missing if place > findings.testable[0]]
        for place in later[:1] or missing[-1:]:
            point = axis.points[place]
            yield (
                f"{point.label} fails with {stopped[place].detail}, which looks like a missing API. "
                f"If that is the bug, pass --bad {point.version}."
            )


def _on_time_limits(question: Question, findings: Findings) -> Iterator[str]:
    if findings.cut_short:
        where = ", ".join(question.labels[place] for place in findings.cut_short)
        yield (
            f"On {where} a run hit --timeout, which is too near the script's usual time to show a hang, "
            "so it was given longer. If slowness is the bug, pass --metric time."
        )


def _on_chance(question: Question, findings: Findings) -> Iterator[str]:
    chance = Chance(question, findings)
    if findings.fresh_only:
        yield "Forked repeats disagreed with fresh processes, so only fresh processes were counted."
    if not chance.flaky:
        return

    rate = chance.rate
    counts = f"The bug shows only sometimes: in {rate.shown} of {rate.shown + rate.hidden} runs"
    note = f"{counts} ({rate.estimate:.0%}) on the {question.noun}s that have it."
    if findings.edges:
        note += f" The answer is {int(chance.confidence * 1000) / 10}% sure."
        note += (
            " That is too little to rely on: raise --runs." if chance.confidence < WANTED_CONFIDENCE else ""
        )
    yield note

    rates = {place: chance.rate_at(place) for place in findings.having("bad")}
    rarest, commonest = (pick(rates, key=lambda place: rates[place].estimate) for pick in (min, max))
    if rates[commonest].shown >= 5 and not rates[commonest].hidden and rates[rarest].estimate < 0.1:
        yield (
            f"It shows in every run on {question.labels[commonest]} but rarely on {question.labels[rarest]}. "
            "If those rare failures are noise in the script, seed it or pass --runs 1."
        )


MOST_NAMED = 4


def doubts_on(
    question: Question, criterion: Criterion, findings: Findings, *, inferred: bool
) -> Iterator[str]:
    yield from _on_missing_a_rare_bug(question, findings)
    yield from _on_reporters_release(question, findings)
    if inferred and not criterion.is_stated and question.bad not in findings.having("bad"):
        yield from _on_stray_error(question, criterion, findings)
        yield from _on_lost_api(question, findings)


def not_run(question: Question, findings: Findings) -> Iterator[str]:
    """Yields a sentence about the releases or commits that were not run, any of which may have the bug."""
    labels = [label for place, label in enumerate(question.labels) if place not in findings.judgements]
    if labels:
        which = ", ".join(labels) if len(labels) <= MOST_NAMED else f"The other {len(labels)}"
        yield f"{which} {'were' if labels[1:] else 'was'} not run: --all runs every {question.noun}."


def _on_reporters_release(question: Question, findings: Findings) -> Iterator[str]:
    is_known = question.claims and question.claims.is_of_a_release
    for place in findings.having("good") if is_known and findings.having("bad") else ():
        if place == question.reported:
            yield f"The reporter's own {question.labels[place]} does not show it, so check the criterion."


def _on_missing_a_rare_bug(question: Question, findings: Findings) -> Iterator[str]:
    good = [findings.judgements[place].runs for place in findings.having("good")]
    if (
        findings.edges
        or question.traits.counts_errors
        or not any(run.random for runs in good for run in runs)
    ):
        return
    # Runs with one seed all draw the same numbers.
    fewest = min(
        sum(run.seed is None for run in runs) + any(run.seed is not None for run in runs) for runs in good
    )
    remedy = "raise --runs" if question.runs else "pass --runs N"
    yield (
        f"The script draws random numbers and ran as few as {counted(fewest, 'time')} on a {question.noun}, "
        f"so a bug that shows in under {ceil(100 * rarest_ruled_out(fewest))}% of runs "
        f"could have been missed: {remedy}, or name a --bad VERSION."
    )


def _on_stray_error(question: Question, criterion: Criterion, findings: Findings) -> Iterator[str]:
    if not isinstance(criterion, SameFailure) or looks_missing(criterion.anchor):
        return
    if (
        question.checks_itself
        and criterion.is_provisional
        and not criterion.may_be_missing_feature
        and findings.having("good")
    ):
        untried = len(question.labels) - len(findings.judgements)
        if untried:
            yield (
                f"That is an error, and not the script's own check, which may fail on one of the {untried} "
                f"{question.noun}s that were not run: --all settles it."
            )


def _on_lost_api(question: Question, findings: Findings) -> Iterator[str]:
    """Yields a warning if a newer release lacks an API that the script uses.

    The search treats that release as untestable, but the API's removal may be the very change that the user
    is looking for.
    """
    judgements, ran = findings.judgements, findings.testable
    lost = [place for place in findings.having("untestable") if looks_missing(judgements[place].example)]
    for place in [place for place in lost if ran and place > ran[-1]][:1]:
        yield (
            f"It runs on {question.labels[ran[-1]]}, but {question.labels[place]} stops it with "
            f"{judgements[place].detail}. If that is the bug, pass that {question.noun} as --bad."
        )

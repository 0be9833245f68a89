"""Notes on whatever could make an answer wrong."""

from collections.abc import Iterator

from repro.axes.axis import Axis
from repro.criteria.criterion import Criterion
from repro.criteria.obstacles import is_real_failure, looks_missing
from repro.model.findings import Findings
from repro.model.obstacle import Obstacle
from repro.model.question import Question
from repro.search.chance import Chance

WANTED_CONFIDENCE = 0.95


def notes_on(
    question: Question, axis: Axis, criterion: Criterion, findings: Findings, *, inferred: bool
) -> Iterator[str]:
    yield from _on_hints(question, findings)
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
    """Where what was at hand chose the looks, another search may find other changes."""
    if not findings.edges or len(findings.judgements) == len(axis.points):
        return
    if lacked_builds:
        yield "The search went around builds that it could not install, so other changes are not ruled out."
    elif axis.prior.follows_cache:
        yield f"The search followed one change, so others are not ruled out. --all runs every {axis.noun}."


def _on_hints(question: Question, findings: Findings) -> Iterator[str]:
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
            # What is missing from the newest ones is in the summary.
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

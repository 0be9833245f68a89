"""The searches of a suite's tests, as one result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from repro.commands.bisect.answer import Answer
from repro.criteria.obstacles import looks_missing
from repro.model.results import (
    BisectResult,
    Change,
    Cost,
    Machine,
    Problem,
    Status,
    TestedBuild,
    TestStory,
    TimelineEntry,
    Verdict,
)
from repro.render.spans import sides_of
from repro.render.text import counted

_FIRST_TOLD: tuple[Status, ...] = ("changed", "always", "never", "inconclusive")
_HAPPENED = {"introduced": "broke", "fixed": "began to pass", "changed": "changed"}
MOST_CHANGES_IN_SUMMARY = 4


@dataclass(frozen=True)
class Group:
    """Tests that did the same in every run."""

    tests: tuple[str, ...]
    answer: Answer


_Told = Sequence[tuple[Group, BisectResult]]


def suite_result(
    name: str, groups: Sequence[Group], problems: tuple[Problem, ...], cost: Cost, machine: Machine
) -> BisectResult:
    told = [(group, group.answer.result(name, problems, cost, machine)) for group in groups]
    first = told[0][1]
    if groups[0].tests == (name,):
        return replace(first, tests=())
    stories = sorted((story for pair in told for story in _stories(*pair)), key=lambda story: story.target)
    changes, builds = _changes(told), tuple(_builds(told))
    return replace(
        first,
        status=min((story.status for story in stories), key=_FIRST_TOLD.index),
        summary=_summary(stories, changes, builds, groups[0].answer.axis.noun, first.package),
        changes=changes,
        builds=builds,
        timeline=tuple(_timeline(told, builds)),
        notes=tuple(dict.fromkeys(_notes(told))),
        flaky=None,
        tests=tuple(stories),
    )


def _stories(group: Group, result: BisectResult) -> Iterator[TestStory]:
    findings, points = group.answer.findings, group.answer.axis.points
    first = min(findings.testable, default=0)
    older = [one.example for place, one in findings.judgements.items() if place < first]
    needs = points[first].version if older and looks_missing(older[-1]) else None
    telling = [*findings.having("bad"), *findings.having("different")] or findings.having("untestable")
    detail = findings.judgements[max(telling)].detail if telling else None
    changes = tuple(_with_failure(result, change) for change in result.changes)
    for test in group.tests:
        yield TestStory(
            target=test,
            status=result.status,
            summary=result.summary,
            changes=changes,
            detail=detail,
            needs=needs,
        )


def _with_failure(result: BisectResult, change: Change) -> Change:
    before, after = sides_of(result, change)
    return replace(change, detail=(before if change.kind == "fixed" else after).detail)


def _changes(told: _Told) -> tuple[Change, ...]:
    together: dict[Change, list[str]] = defaultdict(list)
    for group, result in told:
        for change in result.changes:
            together[replace(change, diff=None)] += group.tests
    order = [entry.id for entry in told[0][1].timeline]
    changes = (replace(change, tests=tuple(sorted(tests))) for change, tests in together.items())
    return tuple(sorted(changes, key=lambda change: (order.index(change.after_id), change.kind)))


def _builds(told: _Told) -> Iterator[TestedBuild]:
    for place, own in enumerate(zip(*(result.builds for _, result in told), strict=True)):
        counts: Counter[str] = Counter()
        for (group, _), build in zip(told, own, strict=True):
            example = list(group.answer.findings.judgements.values())[place].example
            counts[_outcome(build.verdict, example.outcome == "skipped" and bool(example.test))] += len(
                group.tests
            )
        verdict: Verdict = (
            "bad"
            if counts["fail"]
            else "good"
            if counts["pass"] and not counts["cannot run"]
            else "untestable"
        )
        detail = ", ".join(
            f"{counts[what]:,} {what}" for what in ("pass", "fail", "cannot run", "skip") if counts[what]
        )
        yield replace(
            own[0],
            verdict=verdict,
            runs=max(build.runs for build in own),
            bad_runs=max(build.bad_runs for build in own),
            detail=detail if counts["pass"] or counts["fail"] else f"{detail}: {own[0].detail}",
            output=None,
            error=None,
        )


def _outcome(verdict: Verdict, skipped: bool) -> str:
    return {"good": "pass", "untestable": "skip" if skipped else "cannot run"}.get(verdict, "fail")


def _timeline(told: _Told, builds: Sequence[TestedBuild]) -> Iterator[TimelineEntry]:
    """A point is inferred where every test has one verdict on both sides of it."""
    entries, verdicts = told[0][1].timeline, {build.id: build.verdict for build in builds}
    ran = [place for place, entry in enumerate(entries) if entry.tested]
    state = {place: tuple(result.timeline[place].verdict for _, result in told) for place in ran}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(state.values()))}
    like = {place: place for place in ran}
    for left, right in pairwise(ran):
        like |= dict.fromkeys(range(left + 1, right) if state[left] == state[right] else (), left)
    for place, entry in enumerate(entries):
        if place in like:
            yield replace(
                entry, verdict=verdicts[entries[like[place]].id], behaviour=numbers[state[like[place]]]
            )
        else:
            yield replace(entry, verdict=None, behaviour=None)


def _notes(told: _Told) -> Iterator[str]:
    for group, result in told:
        name = group.tests[0] + f" and {len(group.tests) - 1} more" * (len(group.tests) > 1)
        if result.flaky:
            rate, sure = result.flaky.rate, result.flaky.confidence
            yield f"{name}: fails in {rate:.0%} of runs. The answer is {sure:.0%} sure; --runs raises that."
        yield from (f"{name}: {sentence}" for sentence in group.answer.other_causes())
        yield from (
            note for note in result.notes if note.startswith(("Not only", "To add a package", "The search"))
        )


def _summary(
    stories: Sequence[TestStory],
    changes: Sequence[Change],
    builds: Sequence[TestedBuild],
    noun: str,
    package: str | None,
) -> str:
    statuses = Counter(story.status for story in stories)
    total, tried = counted(len(stories), "test"), counted(len(builds), noun)
    if statuses["inconclusive"] == len(stories):
        return f"No test could run on any of the {tried} tried. {stories[0].target}: {stories[0].detail}"
    parts = [
        f"{len(one.tests or ()):,} {_HAPPENED[one.kind]} between {one.before} and {one.after}"
        + f" because of {one.cause}" * (one.cause not in (None, "torch", package))
        for one in changes
    ]
    if len(parts) > MOST_CHANGES_IN_SUMMARY:
        parts = [f"{statuses['changed']:,} changed, at {len({one.after_id for one in changes})} {noun}s"]
    needs = sorted(
        (story.needs for story in stories if story.needs), key=[one.version for one in builds].index
    )
    parts = parts or [f"none changed in the {tried} tried"]
    parts += [f"{len(list(same)):,} cannot run before {version}" for version, same in groupby(needs)]
    parts += [f"{statuses['always']:,} failed on every {noun} tried"] * bool(statuses["always"])
    parts += [f"{statuses['inconclusive']:,} could not be judged"] * bool(statuses["inconclusive"])
    return f"Of {total}, {'; '.join(parts)}."

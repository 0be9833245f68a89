"""Combines the searches of a suite's tests into one result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from packaging.specifiers import SpecifierSet

from repro.commands.bisect.answer import Answer
from repro.commands.bisect.notes import not_run
from repro.criteria.failed_test import api_named, lacks_api
from repro.model.findings import Judgement
from repro.model.results import (
    BisectResult,
    Change,
    Cost,
    Machine,
    Status,
    TestAnswer,
    TestedBuild,
    TimelineEntry,
    Verdict,
)
from repro.render.text import counted

_STATUS_ORDER: tuple[Status, ...] = ("changed", "always", "never", "inconclusive")
_HAPPENED = {"introduced": "broke", "fixed": "began to pass", "changed": "changed"}
MOST_CHANGES_IN_SUMMARY = 4


def suite_result(
    name: str, groups: Sequence[Answer], cost: Cost, machine: Machine, *, order_matters: bool
) -> BisectResult:
    first = groups[0]
    if first.tests == (name,):
        return replace(first.result(name, cost, machine), tests=())
    answers = sorted(
        (answer for group in groups for answer in _test_answers(group)), key=lambda answer: answer.target
    )
    changes, builds = _changes(groups), tuple(_builds(groups))
    if first.stopped:
        phrase = "; ".join(_describe_changes(changes, first.package)) or "no test is known to have changed"
        summary = f"{first.opening_when_stopped}: so far, and not confirmed, {phrase}."
    else:
        summary = _summary(answers, changes, builds, first.axis.noun, first.package)
    status = min((answer.status for answer in answers), key=_STATUS_ORDER.index)
    doubts = not_run(first.question, first.findings) if status == "never" else ()
    confirmed = {group.whole_wheels.agree for group in groups if group.whole_wheels}
    return BisectResult(
        target=name,
        complete=all(group.is_complete for group in groups),
        status=status,
        exhaustive=first.is_exhaustive,
        summary=" ".join([first.introduction + summary, *doubts]),
        criterion=first.criterion.statement,
        changes=changes,
        builds=builds,
        timeline=tuple(_timeline(groups, builds)),
        notes=tuple(dict.fromkeys(_notes(groups, order_matters))),
        problems=first.problems,
        cost=cost,
        machine=machine,
        confirmed_full=False if False in confirmed else True if confirmed == {True} else None,
        tests=tuple(answers),
        package=first.package,
    )


def _test_answers(group: Answer) -> Iterator[TestAnswer]:
    findings, points = group.findings, group.axis.points
    first = min(findings.testable, default=0)
    older = [one.example for place, one in findings.judgements.items() if place < first]
    needs = points[first].version if older and lacks_api(older[-1]) else None
    not_passing = [*findings.having("bad"), *findings.having("different")] or findings.having("untestable")
    detail = findings.judgements[max(not_passing)].detail if not_passing else None
    details = {build.id: build.detail for build in group.builds}
    changes = tuple(
        replace(one, detail=details[one.before_id if one.kind == "fixed" else one.after_id])
        for one in group.changes
    )
    for test in group.tests:
        yield TestAnswer(
            target=test,
            status=group.conclusion.status,
            summary=group.conclusion.sentence,
            changes=changes,
            detail=detail,
            needs=needs,
            needs_api=api_named(older[-1].message) if needs else None,
        )


def _changes(groups: Sequence[Answer]) -> tuple[Change, ...]:
    together: dict[Change, list[str]] = defaultdict(list)
    for group in groups:
        for change in group.changes:
            together[replace(change, diff=None)] += group.tests
    order = [entry.id for entry in groups[0].timeline]
    changes = (replace(change, tests=tuple(sorted(tests))) for change, tests in together.items())
    return tuple(sorted(changes, key=lambda change: (order.index(change.after_id), change.kind)))


def _builds(groups: Sequence[Answer]) -> Iterator[TestedBuild]:
    for number, place in enumerate(groups[0].findings.judgements):
        own = [group.builds[number] for group in groups]
        counts: Counter[str] = Counter()
        for group in groups:
            counts[_outcome(group.findings.judgements[place])] += len(group.tests)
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


def _outcome(judgement: Judgement) -> str:
    skipped = judgement.example.outcome == "skipped" and judgement.example.test
    return {"good": "pass", "untestable": "skip" if skipped else "cannot run"}.get(judgement.verdict, "fail")


def _timeline(groups: Sequence[Answer], builds: Sequence[TestedBuild]) -> Iterator[TimelineEntry]:
    """Yields the suite's verdict for each release or commit, oldest first.

    One that was not run gets a verdict only if the nearest tested builds before and after it agree on every
    test.
    """
    entries, verdicts = groups[0].timeline, {build.id: build.verdict for build in builds}
    ran = [place for place, entry in enumerate(entries) if entry.tested]
    state = {place: tuple(group.timeline[place].verdict for group in groups) for place in ran}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(state.values()))}
    like = {place: place for place in ran}
    for left, right in pairwise(ran):
        if state[left] == state[right] and not groups[0].stopped:
            like |= dict.fromkeys(range(left + 1, right), left)
    for place, entry in enumerate(entries):
        if place in like:
            yield replace(
                entry, verdict=verdicts[entries[like[place]].id], behaviour=numbers[state[like[place]]]
            )
        else:
            yield replace(entry, verdict=None, behaviour=None)


def _notes(groups: Sequence[Answer], order_matters: bool) -> Iterator[str]:
    for group in groups:
        name = f"{group.tests[0]} and {len(group.tests) - 1} more" if group.tests[1:] else group.tests[0]
        if group.flaky:
            rate, sure = group.flaky.rate, group.flaky.confidence
            yield f"{name}: fails in {rate:.0%} of runs. The answer is {sure:.0%} sure; --runs raises that."
        yield from (f"{name}: {sentence}" for sentence in group.other_causes())
        yield from group.shared_notes()
        if group.whole_wheels and not group.whole_wheels.agree:
            phrase = group.conclusion.sentence if group.whole_wheels.unlike else next(group.notes_on_checks())
            yield f"{name}: {phrase}"
    checked = [group for group in groups if group.whole_wheels]
    if unchecked := next((group for group in groups if group.unchecked), None):
        yield next(unchecked.notes_on_checks())
    elif checked and all(group.whole_wheels and group.whole_wheels.agree for group in checked):
        yield from checked[0].notes_on_checks()
    if order_matters:
        yield "Some test did otherwise when only its own file ran, so only whole runs were counted."


def _describe_changes(changes: Sequence[Change], package: str | None) -> list[str]:
    return [
        f"{len(one.tests or ()):,} {_HAPPENED[one.kind]} between {one.before} and {one.after}"
        + (f" because of {one.cause}" if one.cause not in (None, "torch", package) else "")
        for one in changes
    ]


def _summary(
    answers: Sequence[TestAnswer],
    changes: Sequence[Change],
    builds: Sequence[TestedBuild],
    noun: str,
    package: str | None,
) -> str:
    statuses = Counter(answer.status for answer in answers)
    total, tried = counted(len(answers), "test"), counted(len(builds), noun)
    if statuses["inconclusive"] == len(answers):
        return f"No test could run on any of the {tried} tried. {answers[0].target}: {answers[0].detail}"
    parts = _describe_changes(changes, package)
    if len(parts) > MOST_CHANGES_IN_SUMMARY:
        parts = [f"{statuses['changed']:,} changed, at {len({one.after_id for one in changes})} {noun}s"]
    needs = sorted(
        (answer.needs for answer in answers if answer.needs), key=[one.version for one in builds].index
    )
    parts = parts or [f"none changed in the {tried} tried"]
    parts += [f"{len(list(same)):,} cannot run before {version}" for version, same in groupby(needs)]
    parts += [f"{statuses['always']:,} failed on every {noun} tried"] if statuses["always"] else []
    parts += [f"{statuses['inconclusive']:,} could not be judged"] if statuses["inconclusive"] else []
    return f"Of {total}, {'; '.join(parts)}."


def with_declared(result: BisectResult, declared: Mapping[str, SpecifierSet]) -> BisectResult:
    """Adds to a suite's summary whether its tests pass on the versions of torch that the project requires.

    `declared` has each project's requirement, such as `>=1.13`, by the project's name.
    """
    sentences = (
        f"{name} declares {f'torch{versions}' if versions else 'any torch'}, {_compared(result, versions)}."
        for name, versions in declared.items()
    )
    return replace(result, summary=" ".join([result.summary, *sentences])) if result.tests else result


def _compared(result: BisectResult, versions: SpecifierSet) -> str:
    allowed = {one.version for one in result.timeline if versions.contains(one.version, prereleases=True)}
    if faults := list(_faults(result, allowed)):
        return f"but {', and '.join(faults)}"
    verdicts = [build.verdict for build in result.builds if build.version in allowed]
    if not (good := verdicts.count("good")):
        return "but no release in that range could be judged"
    share = f"{good} of " if good < len(verdicts) else ""
    wider = _spans(result, "good", {build.version for build in result.builds} - allowed)
    phrase = f"and its tests pass on {share}the {counted(len(verdicts), 'release')} tried in that range"
    return f"{phrase}. They also pass on {wider}" if wider else phrase


def _faults(result: BisectResult, allowed: set[str]) -> Iterator[str]:
    order = [entry.version for entry in result.timeline]
    needy = {order.index(answer.needs): answer for answer in reversed(result.tests or ()) if answer.needs}
    if needy and allowed.intersection(order[: max(needy)]):
        answer = needy[max(needy)]
        yield f"needs {answer.needs} for {f'`{answer.needs_api}`' if answer.needs_api else answer.target}"
    if failing := _spans(result, "bad", allowed):
        yield f"fails tests on {failing}"


def _spans(result: BisectResult, verdict: Verdict, among: set[str]) -> str:
    """Returns the tested versions in `among` that have this verdict, as in "1.6.0 to 1.8.1, 2.0.0"."""
    groups = groupby(result.builds, key=lambda build: build.verdict == verdict and build.version in among)
    spans = ([build.label for build in builds] for is_wanted, builds in groups if is_wanted)
    return ", ".join(" to ".join(dict.fromkeys([labels[0], labels[-1]])) for labels in spans)

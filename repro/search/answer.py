"""The facts of the answer: its status, the changes, the timeline, and how sure it is."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff
from itertools import pairwise
from math import prod

from repro.criteria.failures import same_failure
from repro.model.observation import Observation
from repro.model.point import Build
from repro.model.results import Change, ChangeKind, Status, TimelineEntry
from repro.search.bugs import SameOutput
from repro.search.verdicts import Assessment

DIFF_LINES = 12
_KINDS: dict[tuple[str, str], ChangeKind] = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}


def status_of(seen: Assessment) -> Status:
    if any(True for _ in seen.edges()):
        return "changed"
    if not seen.testable or nothing_stable(seen):
        return "inconclusive"
    return "always" if seen.having("bad") else "never"


def nothing_stable(seen: Assessment) -> bool:
    """Outputs were all there was to go by, and the bug may be in what varies from run to run."""
    outputs = seen.outputs
    if outputs is None or outputs.seed is None:
        return False
    return isinstance(seen.bug, SameOutput) or (bool(outputs.unstable_builds) and not seen.question.asserts)


def changes_in(seen: Assessment, builds: Sequence[Build]) -> Iterator[Change]:
    for left, right in seen.edges():
        change = Change(
            kind=kind_of(seen, left, right),
            before=builds[left].version,
            after=builds[right].version,
            before_id=builds[left].id,
            after_id=builds[right].id,
            untested=tuple(build.version for build in builds[left + 1 : right]),
        )
        before, after = seen.judgements[left].output, seen.judgements[right].output
        if before is not None and after is not None:
            change = replace(change, diff=tuple(_short_diff(before, after)))
        yield change


def _short_diff(before: Sequence[str], after: Sequence[str]) -> list[str]:
    lines = list(unified_diff(before, after, n=1, lineterm=""))[3:]
    lines = ["…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
    if len(lines) <= DIFF_LINES:
        return lines
    # Both sides must be seen, however long the first is.
    kept = [[line for line in lines if line.startswith(sign)][: DIFF_LINES // 2] for sign in "-+"]
    return [*kept[0], *kept[1], f"… and {len(lines) - len(kept[0]) - len(kept[1])} more lines"]


def kind_of(seen: Assessment, left: int, right: int) -> ChangeKind:
    return _KINDS.get((seen.judgements[left].verdict, seen.judgements[right].verdict), "changed")


def confidence_in(seen: Assessment) -> float:
    """The chance that no build beside the bug passed by luck."""
    sides = [pair for edge in seen.edges() for pair in (edge, edge[::-1])]
    return prod(
        1 - seen.rate_at(bad).miss(seen.trials(other))
        for bad, other in sides
        if seen.judgements[bad].verdict == "bad"
    )


def timeline_of(seen: Assessment, builds: Sequence[Build]) -> list[TimelineEntry]:
    timeline = [
        TimelineEntry(id=b.id, version=b.version, label=b.label, tested=False, verdict=None, behaviour=None)
        for b in builds
    ]
    numbers = _number_behaviours(seen)
    for build, judgement in seen.judgements.items():
        timeline[build] = replace(
            timeline[build], tested=True, verdict=judgement.verdict, behaviour=numbers[build]
        )
    for left, right in pairwise(seen.judgements):
        verdict = seen.judgements[left].verdict
        if numbers[left] == numbers[right]:
            for between in range(left + 1, right):
                timeline[between] = replace(timeline[between], verdict=verdict, behaviour=numbers[left])
    return timeline


def _number_behaviours(seen: Assessment) -> dict[int, int]:
    failures: list[Observation] = []
    numbers: dict[Hashable, int] = {}
    result = {}
    for build, judgement in seen.judgements.items():
        key: Hashable = (judgement.verdict, judgement.output)
        if judgement.verdict in ("different", "untestable"):
            failures.append(judgement.example)
            key = (key, next(n for n, one in enumerate(failures) if same_failure(one, judgement.example)))
        result[build] = numbers.setdefault(key, len(numbers))
    return result

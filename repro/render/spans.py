"""Groups a bisection's builds into ranges that behave alike, and words the other parts of its result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median

from repro.model.results import BisectResult, Change, Spread, TestAnswer, TestedBuild, TimelineEntry
from repro.render.quantities import spread_in_words
from repro.render.text import counted, excerpt

PYTORCH = "https://github.com/pytorch/pytorch"
LISTED_BUILDS = 6
LISTED_TESTS = 3

_WITHOUT_CHANGE = {"always": "Fail on every build tried", "inconclusive": "Could not be judged"}


@dataclass(frozen=True)
class Span:
    """Consecutive builds that behave alike, which make one row of a bisection's table."""

    entries: list[TimelineEntry]
    tested: list[TestedBuild]
    by_detail: bool = False
    """True if the verdict does not depend on the output, so each build's `detail` is shown instead."""

    @property
    def name(self) -> str:
        first, last = self.entries[0].label, self.entries[-1].label
        return first if len(self.entries) == 1 else f"{first} to {last}"

    @property
    def verdict(self) -> str:
        return self.entries[0].verdict or "not run"

    @property
    def evidence(self) -> str:
        """A phrase that says which builds were run and how many were not, such as "ran 1.6.0; 3 inferred"."""
        inferred = len(self.entries) - len(self.tested)
        if not self.tested:
            return ""
        if not inferred and len(self.tested) > 1:
            return f"ran all {len(self.tested)}"
        few = len(self.tested) <= LISTED_BUILDS
        ran = ", ".join(build.label for build in self.tested) if few else f"{len(self.tested)} of them"
        return f"ran {ran}" + (f"; {inferred} inferred" if inferred else "")

    @property
    def shown(self) -> str:
        """The error or output of these builds. If it varies, two examples are given, each with its build."""
        if not self.tested:
            return ""
        if metric := self.tested[-1].metric:
            return self._levels(metric)
        texts = [self._text_of(build) for build in self.tested]
        if len(set(texts)) == 1:
            return excerpt(texts[-1], lines=4)
        # The first and last builds may agree, so look for any build that differs from the last.
        other = next(place for place, text in enumerate(texts) if text != texts[-1])
        lines = [_under_label(self.tested[place].label, texts[place]) for place in (other, -1)]
        rest = len(set(texts)) - 2
        return "\n".join(lines + ([f"and {counted(rest, 'other result')}"] if rest else []))

    def _text_of(self, build: TestedBuild) -> str:
        return build.detail if build.error is not None or self.by_detail else build.output or ""

    def _levels(self, last: Spread) -> str:
        medians = [one.metric.median for one in self.tested if one.metric and one.metric.median is not None]
        if last.stopped or len(medians) < 2:
            return spread_in_words(last)
        return spread_in_words(replace(last, median=median(medians), low=min(medians), high=max(medians)))


def _under_label(label: str, text: str) -> str:
    shown = excerpt(text, lines=4) or "no output"
    return f"on {label}:" + ("\n" if "\n" in shown else " ") + shown


def spans_of(result: BisectResult) -> list[Span]:
    tested = {build.id: build for build in result.builds}
    groups = (list(group) for _, group in groupby(result.timeline, key=lambda entry: entry.behaviour))
    by_detail = bool(result.tests) or (result.criterion is not None and result.criterion.kind == "warning")
    return [Span(group, [tested[one.id] for one in group if one.tested], by_detail) for group in groups]


def sides_of(result: BisectResult, change: Change) -> tuple[TestedBuild, TestedBuild]:
    """Returns the builds just before and just after a change in behaviour."""
    tested = {build.id: build for build in result.builds}
    return tested[change.before_id], tested[change.after_id]


def changed_tests(result: BisectResult, change: Change) -> list[tuple[list[str], str]]:
    """Returns the tests whose result flipped at this change, as pairs of (names, their shared failure)."""
    tests = set(change.tests or ())
    return _by_failure(
        (answer.target, own.detail)
        for answer in result.tests or ()
        for own in answer.changes
        if answer.target in tests and (own.before_id, own.after_id) == (change.before_id, change.after_id)
    )


def other_tests(result: BisectResult) -> dict[str, list[tuple[list[str], str]]]:
    """Returns the tests that always fail, could not be judged, or cannot run on the older releases.

    The result maps a heading, such as "Cannot run before 2.0.0", to pairs of (test names, their shared
    failure).
    """
    headed: dict[str, list[TestAnswer]] = {}
    for answer in result.tests or ():
        heading = _WITHOUT_CHANGE.get(answer.status) or (answer.needs and f"Cannot run before {answer.needs}")
        if heading:
            headed.setdefault(heading, []).append(answer)
    order = [f"Cannot run before {entry.version}" for entry in result.timeline]
    headings = sorted(headed, key=lambda heading: order.index(heading) if heading in order else -1)
    return {heading: _by_failure((one.target, one.detail) for one in headed[heading]) for heading in headings}


def named(tests: Sequence[str]) -> str:
    return ", ".join(tests[:LISTED_TESTS]) + (
        f" and {len(tests) - LISTED_TESTS} more" if len(tests) > LISTED_TESTS else ""
    )


def _by_failure(failures: Iterable[tuple[str, str | None]]) -> list[tuple[list[str], str]]:
    alike: dict[str, list[str]] = {}
    for test, detail in failures:
        alike.setdefault(detail or "", []).append(test)
    return [(tests, detail) for detail, tests in alike.items()]


def backend_line(result: BisectResult, change: Change) -> str:
    """Returns a sentence on which torch.compile backend first shows the bug, or that eager shows it too."""
    bad = next(side.label for side in sides_of(result, change) if side.verdict == "bad")
    if change.backend == "none":
        return f"On {bad} it shows without compiling too."
    return f"On {bad} the first backend that shows it is {change.backend}."


def comparison_link(result: BisectResult, change: Change) -> str | None:
    before, after = sides_of(result, change)
    if before.source == "commit" or not result.is_of_torch(change):
        return None
    refs = before.git_ref, after.git_ref
    return f"{PYTORCH}/compare/{refs[0]}...{refs[1]}" if all(refs) and refs[0] != refs[1] else None


def cost_line(result: BisectResult) -> str:
    cost, builds = result.cost, result.builds
    slim = sum(bool(build.slim) for build in builds)
    parts = [counted(cost.runs, "run"), counted(cost.installs, "install")]
    if cost.downloaded_bytes >= 1e6:
        parts.append(f"{cost.downloaded_bytes / 1e6:,.0f} MB")
    tried = f"Tried {len(builds)} of {len(result.timeline)}" + (f" ({slim} slim)" if slim else "")
    return f"{tried}: {', '.join(parts)}, {cost.seconds:.0f} s."

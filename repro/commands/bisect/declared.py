"""The releases that a project's tests pass on, beside those that it declares."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from packaging.specifiers import SpecifierSet

from repro.model.results import BisectResult, Verdict
from repro.render.text import counted


def with_declared(result: BisectResult, declared: Mapping[str, SpecifierSet]) -> BisectResult:
    """`declared` has each project's requirement on torch."""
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
    told = f"and its tests pass on {share}the {counted(len(verdicts), 'release')} tried in that range"
    return f"{told}. They also pass on {wider}" if wider else told


def _faults(result: BisectResult, allowed: set[str]) -> Iterator[str]:
    order = [entry.version for entry in result.timeline]
    needy = {order.index(story.needs): story for story in reversed(result.tests or ()) if story.needs}
    if needy and allowed.intersection(order[: max(needy)]):
        story = needy[max(needy)]
        yield f"needs {story.needs} for {f'`{story.needs_api}`' if story.needs_api else story.target}"
    if failing := _spans(result, "bad", allowed):
        yield f"fails tests on {failing}"


def _spans(result: BisectResult, verdict: Verdict, among: set[str]) -> str:
    """Each begins and ends at a build that was run."""
    groups = groupby(result.builds, key=lambda build: build.verdict == verdict and build.version in among)
    spans = ([build.label for build in builds] for is_wanted, builds in groups if is_wanted)
    return ", ".join(" to ".join(dict.fromkeys([labels[0], labels[-1]])) for labels in spans)

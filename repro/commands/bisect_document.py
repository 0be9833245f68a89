"""A finished search, as its result document."""

from collections.abc import Sequence
from dataclasses import replace

from repro.commands.bisect_plan import BisectPlan
from repro.commands.documents import build_fields, error_text
from repro.model.point import Build
from repro.model.results import BisectResult, Cost, Flakiness, Machine, Problem, TestedBuild
from repro.search.answer import changes_in, confidence_in, status_of, timeline_of
from repro.search.explain import Explanation, detail_of
from repro.search.verdicts import Assessment, Judgement
from repro.targets.model import Target


def bisect_document(
    target: Target,
    builds: Sequence[Build],
    plan: BisectPlan,
    seen: Assessment,
    problems: list[Problem],
    cost: Cost,
    machine: Machine,
) -> BisectResult:
    explanation = Explanation(seen, builds, _noun(builds), plan.limited)
    result = BisectResult(
        target=target.name,
        status=status_of(seen),
        exhaustive=len(seen.judgements) == len(builds),
        summary=explanation.summary(),
        changes=tuple(changes_in(seen, builds)),
        builds=tuple(_tested(builds[index], judgement) for index, judgement in seen.judgements.items()),
        timeline=tuple(timeline_of(seen, builds)),
        notes=tuple(explanation.notes()),
        problems=tuple(problems),
        cost=cost,
        machine=machine,
    )
    if seen.flaky:
        flaky = Flakiness(rate=round(seen.rate.estimate, 4), confidence=round(confidence_in(seen), 4))
        result = replace(result, flaky=flaky)
    if problems and result.status in ("never", "always"):
        # The builds that could not be had are just where the search wanted to look.
        summary = "No answer: builds that the search needed could not be installed."
        result = replace(result, status="inconclusive", summary=summary)
    return result


def add_confirmation(result: BisectResult, disagreeing: Sequence[str]) -> BisectResult:
    if not disagreeing:
        note = "Whole wheels gave the same result on both sides of each change."
        return replace(result, confirmed_full=True, notes=(*result.notes, note))
    return replace(
        result,
        confirmed_full=False,
        notes=(*result.notes, f"On slim builds: {result.summary}"),
        status="inconclusive",
        changes=(),
        summary=f"No answer: the whole wheel of {', '.join(disagreeing)} behaves unlike the slim one. "
        "Search again with --full.",
    )


def _noun(builds: Sequence[Build]) -> str:
    nightly = any(".dev" in build.version for build in builds)
    nouns = {"installed": "environment", "commit": "commit"}
    return nouns.get(builds[0].source, "build" if nightly else "release")


def _tested(build: Build, judgement: Judgement) -> TestedBuild:
    tested = TestedBuild(
        **vars(build_fields(build, judgement.runs)),
        verdict=judgement.verdict,
        runs=len(judgement.runs),
        bad_runs=judgement.bad_runs,
        detail=detail_of(judgement),
    )
    if judgement.example.stdout or judgement.output is not None:
        tested = replace(tested, output=judgement.example.stdout.rstrip("\n"))
    if not judgement.example.passed:
        tested = replace(tested, error=error_text(judgement.example))
    return tested

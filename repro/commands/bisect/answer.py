"""A finished search, as its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from repro.axes.axis import Axis
from repro.commands.bisect.causes import Cause, Edge
from repro.commands.bisect.doubts import doubts_on
from repro.commands.bisect.notes import notes_on, notes_on_reach
from repro.commands.bisect.story import Story, kind_of
from repro.commands.documents import build_fields, error_text
from repro.criteria.criterion import Conclusion, Criterion
from repro.model.findings import Findings
from repro.model.question import Question
from repro.model.results import (
    BisectResult,
    Change,
    Cost,
    Flakiness,
    Machine,
    Problem,
    TestedBuild,
    TimelineEntry,
)
from repro.search.chance import Chance


@dataclass(frozen=True)
class Answer:
    question: Question
    axis: Axis
    criterion: Criterion
    findings: Findings
    inferred: bool = True
    """Nobody said what the bug is."""
    causes: Mapping[Edge, Cause] = field(default_factory=dict)
    backends: Mapping[int, str] = field(default_factory=dict)
    """For the bad sides of a target that compiles."""

    def result(
        self, target: str, problems: tuple[Problem, ...], cost: Cost, machine: Machine
    ) -> BisectResult:
        conclusion = self.criterion.amend(
            Story(self.question, self.axis, self.findings, self._rounding_edges()).told(), self.findings
        )
        claims = None
        if self.question.claims and self.inferred:
            from repro.criteria.reported.confirming import confirm, hedged, outcomes

            confirmation = confirm(self.question, self.findings.evidence, surveyed=self.findings.surveyed)
            conclusion = hedged(conclusion, self.criterion, self.question, self.findings, confirmation)
            claims = outcomes(self.question, confirmation) or None
        if problems and conclusion.status in ("never", "always"):
            # The builds that could not be had are just where the search wanted to look.
            conclusion = Conclusion(
                "inconclusive", "builds that the search needed could not be installed", "No answer"
            )
        doubts = doubts_on(self.question, self.criterion, self.findings, inferred=self.inferred)
        conclusion = replace(conclusion, doubts=(*self.other_causes(), *conclusion.doubts, *doubts))
        chance = Chance(self.question, self.findings)
        return BisectResult(
            target=target,
            status=conclusion.status,
            exhaustive=len(self.findings.judgements) == len(self.axis.points),
            summary=conclusion.sentence,
            criterion=self.criterion.statement,
            claims=claims,
            changes=() if conclusion.status == "inconclusive" else tuple(self._changes()),
            builds=tuple(map(self._tested, self.findings.judgements)),
            timeline=tuple(self._timeline()),
            notes=(
                *notes_on(self.question, self.axis, self.criterion, self.findings, inferred=self.inferred),
                *self._untested(),
                *notes_on_reach(self.axis, self.findings, lacked_builds=bool(problems)),
            ),
            problems=problems,
            cost=cost,
            machine=machine,
            flaky=Flakiness(rate=round(chance.rate.estimate, 4), confidence=round(chance.confidence, 4))
            if chance.flaky
            else None,
            package=release[0] if (release := self.axis.points[0].release) else None,
        )

    def other_causes(self) -> list[str]:
        return [cause.told for _, cause in sorted(self.causes.items()) if cause.told]

    def _untested(self) -> Iterator[str]:
        for (left, right), cause in sorted(self.causes.items()):
            old, new = self.axis.points[left], self.axis.points[right]
            if cause.untested:
                yield (
                    f"Not only {old.release[0] if old.release else 'torch'} changed between {old.label} and "
                    f"{new.label}: {', '.join(cause.untested)}."
                )

    def _rounding_edges(self) -> list[tuple[int, int]]:
        sides = self.findings.judgements
        return [(a, b) for a, b in self.findings.edges if self.criterion.only_rounding(sides[a], sides[b])]

    def _changes(self) -> Iterator[Change]:
        points, judgements, rounding = self.axis.points, self.findings.judgements, self._rounding_edges()
        for left, right in self.findings.edges:
            cause = self.causes.get((left, right), Cause())
            yield Change(
                kind=kind_of(judgements[left], judgements[right]),
                before=points[left].version,
                after=points[right].version,
                before_id=points[left].id,
                after_id=points[right].id,
                untested=tuple(point.version for point in points[left + 1 : right]),
                diff=self.criterion.difference(judgements[left], judgements[right]),
                rounding=(left, right) in rounding or None,
                cause=cause.name,
                cause_versions=cause.versions,
                backend=self.backends.get(left) or self.backends.get(right),
            )

    def _tested(self, place: int) -> TestedBuild:
        judgement = self.findings.judgements[place]
        example = judgement.example
        return TestedBuild(
            **build_fields(self.axis.points[place], judgement.runs),
            verdict=judgement.verdict,
            runs=len(judgement.runs),
            bad_runs=judgement.bad_runs,
            detail=judgement.detail,
            output=example.stdout.rstrip("\n") if example.stdout or judgement.output is not None else None,
            error=None if example.passed else error_text(example),
        )

    def _timeline(self) -> Iterator[TimelineEntry]:
        judgements, behaviours = self.findings.judgements, self.findings.behaviours
        stands_for = {place: place for place in judgements}
        for left, right in pairwise(judgements):
            if behaviours[left] == behaviours[right]:
                stands_for |= dict.fromkeys(range(left + 1, right), left)
        for place, point in enumerate(self.axis.points):
            like = stands_for.get(place)
            yield TimelineEntry(
                id=point.id,
                version=point.version,
                label=point.label,
                tested=place in judgements,
                verdict=None if like is None else judgements[like].verdict,
                behaviour=None if like is None else behaviours[like],
            )


def with_confirmation(result: BisectResult, disagreeing: Sequence[str]) -> BisectResult:
    if not disagreeing:
        note = "Whole wheels gave the same result on both sides of each change."
        return replace(result, confirmed_full=True, notes=(*result.notes, note))
    return replace(
        result,
        confirmed_full=False,
        status="inconclusive",
        changes=(),
        notes=(*result.notes, f"On slim builds: {result.summary}"),
        summary=f"No answer: the whole wheel of {', '.join(disagreeing)} behaves unlike the slim one. "
        "Search again with --full.",
    )

"""Turns the verdicts that a bisection collected into its result: summary, changes, timeline and notes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from repro.axes.axis import Axis
from repro.commands.bisect.causes import Cause, Edge
from repro.commands.bisect.notes import doubts_on, not_run, notes_on, notes_on_packages, notes_on_reach
from repro.commands.bisect.summary import Summary, kind_of
from repro.commands.documents import build_fields, error_text
from repro.criteria.assess import claim_outcomes
from repro.criteria.criterion import Conclusion, Criterion
from repro.model.findings import Findings
from repro.model.question import Question
from repro.model.results import (
    BisectResult,
    Change,
    ClaimOutcome,
    Cost,
    Flakiness,
    Machine,
    Problem,
    TestedBuild,
    TimelineEntry,
)
from repro.render.text import verdicts_on
from repro.search.chance import Chance

NOT_INSTALLED = "builds that the search needed could not be installed"
ONLY_IN_FORKS = "{} failed only in forked repeats, too seldom to tell whether a fresh process would"


@dataclass(frozen=True)
class WholeWheels:
    """The outcome of `--confirm-full`, which checks an answer from CPU-only installs on the full wheels."""

    unlike: tuple[str, ...] = ()
    """The builds whose whole wheel behaves differently from their slim, CPU-only install."""
    problem: str = ""
    """Why the whole wheels could not be tried."""

    @property
    def agree(self) -> bool | None:
        return None if self.problem else not self.unlike


@dataclass(frozen=True)
class Answer:
    """What a bisection knows about one bug. It can be turned into a result at any stage of the search."""

    question: Question
    axis: Axis
    criterion: Criterion
    findings: Findings
    inferred: bool = True
    """Whether the criterion was inferred from the report or the runs, and not given by an option."""
    tests: tuple[str, ...] = ()
    """For a suite, the tests that this answer is about."""
    problems: tuple[Problem, ...] = ()
    causes: Mapping[Edge, Cause] = field(default_factory=dict)
    backends: Mapping[int, str] = field(default_factory=dict)
    """The first `torch.compile` backend that shows the bug, by the index of a bad build at a change."""
    whole_wheels: WholeWheels | None = None
    stopped: str = ""
    """Why the search stopped early, or empty if it finished."""
    unchecked: str = ""
    """Why the checks after the search, such as for other causes, stopped early. Empty if they did not."""

    def result(self, target: str, cost: Cost, machine: Machine) -> BisectResult:
        return BisectResult(
            target=target,
            complete=self.is_complete,
            status=self.conclusion.status,
            exhaustive=self.is_exhaustive,
            summary=self.introduction + self.conclusion.sentence,
            criterion=self.criterion.statement,
            claims=self._claims(),
            changes=self.changes,
            builds=self.builds,
            timeline=self.timeline,
            notes=() if self.stopped else (*self._own_notes(), *self.shared_notes(), *self.notes_on_checks()),
            problems=self.problems,
            cost=cost,
            machine=machine,
            flaky=self.flaky,
            confirmed_full=self.whole_wheels.agree if self.whole_wheels else None,
            package=self.package,
        )

    @cached_property
    def conclusion(self) -> Conclusion:
        if self.stopped:
            return self._so_far()
        why = self._why_invalid()
        return Conclusion("inconclusive", why, "No answer") if why else self._concluded()

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        if self.stopped:
            # Leave out a change if a build on either side needs more runs to show that its result repeats.
            places = {place for place, one in self.findings.judgements.items() if one.wanted}
            places |= Chance(self.question, self.findings).lucky_places()
            unsteady = {self.axis.points[place].id for place in places}
            return tuple(one for one in self._changes() if unsteady.isdisjoint((one.before_id, one.after_id)))
        return () if self.conclusion.status == "inconclusive" else tuple(self._changes())

    @property
    def is_complete(self) -> bool:
        return not (self.stopped or self.unchecked)

    @property
    def opening_when_stopped(self) -> str:
        tried = f"{len(self.findings.judgements)} of {len(self.axis.points)} {self.axis.noun}s"
        return f"Incomplete, as {self.stopped} after {tried}"

    @cached_property
    def builds(self) -> tuple[TestedBuild, ...]:
        return tuple(map(self._tested, self.findings.judgements))

    @cached_property
    def timeline(self) -> tuple[TimelineEntry, ...]:
        return tuple(self._timeline())

    @cached_property
    def flaky(self) -> Flakiness | None:
        chance = Chance(self.question, self.findings)
        if not chance.flaky:
            return None
        return Flakiness(rate=round(chance.rate.estimate, 4), confidence=round(chance.confidence, 4))

    @property
    def is_exhaustive(self) -> bool:
        return len(self.findings.judgements) == len(self.axis.points)

    @property
    def package(self) -> str | None:
        return release[0] if (release := self.axis.points[0].release) else None

    @property
    def introduction(self) -> str:
        torch = self.axis.points[0].build.label
        return f"Releases of {self.package}, on torch {torch}. " if self.package else ""

    def runs_to_decide(self, *sides: int) -> int:
        """Returns how many runs are needed to tell if a patched or otherwise altered build has the bug.

        One is enough unless the bug is flaky. Then it is the most runs made on any build whose index is in
        `sides`.
        """
        return max(len(self.findings.judgements[side].runs) for side in sides) if self.flaky else 1

    def shared_notes(self) -> Iterator[str]:
        """Yields the notes that do not depend on what the bug is, and so apply to a whole suite."""
        yield from notes_on_packages(self.findings)
        yield from self._untested()
        yield from notes_on_reach(self.axis, self.findings, lacked_builds=bool(self.problems))

    def notes_on_checks(self) -> Iterator[str]:
        whole = self.whole_wheels
        if self.unchecked:
            yield f"Incomplete: {self.unchecked} while testing whether torch itself made each change."
        if self._why_invalid():
            yield f"{'On slim builds: ' if whole else ''}{self._concluded().sentence}"
        elif whole and whole.problem:
            yield f"Not confirmed on whole wheels: {whole.problem}"
        elif whole:
            yield "Whole wheels gave the same result on both sides of each change."

    def _so_far(self) -> Conclusion:
        """Returns the conclusion of a search that was stopped early.

        It never says that no build or every build has the bug, since too few builds were run to know that.
        """
        if changes := [f"{one.kind} between {one.before} and {one.after}" for one in self.changes]:
            return Conclusion(
                "changed", f"so far, and not confirmed, {'; '.join(changes)}", self.opening_when_stopped
            )
        seen = verdicts_on(("measured" if one.metric else one.verdict, one.label) for one in self.builds)
        return Conclusion("inconclusive", f"no change is known yet. It is {seen}", self.opening_when_stopped)

    def _why_invalid(self) -> str:
        """Returns the reason why the search's conclusion is invalid, or an empty string if it stands."""
        patterns, findings = self.question.compared_files, self.findings
        if patterns and findings.having("good") and not any(run.files for run in findings.runs()):
            return f"no run wrote a file that matches {' or '.join(patterns)}. Check the path"
        if self.whole_wheels and self.whole_wheels.unlike:
            builds = ", ".join(self.whole_wheels.unlike)
            return f"the whole wheel of {builds} behaves unlike the slim one. Search again with --full"
        return ""

    def _concluded(self) -> Conclusion:
        summary = Summary(self.question, self.axis, self.findings, self._rounding_edges())
        conclusion = self.criterion.amend(summary.conclusion(), self.findings)
        if self.question.claims and self.inferred:
            from repro.criteria.reported.confirming import with_caveats

            conclusion = with_caveats(conclusion, self.criterion, self.question, self.findings)
        if self.problems and conclusion.status in ("never", "always"):
            # The search needed the builds that failed to install, so it cannot rule out a change.
            conclusion = Conclusion("inconclusive", NOT_INSTALLED, "No answer")
        elif conclusion.status == "never" and self.findings.only_in_forks:
            labels = ", ".join(self.question.labels[place] for place in self.findings.only_in_forks)
            conclusion = Conclusion("inconclusive", ONLY_IN_FORKS.format(labels), "No answer")
        doubts = doubts_on(self.question, self.criterion, self.findings, inferred=self.inferred)
        unseen = not_run(self.question, self.findings) if conclusion.status == "never" else ()
        return replace(conclusion, doubts=(*self.other_causes(), *conclusion.doubts, *doubts, *unseen))

    def _claims(self) -> tuple[ClaimOutcome, ...] | None:
        return claim_outcomes(self.question, self.findings) if self.inferred else None

    def _own_notes(self) -> Iterator[str]:
        return notes_on(self.question, self.axis, self.criterion, self.findings, inferred=self.inferred)

    def other_causes(self) -> list[str]:
        return [cause.sentence for _, cause in sorted(self.causes.items()) if cause.sentence]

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
            if behaviours[left] == behaviours[right] and not self.stopped:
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

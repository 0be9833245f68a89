"""The answer in words: one sentence, and notes on whatever could make it wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.criteria.failures import is_raised_by_library
from repro.criteria.obstacles import is_real_failure, looks_missing, obstacle_in
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle
from repro.model.point import Build
from repro.search.answer import confidence_in, kind_of, nothing_stable, status_of
from repro.search.bugs import SameFailure, SameOutput
from repro.search.verdicts import Assessment, Judgement

WANTED_CONFIDENCE = 0.95
_BESIDES_TORCH = {
    "python": "Python",
    "numpy": "NumPy",
    "threads": "threads",
    "cpu_capability": "CPU capability",
    "gpu": "GPU",
}


def detail_of(judgement: Judgement) -> str:
    """Why a build has its verdict, in a line."""
    example, runs = judgement.example, len(judgement.runs)
    if not example.passed:
        detail = example.headline
    elif judgement.verdict == "bad":
        detail = "prints the output in question"
    else:
        detail = "passes"
    return f"in {judgement.bad_runs} of {runs} runs: {detail}" if 0 < judgement.bad_runs < runs else detail


def _could_be_bug(untestable: Observation) -> bool:
    return looks_missing(untestable) or is_real_failure(untestable)


@dataclass(frozen=True)
class Explanation:
    seen: Assessment
    builds: Sequence[Build]
    noun: str = "release"
    limited: bool = False
    """The user cut the range short of the newest build."""

    def summary(self) -> str:
        seen, status = self.seen, status_of(self.seen)
        tried = f"{len(seen.judgements)} of {len(self.builds)} {self.noun}s"
        if status == "inconclusive":
            return self._why_no_answer(tried)
        if status == "never":
            return self._not_seen(tried)
        anchor = seen.bug.anchor if isinstance(seen.bug, SameFailure) else None
        if status == "always" and anchor and is_raised_by_library(anchor):
            return (
                f"The script may itself be broken: it fails in every testable one of {tried} tried, "
                f"so none is to blame: {anchor.headline}."
            )
        story = ", ".join([*self._origin(), *self._changes()])
        if status == "always":
            story += f", and in every testable one tried ({tried}), so none is to blame"
        if isinstance(seen.bug, SameFailure) and seen.bug.doubtful:
            story += ", unless that error only means that a feature had not arrived"
        lead = self.newest()
        return f"{lead}: {story}." if lead else f"{story[0].upper()}{story[1:]}."

    def newest(self) -> str | None:
        """Whether the newest build has the bug, where that is known."""
        judgement = self.seen.judgements.get(self.seen.question.newest)
        if judgement is None or (self.seen.bug is None and any(self.seen.edges())):
            return None
        newest = f"the newest {self.noun}{' in the range' * self.limited} ({self.builds[-1].label})"
        return {
            "bad": f"Present in {newest}",
            "good": f"Not in {newest}",
            "different": f"Fails differently in {newest}",
            "untestable": f"Untestable in {newest}",
        }[judgement.verdict]

    def notes(self) -> list[str]:
        return [
            *self._on_hints(),
            *self._on_choice(),
            *self._on_chance(),
            *self._on_output(),
            *self._on_confounders(),
        ]

    def _not_seen(self, tried: str) -> str:
        seen = self.seen
        story = f"the bug was not seen in {tried}"
        for verdict, words in (("untestable", "could not be tested"), ("different", "fail in another way")):
            if count := sum(judgement.verdict == verdict for judgement in seen.judgements.values()):
                story += f" ({count} of them {words})"
        if seen.outputs and any(self._outputs()):
            story += ", and the output is the same" + " when seeded" * (seen.outputs.seed is not None)
        lead = self.newest()
        return f"{lead}: {story}." if lead else f"T{story[1:]}."

    def _why_no_answer(self, tried: str) -> str:
        if nothing_stable(self.seen):
            return "No answer: the output is unstable, and no change was found in the part that repeats."
        if not self.seen.judgements:
            return f"No answer: no {self.noun} could be installed."
        run = max(reversed(self.seen.judgements.values()), key=lambda one: one.example.top_line or 0).example
        if obstacle_in(run) == Obstacle.ENVIRONMENT:
            return f"No answer: nothing could be tested in {tried}: {run.headline}."
        return f"No answer: the script is broken everywhere it was tried ({tried}): {run.headline}."

    def _origin(self) -> Iterator[str]:
        first = self.seen.testable[0]
        if self.seen.judgements[first].verdict == "bad" and not self.seen.question.commits:
            since = "it could first be tested" if first else f"the oldest {self.noun} searched"
            yield f"present since {since} ({self._label(first)})"
        elif not any(self.seen.edges()):
            yield f"present in {self._label(first)}"

    def _changes(self) -> Iterator[str]:
        judgements, previous = self.seen.judgements, None
        for left, right in self.seen.edges():
            what: str = kind_of(self.seen, left, right)
            if what == "changed":
                what = {
                    ("good", "good"): "the output changed",
                    ("bad", "different"): "became another failure",
                    ("different", "bad"): "replaced another failure",
                    ("good", "different"): "another failure began",
                    ("different", "good"): "another failure ended",
                }[judgements[left].verdict, judgements[right].verdict]
            untested = f" ({right - left - 1} between could not be judged)" if right - left > 1 else ""
            between = f"between {self._label(left)} and {self._label(right)}{untested}"
            yield f"{'and' if what == previous else what} {between}"
            previous = what

    def _on_hints(self) -> Iterator[str]:
        question, judgements = self.seen.question, self.seen.judgements
        for flag, build in (("good", question.good), ("bad", question.bad)):
            if build is None or build not in judgements or judgements[build].verdict == flag:
                continue
            judgement = judgements[build]
            if judgement.verdict == "untestable":
                yield f"--{flag} {self._label(build)} could not be checked: {detail_of(judgement)}"
                continue
            found = {
                "good": f"it passed {len(judgement.runs)} of {len(judgement.runs)} runs",
                "bad": f"it has the bug ({detail_of(judgement)})",
                "different": f"it fails differently ({detail_of(judgement)})",
            }[judgement.verdict]
            if (
                judgement.output
                and question.good in judgements
                and judgement.output == judgements[question.good].output
            ):
                found += ", and prints the same as --good" * (flag == "bad")
            yield f"--{flag} {self._label(build)} is wrong: {found}. The search went on without it."

    def _on_choice(self) -> Iterator[str]:
        seen, bug = self.seen, self.seen.bug
        another = "To choose another, pass --bad VERSION or --match TEXT."
        if isinstance(bug, SameFailure):
            chosen = f"Taken as the bug: the failure on {self._label(bug.build)}, {bug.anchor.headline}."
            if bug.build == seen.question.bad:
                pass
            elif obstacle_in(bug.anchor):
                yield f"{chosen} It looks like a missing API, but both older and newer ones pass. {another}"
            elif bug.doubtful:
                yield f"{chosen} Nothing older passes, so it may be just a missing feature. {another}"
            elif seen.having("different"):
                yield f"{chosen} Some {self.noun}s fail differently. {another}"
            elif seen.question.asserts and seen.having("good") and is_raised_by_library(bug.anchor):
                yield f"{chosen} That is not one of the script's own checks. {another}"
            if bug.anchor.outcome in ("timeout", "memory"):
                limit = "--timeout" if bug.anchor.outcome == "timeout" else "--max-memory"
                yield f"The bug is a run that hit a limit. If the script just needs more, raise {limit}."
        if isinstance(bug, SameOutput) and (seen.question.asserts or not seen.having("good")):
            yield (
                f"--bad {self._label(bug.build)} may be wrong: the script passes there, "
                "so what it prints was taken as the bug."
            )
        untestable = [seen.judgements[build].example for build in seen.having("untestable")]
        if any(
            obstacle_in(run) == Obstacle.MISTAKE and run.name == "ModuleNotFoundError" for run in untestable
        ):
            yield "To add a package that the script imports, pass --with NAME."
        if seen.testable and not seen.having("bad"):
            yield from self._on_missing_api()

    def _on_missing_api(self) -> Iterator[str]:
        seen = self.seen
        missing = [b for b in seen.having("untestable") if _could_be_bug(seen.judgements[b].example)]
        later = [build for build in missing if build > seen.testable[0]]
        for build in later[:1] or missing[-1:]:
            label, error = self._label(build), seen.judgements[build].example.headline
            yield (
                f"{label} fails with {error}, which looks like a missing API. "
                f"If that is the bug, pass --bad {self.builds[build].version}."
            )

    def _on_chance(self) -> Iterator[str]:
        seen = self.seen
        if seen.forks_mislead:
            yield "Forked repeats disagreed with fresh processes, so only fresh processes were counted."
        if not seen.flaky:
            if status_of(seen) == "never" and any(one.example.random for one in seen.judgements.values()):
                yield "The script draws unseeded random numbers. If the bug is rare, pass --runs or --bad."
            return
        rate, confidence = seen.rate, confidence_in(seen)
        counts = f"The bug shows only sometimes: in {rate.shown} of {rate.shown + rate.hidden} runs"
        note = f"{counts} ({rate.estimate:.0%}) on the {self.noun}s that have it."
        if any(seen.edges()):
            note += f" The answer is {int(confidence * 1000) / 10}% sure."
            note += " That is too little to rely on: raise --runs." * (confidence < WANTED_CONFIDENCE)
        yield note
        rates = {build: seen.rate_at(build) for build in seen.having("bad")}
        rarest, commonest = (pick(rates, key=lambda build: rates[build].estimate) for pick in (min, max))
        if rates[commonest].shown >= 5 and not rates[commonest].hidden and rates[rarest].estimate < 0.1:
            yield (
                f"It shows in every run on {self._label(commonest)} but rarely on {self._label(rarest)}. "
                "If those rare failures are noise in the script, seed it or pass --runs 1."
            )

    def _on_output(self) -> Iterator[str]:
        seen, outputs = self.seen, self.seen.outputs
        if outputs is None:
            return
        if outputs.seed is not None:
            yield (
                f"The output varied, so torch, NumPy and Python were seeded with {outputs.seed}. "
                "That can hide a bug that shows only sometimes: name such a one with --match TEXT."
            )
        if outputs.unstable_builds:
            where = ", ".join(map(self._label, outputs.unstable_builds))
            yield (
                f"The output is unstable even when seeded, on {where}; what varies was left out. "
                "If the bug is there, name it with --match TEXT or an assertion."
            )
        if any(judgement.example.truncated for judgement in seen.judgements.values()):
            yield "Only the start and end of the output were compared. Raise --max-output for all of it."
        if any(is_real_failure(seen.judgements[build].example) for build in seen.having("different")):
            yield f"Some {self.noun}s raise an error. If that is the bug, pass one of them as --bad."
        if not isinstance(seen.bug, SameOutput) and any(seen.edges()):
            yield "To say which output is the bug, pass --bad VERSION or --match TEXT."

    def _on_confounders(self) -> Iterator[str]:
        for left, right in self.seen.edges():
            before, after = (self.seen.judgements[side].example.runtime for side in (left, right))
            pairs = {
                name: (getattr(before, key), getattr(after, key)) for key, name in _BESIDES_TORCH.items()
            }
            pairs["source"] = (self.builds[left].source, self.builds[right].source)
            changed = [
                f"{name} {old} to {new}" for name, (old, new) in pairs.items() if old and new and old != new
            ]
            if changed:
                between = f"between {self._label(left)} and {self._label(right)}"
                yield f"Not only torch changed {between}: {', '.join(changed)}."

    def _outputs(self) -> Iterator[tuple[str, ...] | None]:
        return (judgement.output for judgement in self.seen.judgements.values())

    def _label(self, build: int) -> str:
        return self.builds[build].label

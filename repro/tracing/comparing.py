"""Reruns recorded operator calls on two builds of torch, and keeps each operator's worst difference."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, get_args

from repro.model.closeness import Closeness
from repro.model.explanations import FindingKind
from repro.running.runner import Runner
from repro.tracing.judging import Difference, Doubt, Replayed, are_identical, judge
from repro.tracing.logs import Call, Pass
from repro.tracing.programs import Program
from repro.tracing.side import Recording, Side

T = TypeVar("T")


@dataclass(frozen=True)
class Pair:
    """The two builds of torch that are compared. Up to `width` of them run at once."""

    sides: Sequence[Side]
    runner: Runner
    width: int
    closeness: Closeness

    def each(self, work: Callable[[Side], T]) -> list[T]:
        done: dict[Side, T] = {}

        def task(side: Side) -> None:
            done[side] = work(side)

        self.runner.in_parallel([partial(task, side) for side in self.sides], self.width)
        return [done[side] for side in self.sides]

    def examine(self, programs: Sequence[Program]) -> list[Difference | Doubt]:
        """Reruns each recorded call on both builds, and returns how the results differ.

        Most calls give the same bytes on both. Only the rest are run again, to see if they vary, and in
        float64.
        """
        digests = self.each(lambda side: side.replay(programs, values=False))
        places = [place for place, both in enumerate(zip(*digests, strict=True)) if not are_identical(*both)]
        rest = [programs[place] for place in places]
        wanted = [
            one for program in rest for one in (program, program, *program.references, program.terms) if one
        ]
        outcomes = self.each(lambda side: iter(side.replay(wanted, values=True)))
        found = []
        for place, program in zip(places, rest, strict=True):
            pair = [
                Replayed(
                    side,
                    outcome=next(remaining),
                    repeats=(next(remaining), digest[place]),
                    references=[next(remaining) for _ in program.references],
                    terms=next(remaining) if program.terms else None,
                )
                for side, digest, remaining in zip(self.sides, digests, outcomes, strict=True)
            ]
            found.append(judge(program, pair, self.closeness))
        return list(filter(None, found))


@dataclass(frozen=True)
class Comparison:
    differences: Sequence[Difference]
    """The most serious difference of each operator, forward and backward apart. The worst comes first."""
    doubts: Sequence[Doubt]
    checked: int
    """The number of calls that were compared."""


def compare(pair: Pair, recordings: Sequence[Recording]) -> Comparison:
    programs = list(_programs(recordings))
    found = [_if_relevant(one, pair, recordings) for one in pair.examine(programs)]
    # A difference in a call's result also affects its gradient, so it is reported only once.
    amiss = {one.program.call for one in found if one.program.pass_ == "forward" and not _is_rounding(one)}
    found = [one for one in found if one.program.pass_ == "forward" or one.program.call not in amiss]
    doubts = [one for one in found if isinstance(one, Doubt)]
    worst: dict[tuple[str, Pass], Difference] = {}
    for one in sorted((one for one in found if isinstance(one, Difference)), key=_seriousness):
        worst.setdefault((one.program.call.operator, one.program.pass_), one)
    unchecked = {one.program.call for one in doubts if one.program.pass_ == "forward"}
    return Comparison(list(worst.values()), doubts, len({one.call for one in programs} - unchecked))


def _programs(recordings: Iterable[Recording]) -> Iterator[Program]:
    """Yields the code to rerun each distinct recorded call: forward, and backward if it has gradients."""
    seen = set()
    for recording in recordings:
        for call in recording.calls:
            inputs = tuple((buffer.dtype, buffer.device, buffer.digest) for buffer in call.buffers)
            if (key := (call.text, call.settings, call.tensors, inputs)) not in seen:
                seen.add(key)
                yield Program.of(call, "forward", recording.log)
                if any(tensor.grad for tensor in call.tensors):
                    yield Program.of(call, "backward", recording.log)


def _if_relevant(
    found: Difference | Doubt, pair: Pair, recordings: Sequence[Recording]
) -> Difference | Doubt:
    """Turns a one-build error into a Doubt if the user's code never makes that call on the failing build.

    Code that adapts to its release, as torch's own does, makes calls that another release refuses.
    """
    if isinstance(found, Doubt) or found.failing is None:
        return found
    call, recording = found.program.call, recordings[found.failing]
    if any(_form(call) == _form(other) for other in recording.calls):
        return found
    if recording.failed and not call.through:
        return found
    label = pair.sides[found.failing].label
    return Doubt(found.program, f"{label} refuses a form of it that the target does not use there")


def _form(call: Call) -> object:
    return call.file, call.line, call.text, [buffer.dtype for buffer in call.buffers]


def _is_rounding(found: Difference | Doubt) -> bool:
    return isinstance(found, Difference) and found.kind == "rounding"


def _seriousness(found: Difference) -> tuple[float, ...]:
    """Returns a sort key that puts the most serious difference first. Ties keep the order of the run.

    Among random operators, one with a single tensor, such as `normal_`, comes first, as others build on it.
    """
    inputs = len(found.program.call.tensors)
    within_kind = (inputs != 1, inputs) if found.kind == "random" else (found.wrong is None, -found.relative)
    return get_args(FindingKind).index(found.kind), *within_kind

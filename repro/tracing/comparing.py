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
    """The two builds of torch that are compared. `width` is how many may run at the same time."""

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

        A first pass compares only hashes, since most calls give identical bytes on both builds. Each other
        call is then repeated, to see whether it varies from run to run, and is also run in float64 as a
        reference.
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
    """Downgrades a call that fails on just one build to a Doubt, if the user's code never makes it there.

    Code may call an operator differently on each release, as torch's own Python code does. A call recorded on
    one build can then be invalid on the other without being a bug.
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

    Among differences in random numbers, operators with one input tensor, such as `normal_`, come first,
    because other random operators are built on them.
    """
    inputs = len(found.program.call.tensors)
    within_kind = (inputs != 1, inputs) if found.kind == "random" else (found.wrong is None, -found.relative)
    return get_args(FindingKind).index(found.kind), *within_kind

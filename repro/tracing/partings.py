"""Finds where torch's own Python code, such as an optimizer, makes different calls on the two builds."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import isclose

from repro.model.explanations import Parting, PartingStep
from repro.tracing.logs import Made
from repro.tracing.side import Recording


def partings(recordings: Sequence[Recording], labels: Sequence[str]) -> Iterator[Parting]:
    """Yields each line of the user's code for which torch makes different operator calls on the two builds.

    An example is an `optimizer.step()` whose formula changed. Each Parting holds the line's first pair of
    calls that differ. They are yielded in the order of the run.
    """
    a, b = map(_by_line, recordings)
    found = []
    for place in a.keys() | b.keys():
        both = zip_longest(a.get(place, ()), b.get(place, ()), fillvalue=(0.0, None))
        for (when, one), (other_when, other) in both:
            if not (one and other and _agree(one, other)):
                found.append((max(when, other_when), place, (one, other)))
                break
    for _, (file, line), calls in sorted(found, key=lambda one: one[:2]):
        steps = map(_step, labels, calls)
        yield Parting(file=file or None, line=line or None, steps=tuple(steps))
        # One build's run failed before it made this call, so later calls have nothing to be compared with.
        if any(one.failed and not call for one, call in zip(recordings, calls, strict=True)):
            return


def _step(build: str, made: Made | None) -> PartingStep:
    return (
        PartingStep(build=build, call=made.text, turn=made.turn, function=made.through)
        if made
        else PartingStep(build=build)
    )


def _by_line(recording: Recording) -> dict[tuple[str, int], list[tuple[float, Made | None]]]:
    """Groups the calls that torch's Python code made by the user's file and line that led to them.

    Each call comes with its position in the run, from 0 to 1.
    """
    lines: dict[tuple[str, int], list[tuple[float, Made | None]]] = defaultdict(list)
    calls, seen = recording.made_by_torch, set()
    for number, call in enumerate(calls):
        if (key := (call.file, call.line, call.text)) not in seen:
            seen.add(key)
            lines[call.file, call.line].append((number / len(calls), call))
    return lines


def _agree(one: Made, other: Made) -> bool:
    """Returns whether two calls have the same operator, `turn` and arguments.

    An argument that only one call has is ignored, since newer `nn` layers pass options that older ones lack.
    """
    if (one.operator, one.turn) != (other.operator, other.turn):
        return False
    a, b = _arguments(one), _arguments(other)
    return all(_are_equal(a[name], b[name]) for name in a.keys() & b.keys())


def _arguments(made: Made) -> dict[object, str]:
    try:
        call = ast.parse(made.text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not isinstance(call, ast.Call):
        return {0: made.text}
    named = [*enumerate(call.args), *((keyword.arg, keyword.value) for keyword in call.keywords)]
    return {name: ast.unparse(value) for name, value in named}


def _are_equal(one: str, other: str) -> bool:
    try:
        return one == other or isclose(float(one), float(other), rel_tol=1e-9)
    except ValueError:
        return False

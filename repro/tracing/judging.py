"""Decides how one operator call's results differ between two builds of torch, and which build is wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np

from repro.criteria.arrays import Distance, distance_between, magnitude_counts
from repro.model.closeness import SHARES, USUAL, Closeness, Gap
from repro.model.explanations import FindingKind
from repro.tracing.logs import Array, Outcome, Output
from repro.tracing.programs import Program
from repro.tracing.side import Side

NEXT_DRAW = "torch.randint(1 << 24, (4,))"
# If both builds are far from float64, one is called wrong only if its error is this many times larger.
MUCH_FURTHER = 10


@dataclass(frozen=True)
class Replayed:
    """The results of rerunning one operator call on one build.

    `outcome` is the main result, `repeats` are further runs of the same call, and `references` are float64
    runs.
    """

    side: Side
    outcome: Outcome
    repeats: Sequence[Outcome]
    references: Sequence[Outcome]
    terms: Outcome | None = None
    """If the call is a sum of products, its float64 result on the absolute values of its inputs."""


@dataclass(frozen=True)
class Difference:
    """How one operator call behaves differently on the two builds."""

    program: Program
    kind: FindingKind
    detail: str
    wrong: int | None = None
    """Which build is wrong, 0 or 1, if that is known."""
    largest: float | None = None
    relative: float = 0.0
    output: str = ""
    index: int | None = None
    """`output` and `index` locate the clearest difference. `index` is None if the dtype or shape differs."""
    expected: str = ""
    """The values that float64 gives at `index`."""
    draws: bool = False
    """True if the call draws from the random generator."""
    failing: int | None = None
    """Which build raises or crashes, 0 or 1, if only one does."""
    stated: float = 0.0
    """The relative error that is shown to the user beside `largest`. `relative` is only for sorting."""
    noise: float | None = None
    """If the builds differ only by rounding, the first build's largest error against float64."""


@dataclass(frozen=True)
class Doubt:
    """An operator call whose results on the two builds cannot be compared, and the reason."""

    program: Program
    why: str


class _NotKeptError(Exception):
    pass


def are_identical(one: Outcome, other: Outcome) -> bool:
    return not (one.error or other.error or _generator_states_differ(one, other)) and _digests(
        one
    ) == _digests(other)


def judge(program: Program, pair: Sequence[Replayed], closeness: Closeness) -> Difference | Doubt | None:
    try:
        found = (
            _judge_errors(program, pair)
            or _judge_shapes(program, pair)
            or _judge_values(program, pair, closeness)
        )
    except _NotKeptError:
        return Doubt(program, "its results differ, but are too large or of a dtype that cannot be compared")
    draws = any(replayed.outcome.is_random for replayed in pair)
    return replace(found, draws=draws) if isinstance(found, Difference) else found


def _judge_errors(program: Program, pair: Sequence[Replayed]) -> Difference | Doubt | None:
    a, b = (replayed.outcome for replayed in pair)
    if not (a.error or b.error):
        return None
    if a.error and b.error and a.crashed == b.crashed:
        return Doubt(program, f"it fails on both builds: {b.error}")
    if any(bool(again.error) != bool(one.outcome.error) for one in pair for again in one.repeats):
        return Doubt(program, f"it fails only in some replays: {a.error or b.error}")
    detail = "; ".join(f"{one.side.label}: {one.outcome.error or 'no error'}" for one in pair)
    # A build may refuse a call on purpose, but it may never crash.
    wrong = 0 if a.crashed else 1 if b.crashed else None
    return Difference(program, "error", detail, wrong, failing=1 if not a.error else None if b.error else 0)


def _judge_shapes(program: Program, pair: Sequence[Replayed]) -> Difference | None:
    """Returns a Difference if the outputs differ in number or shape. `_judge_values` compares dtypes."""
    a, b = ({one.name: one.shape for one in replayed.outcome.outputs} for replayed in pair)
    if list(a.values()) == list(b.values()):
        return None
    detail = ", and ".join(
        f"{one.side.label} gives {', '.join(map(_form, one.outcome.outputs[:4])) or 'no tensor'}"
        for one in pair
    )
    name = next((name for name in a if name in b and a[name] != b[name]), "")
    return Difference(program, "value", detail, relative=1.0, output=name)


def _judge_values(
    program: Program, pair: Sequence[Replayed], closeness: Closeness
) -> Difference | Doubt | None:
    first, second = pair
    a, b = first.outcome, second.outcome
    ruler = _Ruler(program, pair)
    distance, place = ruler.between((first.side, a), (second.side, b), closeness=closeness)
    is_random = a.is_random or b.is_random
    if is_random and distance.gap == Gap.REAL:
        return _shown(program, "random", "it draws other numbers from the same seed", a, place, distance)
    if distance.gap < Gap.REAL and _generator_states_differ(a, b):
        detail = "it gives the same result, but leaves the generator in another state"
        return Difference(program, "random", detail, output=NEXT_DRAW, index=0)
    retyped = [(x, y) for x, y in zip(a.outputs, b.outputs, strict=True) if x.dtype != y.dtype]
    dtypes = "".join(
        f"{first.side.label} gives {x.dtype}, and {second.side.label} gives {y.dtype}" for x, y in retyped[:1]
    )
    if retyped and distance.gap < Gap.REAL:
        return Difference(program, "value", dtypes, output=retyped[0][0].name)
    if distance.gap == Gap.NONE:
        return None

    kind: FindingKind = "value" if distance.gap == Gap.REAL else "rounding"
    found = _shown(program, kind, dtypes or _differ_by(distance), a, place, distance)
    if not (is_random or retyped):
        found = _against_reference(found, pair, ruler, place)
    unsteady = [
        number for number, replayed in enumerate(pair) if ruler.varies(replayed, distance.gap, closeness)
    ]
    # A build that reads uninitialized memory varies too, but is still reported if float64 shows it wrong.
    if unsteady and unsteady != [found.wrong]:
        return Doubt(program, f"its result varies from run to run on {pair[unsteady[0]].side.label}")
    return found


def _against_reference(
    found: Difference, pair: Sequence[Replayed], ruler: "_Ruler", place: int
) -> Difference:
    """Adds each build's error against float64 to a difference, and names the wrong build if that is clear.

    The float64 result is trusted only if both builds agree on it. These comparisons use the default
    tolerance, even if the user gave another.
    """
    shapes, readings = _shapes(pair[0].outcome), []
    for old, new in zip(*(replayed.references for replayed in pair), strict=True):
        if not _shapes(old) == _shapes(new) == shapes:
            continue
        try:
            if ruler.between((pair[0].side, old), (pair[1].side, new))[0].gap == Gap.REAL:
                return replace(found, detail=f"{found.detail}, and their float64 results differ too")
            errors = [ruler.between((one.side, one.outcome), (pair[1].side, new))[0] for one in pair]
            readings.append((errors, new))
        except _NotKeptError:
            return found
    if not readings:
        return found
    errors, reference = min(readings, key=lambda reading: min(error.relative for error in reading[0]))
    if not any(error.gap for error in errors):
        return found
    found = replace(found, noise=errors[0].largest if found.kind == "rounding" else None)
    detail = "against float64, " + " and ".join(
        f"{replayed.side.label} {_off_by(error)}" for replayed, error in zip(pair, errors, strict=True)
    )
    worse = max((0, 1), key=lambda number: errors[number].relative)
    bad, good = errors[worse], errors[1 - worse]
    is_off = all(others[worse].gap == Gap.REAL for others, _ in readings)
    is_clear = is_off and (good.gap < Gap.REAL or bad.largest > MUCH_FURTHER * good.largest)
    if found.kind == "rounding" or not is_clear:
        return replace(found, detail=f"{found.detail}; {detail}")
    expected = str(_values(pair[1].side, reference.outputs[place])[found.index :][:4].tolist())
    return replace(
        found, detail=detail, wrong=worse, largest=bad.largest, stated=bad.stated, expected=expected
    )


class _Ruler:
    """Measures how far apart two results of one call are, allowing for the rounding of its output dtypes."""

    def __init__(self, program: Program, pair: Sequence[Replayed]) -> None:
        outputs = [replayed.outcome.outputs for replayed in pair]
        self._dtypes = [_coarser(a.dtype, b.dtype) for a, b in zip(*outputs, strict=True)]
        self._terms = [_terms(pair, place) for place in range(len(self._dtypes))]
        # A reduction's cancellation error depends on the size of its inputs, and not of its result.
        floats = [buffer for buffer in program.call.buffers if "float" in buffer.dtype]
        largest = max((buffer.count for buffer in floats), default=0)
        sizes: Counter[int] = Counter()
        for buffer in floats:
            if (values := program.log.array(buffer.start, buffer.dtype, (buffer.count,))) is not None:
                sizes.update(magnitude_counts(values))
        # `_terms` bounds that error better, so input sizes are used only where it is unknown, and in half
        # precision, where kernels also round intermediate results.
        self._inputs = [
            sizes if prod(output.shape) < largest and (terms is None or dtype.endswith("float16")) else {}
            for output, terms, dtype in zip(outputs[0], self._terms, self._dtypes, strict=True)
        ]

    def between(self, *outcomes: tuple[Side, Outcome], closeness: Closeness = USUAL) -> tuple[Distance, int]:
        """Compares two results of one call, which may each hold several tensors.

        Returns the largest distance, and the index of the tensor that has it.
        """
        (side, one), (other_side, other) = outcomes
        widest = (Distance(), 0)
        for place, (a, b) in enumerate(zip(one.outputs, other.outputs, strict=True)):
            if (a.dtype, a.digest) != (b.dtype, b.digest):
                dtype = self._dtypes[place]
                x, y = (_within_range(array, dtype) for array in (_values(side, a), _values(other_side, b)))
                distance = distance_between(x, y, dtype, closeness, self._inputs[place], self._terms[place])
                widest = max(widest, (distance, place), key=lambda one: (one[0].gap, one[0].relative))
        return widest

    def varies(self, replayed: Replayed, least: Gap, closeness: Closeness) -> bool:
        """Returns whether repeating the call on the same build changes its result by `least` or more."""
        for again in replayed.repeats:
            if _shapes(again) != _shapes(replayed.outcome):
                return True
            try:
                outcomes = (replayed.side, replayed.outcome), (replayed.side, again)
                if self.between(*outcomes, closeness=closeness)[0].gap >= least:
                    return True
            except _NotKeptError:
                if least == Gap.ROUNDING:
                    return True
        return False


def _values(side: Side, output: Output) -> Array:
    if (values := side.values(output)) is None:
        raise _NotKeptError
    return values


def _terms(pair: Sequence[Replayed], place: int) -> Array | None:
    """For a call that sums products, returns the sum of their absolute values, or None if that is unknown.

    There is one value for each element of output number `place`, and it bounds that element's rounding error.
    The smaller of the two builds' values is used, so that a faulty build cannot widen the tolerance.
    """
    found = []
    for one in pair:
        if not one.terms or _shapes(one.terms) != _shapes(one.outcome):
            return None
        if (values := one.side.values(one.terms.outputs[place])) is None:
            return None
        found.append(abs(values))
    return np.asarray(np.nan_to_num(np.minimum(*found), posinf=0))


def _shapes(outcome: Outcome) -> list[tuple[int, ...]]:
    return [output.shape for output in outcome.outputs]


def _within_range(values: Array, dtype: str) -> Array:
    """Replaces float64 values that would overflow `dtype` with infinity, which is their correct result."""
    if values.dtype != np.float64 or dtype not in ("float16", "bfloat16", "float32"):
        return values
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float16 if dtype == "float16" else np.float32)
    return np.where(np.isinf(narrow), narrow, values)


def _coarser(one: str, other: str) -> str:
    return next((dtype for dtype in SHARES if dtype in (one, other)), one)


def _shown(
    program: Program, kind: FindingKind, detail: str, outcome: Outcome, place: int, distance: Distance
) -> Difference:
    largest = None if kind == "random" else distance.largest
    name = outcome.outputs[place].name
    return Difference(
        program, kind, detail, None, largest, distance.relative, name, distance.index, stated=distance.stated
    )


def _generator_states_differ(one: Outcome, other: Outcome) -> bool:
    return one.first_draw == other.first_draw and one.next_draw != other.next_draw


def _digests(outcome: Outcome) -> list[object]:
    return [(output.dtype, output.shape, output.digest) for output in outcome.outputs]


def _form(output: Output) -> str:
    return f"{output.dtype}{list(output.shape)}"


def _differ_by(distance: Distance) -> str:
    if distance.largest == inf:
        return "they differ in a NaN or an infinity"
    return f"they differ by up to {_amount(distance)}"


def _off_by(error: Distance) -> str:
    if error.largest == inf:
        return "differs in a NaN or an infinity"
    return f"is off by {_amount(error)}" if error.gap else "is right"


def _amount(distance: Distance) -> str:
    return f"{distance.largest:.2g} (relative {distance.stated:.2g})"

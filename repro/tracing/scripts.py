"""Writes a short script that shows how an operator differs between two builds, and tests it on both."""

import base64
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro.model.observation import Observation
from repro.tracing.comparing import Pair
from repro.tracing.judging import Difference
from repro.tracing.logs import Array, Buffer, Log
from repro.tracing.programs import Program

MOST_LINES = 24
MOST_LITERALS = 40
MOST_MADE_UP = 5 * 10**6
MOST_PACKED_BYTES = 10**6

_IMPORTS = {
    r"\brandom\.": "import random",
    r"\bzlib\.": "import base64, zlib",
    r"\bsuppress\(": "from contextlib import suppress",
    r"\b(inf|nan)\b": "from math import inf, nan",
    r"\bnumpy\.": "import numpy",
}


@dataclass(frozen=True)
class StandAloneScript:
    source: str
    prints: tuple[str, ...]
    """What the script printed, or how it failed, on each build."""


def scripts_for(differences: Sequence[Difference], pair: Pair) -> list[StandAloneScript | None]:
    """Returns a script that shows each difference, or None where no short script does.

    Large inputs are first replaced by random numbers, to keep the script readable. The recorded inputs are
    embedded only if the difference does not show with the random ones.
    """
    short = [_with_inputs(one.program, made_up=True) for one in differences]
    again = {
        one.program: one for one in pair.examine(list(filter(None, short))) if isinstance(one, Difference)
    }

    def attempts(found: Difference, program: Program | None) -> Iterator[Difference]:
        if program in again and (again[program].kind, again[program].wrong) == (found.kind, found.wrong):
            yield again[program]
        if packed := _with_inputs(found.program, made_up=False):
            yield replace(found, program=packed)

    return [
        next(filter(None, (_tried(attempt, pair) for attempt in attempts(found, program))), None)
        for found, program in zip(differences, short, strict=True)
    ]


def _tried(found: Difference, pair: Pair) -> StandAloneScript | None:
    source = _source(found)
    if source.count("\n") > MOST_LINES:
        return None
    runs = pair.each(lambda side: side.try_script(source))
    a, b = runs
    shows = (
        a.outcome != b.outcome if found.kind == "error" else a.passed and b.passed and a.stdout != b.stdout
    )
    return StandAloneScript(source, tuple(map(_what_it_did, runs))) if shows else None


def _what_it_did(run: Observation) -> str:
    return run.stdout.strip() if run.passed else run.headline


def _source(found: Difference) -> str:
    lines = [*found.program.settings, *found.program.lines(), _print(found)]
    if found.draws:
        lines.insert(0, "torch.manual_seed(0)")
    body = "\n".join(lines)
    # Base64 data could match an import's pattern by chance.
    code = re.sub(r"b64decode\('.*?'\)", "", body)
    imports = [line for sign, line in _IMPORTS.items() if re.search(sign, code)]
    return "\n".join([*imports, "import torch", "", body, ""])


def _print(found: Difference) -> str:
    if found.kind == "error":
        return 'print("no error")'
    if not found.output:
        return "print(result)"
    if found.index is None:
        return f"print({found.output}.dtype, tuple({found.output}.shape))"
    remark = f"  # float64 gives {found.expected}" if found.expected else ""
    return f"print({found.output}.reshape(-1)[{found.index}:{found.index + 4}].tolist()){remark}"


def _with_inputs(program: Program, *, made_up: bool) -> Program | None:
    """Returns the call with its inputs written as code, or None if they are too large for that.

    With `made_up`, a large input is replaced by random numbers in the same range.
    """
    sources = [_spelt_out(program.log, buffer, made_up) for buffer in program.call.buffers]
    if not all(sources):
        return None
    return replace(program, sources=tuple(sources))


def _spelt_out(log: Log, buffer: Buffer, made_up: bool) -> str:
    values, dtype = log.array(buffer.start, buffer.dtype, (buffer.count,)), f"dtype=torch.{buffer.dtype}"
    if values is None:
        return ""
    if len(values) > 1 and values.tobytes() == values[:1].tobytes() * len(values):
        return f"torch.tensor([{values[0]!s}], {dtype}).repeat({len(values)})"
    if len(values) <= MOST_LITERALS:
        return f"torch.tensor([{', '.join(map(str, values))}], {dtype})"
    if made_up:
        draw = _draw_like(values)
        return draw and f"torch.tensor([{draw} for _ in range({len(values)})], {dtype})"
    packed = zlib.compress(values.tobytes()) if values.nbytes <= 20 * MOST_PACKED_BYTES else b""
    if not 0 < len(packed) <= MOST_PACKED_BYTES:
        return ""
    data = f"zlib.decompress(base64.b64decode('{base64.b64encode(packed).decode()}'))"
    return f"torch.tensor(numpy.frombuffer({data}, '{values.dtype}').tolist(), {dtype})"


def _draw_like(values: Array) -> str:
    """Returns an expression that draws a random number in the range of `values`, or "" if there is none.

    It uses Python's generator, which gives the same numbers everywhere, unlike torch's.
    """
    finite = values[np.isfinite(values)]
    if not len(finite) or len(values) > MOST_MADE_UP or values.dtype.kind == "c":
        return ""
    if values.dtype.kind == "f":
        return f"random.uniform({finite.min():.3g}, {finite.max():.3g})"
    return f"random.randint({int(finite.min())}, {int(finite.max())})"

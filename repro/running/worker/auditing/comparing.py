"""Judges what compiled calls gave against what eager ones did, each against float64."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import torch

from ..messages import Request
from ..tracing.raw import Log
from .calls import dense
from .compiled import read
from .errors import Truth, measure

BARS = ((1e-4, 5),)
"""Compiled code is wrong if it is this many times as far from float64 as eager code, or rounding, can be."""
NO_YARDSTICK = 0.25
"""If eager is this far from float64, the runs have parted ways and say nothing of the compiler."""
_ORDER = ("same", "rounding", "unknown", "wrong")


class _Verdict(NamedTuple):
    verdict: str
    output: str = ""
    turn: int = 0
    eager_error: float | None = None
    compiled_error: float | None = None
    why: str = ""


def start(request: Request, log: Log, folder: str, name: str, nudged: dict[str, int]) -> None:
    """`nudged` names the float64 runs whose results were rounded at random, each with its nudges."""
    runs = {
        run: {key: rest for key, *rest in read(folder, run)} for run in ("eager", name, "float64", *nudged)
    }
    sites = defaultdict(list)
    for key, eager in runs["eager"].items():
        if key in runs[name]:
            noise = [(runs[run][key][0], size) for run, size in nudged.items() if key in runs[run]]
            found = _judge(eager, runs[name][key], runs["float64"].get(key), noise)
            sites[key[:2]].append(found._replace(turn=key[2], output=key[3]))
        elif key[3].startswith("result"):
            sites[key[:2]].append(_Verdict("unknown", key[3], key[2], why="the compiled run did not give it"))
    for (file, line), verdicts in sites.items():
        calls = len({one.turn for one in verdicts})
        gradients = sum(one.output.startswith("the gradient") for one in verdicts)
        worst = max(verdicts, key=_rank)
        if worst.verdict == "rounding" and (worst.eager_error or 0) > NO_YARDSTICK:
            worst = worst._replace(verdict="unknown", why="eager is far from float64 itself")
        log.write(type="Compared", file=file, line=line, calls=calls, gradients=gradients, **worst._asdict())


def _rank(found: _Verdict) -> tuple[int, bool, float]:
    """Among equals a result comes first, since the error of a gradient that is truly zero means nothing."""
    return _ORDER.index(found.verdict), found.output.startswith("result"), found.compiled_error or 0


def _judge(eager: Any, compiled: Any, wide: Any, noise: list[tuple[torch.Tensor, int]]) -> _Verdict:
    (expected, shape, has_drawn, _), (got, other_shape, *_) = eager, compiled
    if (shape, expected.dtype) != (other_shape, got.dtype):
        why = f"eager gives {expected.dtype} {list(shape)}, and compiled {got.dtype} {list(other_shape)}"
        return _Verdict("unknown" if has_drawn else "wrong", why=why)
    expected, got = dense(expected), dense(got)
    is_same = bool(((expected == got) | ((expected != expected) & (got != got))).all())
    if wide is None or wide[1] != shape:
        return _Verdict("same") if is_same else _Verdict("unknown", why="the float64 run did not give it")
    exact = dense(wide[0])
    slack = (expected - exact).abs()
    for values, size in noise:
        slack = torch.max(slack, (dense(values) - exact).abs() / size) if len(values) == len(exact) else slack
    truth = Truth(exact, slack, wide[3], 0.0, 0.0)
    ours, theirs = (measure("", one, truth, BARS) for one in (expected, got))
    if ours is None or theirs is None:
        return _Verdict("same") if is_same else _Verdict("unknown", why="float64 gives no finite value")
    found = _Verdict("same" if is_same else "rounding", "", 0, ours.error, theirs.error)
    if theirs.is_wrong and has_drawn:
        return found._replace(verdict="unknown", why="it draws random numbers, perhaps others when compiled")
    if theirs.is_wrong:
        return found._replace(verdict="wrong")
    return found

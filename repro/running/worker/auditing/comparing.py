"""Compares the results of compiled calls with eager ones, by how far each is from float64."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import torch

from ..messages import Request
from ..tracing.raw import Log
from .calls import dense, is_float_or_complex
from .compiled import GRADIENT, INPUT, read
from .errors import Truth, measure, rms

THRESHOLDS = ((1e-4, 5),)
"""A compiled result is wrong if its relative error is at least 1e-4, and at least 5 times the allowed one.

The allowed error comes from eager mode's own error, and from what rounding alone can cause.
"""
DIVERGED = 0.25
"""If eager's own relative error against float64 exceeds this, the runs say nothing about the compiler."""
OTHER_INPUTS = 0.01
"""A call is not judged if its inputs differ by more than this fraction between eager and compiled runs."""
_ORDER = ("same", "rounding", "unknown", "wrong")


class _Verdict(NamedTuple):
    verdict: str
    output: str = ""
    turn: int = 0
    eager_error: float | None = None
    compiled_error: float | None = None
    why: str = ""


def start(request: Request, log: Log, folder: str, name: str, nudged: dict[str, int], ended: bool) -> None:
    """Compares the compiled run `name` with the eager run, and logs a verdict for each compiled function.

    `nudged` maps the name of each noisy float64 run to its noise level, in rounding errors. `ended` says that
    the compiled run finished normally, in which case a gradient missing from it is taken to be zero.
    """
    runs = {
        run: {key: rest for key, *rest in read(folder, run)} for run in ("eager", name, "float64", *nudged)
    }
    sites = defaultdict(list)
    unlike = {key[:3] for key, one in runs["eager"].items() if _is_another_input(key, one, runs[name])}
    for key, eager in runs["eager"].items():
        turn, output, compiled = key[2], key[3], runs[name].get(key)
        if output.startswith(INPUT) or key[:3] in unlike:
            continue
        if compiled is None and ended and output.startswith(GRADIENT):
            compiled = [torch.zeros_like(eager[0]), *eager[1:]]
        if compiled is not None:
            noise = [(runs[run][key][0], size) for run, size in nudged.items() if key in runs[run]]
            found = _judge(eager, compiled, runs["float64"].get(key), noise)
            sites[key[:2]].append(found._replace(turn=turn, output=output))
        elif not output.startswith(GRADIENT):
            sites[key[:2]].append(
                _Verdict("unknown", output, turn, why=f"the compiled run did not give {output}")
            )
    for key in unlike:
        sites.setdefault(key[:2], [_Verdict("unknown", why="its inputs differ from run to run")])
    for (file, line), verdicts in sites.items():
        calls = len({one.turn for one in verdicts if one.turn})
        gradients = sum(one.output.startswith(GRADIENT) for one in verdicts)
        worst = max(verdicts, key=_rank)
        if worst.verdict == "rounding" and (worst.eager_error or 0) > DIVERGED:
            worst = worst._replace(verdict="unknown", why="eager is far from float64 itself")
        log.write(type="Compared", file=file, line=line, calls=calls, gradients=gradients, **worst._asdict())


def _is_another_input(key: Any, eager: Any, compiled_run: Any) -> bool:
    if not (key[3].startswith(INPUT) and key in compiled_run):
        return False
    if eager[1] != compiled_run[key][1]:
        return True
    ours, theirs = (torch.nan_to_num(dense(one[0]), 0, 0, 0) for one in (eager, compiled_run[key]))
    return rms(ours - theirs) > OTHER_INPUTS * rms(ours)


def _rank(found: _Verdict) -> tuple[int, bool, float]:
    """Returns a key that is largest for the worst verdict.

    On a tie, a returned value is reported before a gradient, since a true gradient may be zero, which makes
    its relative error meaningless.
    """
    return _ORDER.index(found.verdict), found.output.startswith("result"), found.compiled_error or 0


def _judge(eager: Any, compiled: Any, wide: Any, noise: list[tuple[torch.Tensor, int]]) -> _Verdict:
    (expected, shape, has_drawn, _), (got, other_shape, *_) = eager, compiled
    if (shape, expected.dtype) != (other_shape, got.dtype):
        why = f"eager gives {expected.dtype} {list(shape)}, and compiled {got.dtype} {list(other_shape)}"
        return _Verdict("unknown" if has_drawn else "wrong", why=why)
    are_integers = not is_float_or_complex(expected)
    expected, got = dense(expected), dense(got)
    is_same = bool(((expected == got) | ((expected != expected) & (got != got))).all())
    if wide is None or wide[1] != shape:
        return _Verdict("same") if is_same else _Verdict("unknown", why="the float64 run did not give it")
    exact = dense(wide[0])
    slack = (expected - exact).abs()
    for values, size in noise:
        slack = torch.max(slack, (dense(values) - exact).abs() / size) if len(values) == len(exact) else slack
    truth = Truth(exact, slack, wide[3], 0.0, 0.0)
    ours, theirs = (measure("", one, truth, THRESHOLDS) for one in (expected, got))
    if ours is None or theirs is None:
        return _Verdict("same") if is_same else _Verdict("unknown", why="float64 gives no finite value")
    found = _Verdict("same" if is_same else "rounding", "", 0, ours.error, theirs.error)
    if theirs.is_wrong and has_drawn:
        return found._replace(verdict="unknown", why="it draws random numbers, perhaps others when compiled")
    if theirs.is_wrong:
        return found._replace(verdict="wrong")
    if are_integers and not is_same:
        return found._replace(
            verdict="unknown", why="its integers differ, which is wrong unless they come from floats"
        )
    return found

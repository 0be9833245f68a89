"""Runs one function from the `CHECKS` of a documented bug's reproducer.py.

The function gets either torch's own operators or the fixed ones. To compare their speed, it runs with each.
"""

from __future__ import annotations

import importlib
import math
import time
from typing import Any, Callable

from .fixing import Applied, Function, Operators
from .messages import Facts
from .supervisor import Run
from .targets import execute, skipped

# The first round pays for loading and warming up, so it is never the only one.
_FEWEST_ROUNDS, _MOST_ROUNDS, _TIMING_SECONDS = 2, 20, 2.0


def run_check(run: Run) -> Facts:
    request, call = run.request, run.request.check
    assert call is not None
    checks = {str(name): check for name, check in execute(request, "reproducer").CHECKS.items()}
    torch = importlib.import_module("torch")
    if call.device == "cuda" and not torch.cuda.is_available():
        return skipped("no CUDA device that this build can use")

    def check(ops: Any) -> Any:
        return checks[call.name](ops, call.size, call.device, call.seed)

    if not request.fixed:
        return _counts(check(torch))
    operators = Operators(torch, request)
    if call.timed:
        return _timings(check, operators, torch.cuda.synchronize if call.device == "cuda" else lambda: None)
    applied = Applied(run)

    def noting(name: str, function: Function, args: Any, kwargs: Any) -> Any:
        applied.note(name)
        return function(*args, **kwargs)

    return _counts(check(operators.ops(noting, fixed=True)))


def _timings(check: Callable[[Any], Any], operators: Operators, finish: Callable[[], None]) -> Facts:
    """Times the check without and with the fixes, counting only the operators that have a fix.

    Returns the fastest round of each.
    """
    spent: list[float] = []

    def timing(name: str, function: Function, args: Any, kwargs: Any) -> Any:
        finish()
        start = time.perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            finish()
            spent.append(time.perf_counter() - start)

    best = dict.fromkeys(("stock", "fixed"), float("inf"))
    deadline = time.perf_counter() + _TIMING_SECONDS
    for done in range(_MOST_ROUNDS):
        if done >= _FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for side in best:
            spent.clear()
            check(operators.ops(timing, fixed=side == "fixed"))
            best[side] = min(best[side], sum(spent))
    return Facts(value=best)


def _counts(result: Any) -> Facts:
    if isinstance(result, str):
        return skipped(result)
    if isinstance(result, dict):
        return _measured(result)
    try:
        errors, total, *more = result
        figures = {str(name): _plain(figure) for name, figure in (more[0] if more else {}).items()}
        if len(more) <= 1 and 0 <= int(errors) <= int(total):
            return Facts(value={"errors": int(errors), "total": int(total), "figures": figures})
    except (AttributeError, TypeError, ValueError):
        pass
    return skipped(f"the check must return (errors, total) with errors <= total, not {result!r:.80}")


def _measured(result: dict[str, Any]) -> Facts:
    """Converts a check's `{"error", "tolerance"}` into one trial, which fails if the error is too large."""
    figures = {str(name): _plain(figure) for name, figure in result.items()}
    dtype = str(figures.pop("dtype", "")).rpartition(".")[2]
    try:
        error, tolerance = abs(float(result["error"])), float(result["tolerance"])
    except (KeyError, TypeError, ValueError):
        error = tolerance = -1
    if not 0 <= tolerance < math.inf:
        return skipped(f"the check must return numbers as error and tolerance, not {result!r:.80}")
    del figures["error"], figures["tolerance"]
    size = {"error": error if math.isfinite(error) else None, "tolerance": tolerance, "dtype": dtype or None}
    return Facts(value={"errors": int(not error <= tolerance), "total": 1, "figures": figures, **size})


def _plain(figure: Any) -> Any:
    """Returns a value that a check reported as a finite number, None or a string, for strict JSON."""
    figure = figure.tolist() if hasattr(figure, "tolist") else figure
    finite = isinstance(figure, (int, float)) and abs(figure) < float("inf")
    return figure if finite or figure is None else str(figure)

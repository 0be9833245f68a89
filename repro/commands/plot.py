"""`repro plot`: the files that a result is drawn into."""

import re
from dataclasses import replace
from pathlib import Path

from repro.errors import UsageError
from repro.model.results import BisectResult, RunResult
from repro.render.curve_table import to_csv
from repro.render.curves import build_sweep, why_empty
from repro.render.pictures.curves import draw_curves
from repro.render.pictures.timeline import draw_timeline


def require_one_reproducer(result: RunResult, path: Path) -> RunResult:
    """The result without the rows of any script beside it."""
    targets = list(dict.fromkeys(row.target for row in result.results if row.checks))
    if not targets:
        raise UsageError(f"{path} has no checks to draw. Save one with `repro plot TARGET --out DIR`.")
    if len(targets) > 1:
        raise UsageError(
            f"{path} has {len(targets)} targets. Save one with `repro plot {targets[0]} --out DIR`."
        )
    if reason := why_empty(result):
        raise UsageError(f"{path} has no measurement to draw. {reason}")
    return replace(result, results=tuple(row for row in result.results if row.target == targets[0]))


def draw_result(result: RunResult | BisectResult, out: Path | None) -> list[Path]:
    """Every format into the folder; without one, a PNG named after the target into the current folder."""
    if result.command == "bisect":
        paths = _paths(result.target, "timeline", out)
        for path in paths:
            draw_timeline(result, path)
        return paths
    sweep = build_sweep(result)
    paths = _paths(sweep.target, "error-rate", out)
    draw_curves(sweep, result.machine, paths)
    if out:
        paths.append(out / "error-rate.csv")
        paths[-1].write_text(to_csv(result), "utf-8", errors="backslashreplace")
    return paths


def _paths(target: str, picture: str, out: Path | None) -> list[Path]:
    if out:
        return [out / f"{picture}.png", out / f"{picture}.svg"]
    name = re.sub(r"[^\w-]+", "-", Path(target).stem)[:60].strip("-")
    return [Path(f"{name or 'repro'}-{picture}.png")]

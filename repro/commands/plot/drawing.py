"""Writes a result's picture files, and the CSV of an error curve."""

import re
from pathlib import Path

from repro.model.results import BisectResult, RunResult
from repro.render.curve_table import to_csv
from repro.render.curves import build_sweep
from repro.render.pictures.curves import draw_curves
from repro.render.pictures.timeline import draw_timeline


def draw_result(result: RunResult | BisectResult, out: Path | None) -> list[Path]:
    """Draws the result in every format into `out`, and returns the files' paths.

    Without `out`, it draws one PNG, named after the target, into the current folder.
    """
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

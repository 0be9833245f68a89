"""Runs `repro plot`: draws a documented bug's error at each problem size, or draws a saved result."""

from dataclasses import dataclass, replace
from pathlib import Path

from repro.commands import saving
from repro.commands.documents import without_secrets
from repro.commands.options import PlotOptions, RunOptions
from repro.commands.plot.saved_result import read_result
from repro.errors import UsageError
from repro.model.results import BisectResult, RunResult
from repro.progress import Progress
from repro.render.curves import why_empty

DEFAULT_TRIALS = 5
PICTURES = {
    "bisect": ("timeline.png", "timeline.svg"),
    "run": ("error-rate.png", "error-rate.svg", "error-rate.csv"),
}


@dataclass(frozen=True)
class Plotted:
    result: RunResult | BisectResult
    measured: bool
    files: tuple[Path, ...] = ()
    why_empty: str | None = None


def plot(reference: str, options: PlotOptions, progress: Progress, *, draw_here: bool = True) -> Plotted:
    """Draws a saved result.json, or measures a reproducer (a file with CHECKS) at each size and draws that.

    Pictures go into `--out`. Without it, they go into the current folder if `draw_here` is true.
    """
    out, is_saved = options.out, reference.lower().endswith(".json")
    result = (
        _saved(Path(reference), options) if is_saved else _measured(reference, options, progress, draw_here)
    )
    if result.command == "run" and (reason := why_empty(result)):
        return Plotted(result, measured=True, why_empty=reason)

    if out and not _is_result_in(out, Path(reference)):
        saving.save(result, out)
    if not (out or draw_here):
        return Plotted(result, not is_saved)
    from repro.commands.plot.drawing import draw_result

    with saving.writing(out or Path.cwd(), PICTURES[result.command] if out else ()):
        return Plotted(result, not is_saved, tuple(draw_result(result, out)))


def require_one_reproducer(result: RunResult, path: Path) -> RunResult:
    """Checks that a saved run measured exactly one reproducer (a file with CHECKS), and keeps only its rows.

    Raises UsageError if it has no reproducer, several, or no measurement.
    """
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


def _saved(path: Path, options: PlotOptions) -> RunResult | BisectResult:
    if options.torch or options.env or options.device or options.threads or options.sizes or options.trials:
        raise UsageError("A saved result is drawn as it is. To measure anything else, name its target.")
    result = read_result(path)
    if result.command == "run":
        result = require_one_reproducer(result, path)
    in_place = options.out and _is_result_in(options.out, path)
    saving.prepare(options.out, [*PICTURES[result.command], *([] if in_place else [saving.RESULT_FILE])])
    return result


def _is_result_in(folder: Path, path: Path) -> bool:
    return (folder / saving.RESULT_FILE).resolve() == path.resolve()


def _measured(reference: str, options: PlotOptions, progress: Progress, draw_here: bool) -> RunResult:
    from repro.commands.run.matrix import run_matrix
    from repro.commands.run.timing import with_timings
    from repro.commands.setup import Setup
    from repro.model.point import Point
    from repro.targets.load import load_target
    from repro.targets.model import Reproducer

    target = load_target(reference, catalogues=options.catalogue)
    if not isinstance(target, Reproducer):
        raise UsageError(
            f"{reference} has no CHECKS, so it has no error rate. Put its code in a function "
            "check(ops, size, device, seed) that returns (errors, total), and add "
            'CHECKS = {"name": check}; `repro new NAME --script FILE` does that for you.'
        )
    saving.prepare(options.out, [*PICTURES["run"], saving.RESULT_FILE])
    saving.prepare(Path() if draw_here and not options.out else None)
    sweep = RunOptions(sizes=options.sizes or target.sizes, trials=options.trials or DEFAULT_TRIALS)
    with Setup(options, [target], progress) as setup:
        points = [Point(build) for build in setup.provider.select(options.torch)]
        with setup.runner() as runner:
            result = with_timings(run_matrix([target], points, runner, sweep), target, points, runner)
    return without_secrets(result, [reference], options)

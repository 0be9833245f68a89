"""`repro plot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli import options
from repro.errors import NoAnswerError, UsageError

if TYPE_CHECKING:
    from repro.model.results import BisectResult, RunResult
    from repro.targets.model import Reproducer

DEFAULT_TRIALS = 5


def command(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="TARGET",
            help="A catalogue name, a .py file with CHECKS, or a saved result.json to draw again.",
            autocompletion=options.complete_name,
        ),
    ],
    torch: options.Torch = None,
    envs: options.Envs = None,
    source: options.Source = options.SourceName.PYPI,
    index_url: options.IndexUrl = None,
    full: options.Full = False,
    with_: options.With = None,
    requirements: options.Requirements = None,
    device: options.Device = None,
    sizes: options.Sizes = None,
    trials: options.Trials = None,
    catalogues: options.Catalogues = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    max_output: options.MaxOutput = None,
    jobs: options.Jobs = None,
    sandbox: options.Sandbox = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Draw error rate against problem size, stock beside fixed.

    It runs 5 trials at each of the reproducer's sizes, and saves NAME-error-rate.png in the current folder.
    With --out it saves PNG, SVG, CSV and result.json there instead.
    """
    from repro.cli import output

    if reference.lower().endswith(".json"):
        if torch or envs or device or sizes or trials:
            raise UsageError("A saved result is drawn as it is. To measure anything else, name its target.")
        _redraw(Path(reference), out, as_json=as_json)
        return

    from repro.cli.setup import Setup
    from repro.commands.run import RunPlan, run_targets
    from repro.render.curves import why_empty
    from repro.render.terminal.console import print_json

    setup = Setup(
        envs, source, index_url, full, with_, requirements, device,
        timeout, max_memory, max_output, jobs, sandbox, cluster,
    )  # fmt: skip
    reproducer = _load_reproducer(reference, catalogues or [])
    plan = RunPlan(options.parse_sizes(sizes) or reproducer.sizes, trials or DEFAULT_TRIALS)
    if out or not as_json:
        output.prepare(out or Path())
    setup.agree_to_run([reproducer], yes=False)
    builds = setup.provider.select(torch)
    with setup.open_lab() as lab:
        result = run_targets([reproducer], builds, lab, plan)
    if reason := why_empty(result):
        if as_json:
            print_json(result)
        raise NoAnswerError(f"Nothing was measured. {reason}")
    if out:
        _save(result, out)
    _present(result, out, as_json=as_json)
    if result.problems:
        raise typer.Exit(NoAnswerError.exit_status)


def _load_reproducer(reference: str, catalogues: Sequence[Path]) -> "Reproducer":
    from repro.targets.load import load_target
    from repro.targets.model import Reproducer

    target = load_target(reference, catalogues=catalogues)
    if not isinstance(target, Reproducer):
        raise UsageError(
            f"{reference} has no CHECKS, so it has no error rate. Put its code in a function "
            "check(ops, size, device, seed) that returns (errors, total), and add "
            'CHECKS = {"name": check}; `repro new NAME --script FILE` does that for you.'
        )
    return target


def _redraw(path: Path, out: Path | None, *, as_json: bool) -> None:
    from repro.cli import output
    from repro.commands.plot import require_one_reproducer
    from repro.commands.saved_result import read_result

    result = read_result(path)
    if result.command == "run":
        result = require_one_reproducer(result, path)
    output.prepare(out)
    if out and (out / "result.json").resolve() != path.resolve():
        _save(result, out)
    _present(result, out, as_json=as_json)


def _save(result: "RunResult | BisectResult", out: Path) -> None:
    import json

    from repro.cli import output

    with output.writing(out):
        (out / "result.json").write_text(json.dumps(result.to_json(), indent=2) + "\n", "utf-8")


def _present(result: "RunResult | BisectResult", out: Path | None, *, as_json: bool) -> None:
    """Files come first, so that a reader who closes the pipe early does not cost the picture."""
    from repro.cli import output
    from repro.render.curves import build_sweep
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.curves import show_sweep

    paths = []
    if out or not as_json:
        from repro.commands.plot import draw_result

        with output.writing(out or Path.cwd()):
            paths = draw_result(result, out)
    if as_json:
        print_json(result)
    elif result.command == "run":
        show_sweep(make_console(), build_sweep(result))
    if paths:
        ConsoleProgress().notice(f"Saved {', '.join(map(str, paths))}")

"""`repro shrink`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli import options
from repro.errors import UsageError

if TYPE_CHECKING:
    from repro.model.point import Build

_EXIT_STATUS = {"finished": 0, "never": 1, "interrupted": 130}


def command(
    reference: options.TargetArgument,
    torch: Annotated[
        str | None,
        typer.Option(
            "--torch", metavar="SPEC", help="A release with the bug.  [default: the reporter's, or yours]"
        ),
    ] = None,
    good: Annotated[
        str | None,
        typer.Option("--good", metavar="V", help="A release on which the script must keep passing."),
    ] = None,
    match: options.Match = None,
    runs: options.Runs = None,
    envs: options.Envs = None,
    source: options.Source = options.SourceName.PYPI,
    index_url: options.IndexUrl = None,
    full: options.Full = False,
    with_: options.With = None,
    requirements: options.Requirements = None,
    device: options.Device = None,
    catalogues: options.Catalogues = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    max_output: options.MaxOutput = None,
    jobs: options.Jobs = None,
    sandbox: options.Sandbox = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Cut a script down to the least that still shows its bug.

    The script goes to stdout, and with --out to shrunk.py. Ctrl-C gives the best one so far.
    """
    from repro.builds.provider import Provider
    from repro.cli import output
    from repro.cli.setup import Setup
    from repro.commands.shrink import ShrinkPlan, shrink_script, shrinkable
    from repro.render.terminal.console import print_json
    from repro.render.terminal.shrink import shrink_summary
    from repro.render.text import inert
    from repro.targets.load import load_target

    setup = Setup(
        envs, source, index_url, full, with_, requirements, device,
        timeout, max_memory, max_output, jobs, sandbox,
    )  # fmt: skip
    script = shrinkable(load_target(reference, catalogues=catalogues or (), device=setup.device_name))
    output.prepare(out)
    setup.agree_to_run([script], yes=yes)
    releases = Provider(setup.build_options, setup.progress)
    plan = ShrinkPlan(
        _one(setup.provider.select(torch or (None if envs else script.version_hint)), "--torch or --env"),
        _one(releases.select(good), "--good") if good else None,
        match,
        runs or 1,
    )
    with setup.open_lab() as lab:
        result = shrink_script(script, setup.provider, lab, plan)

    if as_json:
        print_json(result)
    elif result.status != "never":
        print(inert(result.script) if script.untrusted else result.script, end="", flush=True)
    for line in (shrink_summary(result), *result.notes):
        setup.progress.notice(line)
    if out:
        with output.writing(out):
            (out / "result.json").write_text(json.dumps(result.to_json(), indent=2) + "\n", "utf-8")
            if result.status != "never":
                file = _destination(out, script.path)
                file.write_text(result.script, "utf-8")
                setup.progress.notice(f"Wrote {file}")
    raise typer.Exit(_EXIT_STATUS[result.status])


def _one(builds: "list[Build]", option: str) -> "Build":
    if len(builds) > 1:
        found = ", ".join(build.label for build in builds[:4]) + ", ..." * (len(builds) > 4)
        raise UsageError(f"Shrinking needs one build, but there are {found}. Choose one with {option}.")
    return builds[0]


def _destination(folder: Path, original: Path | None) -> Path:
    file = folder / "shrunk.py"
    return folder / "shrunk_again.py" if original and file.exists() and file.samefile(original) else file

"""`repro writeup`."""

from typing import Annotated

import typer

from repro.cli import options

DEFAULT_TRIALS = 10


def command(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A catalogue entry.", autocompletion=options.complete_name)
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
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Measure an entry again, and refresh its write-up.

    The timeline runs every release, unless --torch or --env names fewer. The curves take 10 trials at each
    size, on the releases around each change and on the newest. The prose is left as it is.
    """
    from repro.cli import output
    from repro.cli.setup import Setup
    from repro.commands.run import RunPlan
    from repro.commands.writeup import measure, require_rewritable, rewrite
    from repro.model.results import WriteupResult
    from repro.render.terminal.console import print_json
    from repro.render.text import inert
    from repro.targets.catalogue.entries import load_entry

    setup = Setup(
        envs, source, index_url, full, with_, requirements, device,
        timeout, max_memory, jobs=jobs, cluster=cluster,
    )  # fmt: skip
    entry = load_entry(name, catalogues or [])
    plan = RunPlan(options.parse_sizes(sizes), trials or DEFAULT_TRIALS)
    require_rewritable(entry)
    builds = setup.provider.select(torch if torch is not None or envs else "all")
    with setup.open_lab() as lab:
        missing = sum(lab.executor.install_cost(build) > 0 for build in builds)
        if missing and torch is None:
            setup.progress.notice(
                f"{missing} of {len(builds)} releases must be fetched. --torch chooses fewer."
            )
        history, curves = measure(entry, builds, lab, plan)
    with output.writing(entry.path.parent):
        files = rewrite(entry, history, curves)
    if as_json:
        print_json(WriteupResult(target=name, files=tuple(map(str, files))))
    else:
        print(inert(f"Rewrote {', '.join(file.name for file in files)} in {entry.path.parent}"))

"""The commands whose results are kept as samples, and what is noted of each."""

import csv
import json

from released.stage import as_json

HELP = [
    *("", "run", "bisect", "plot", "shrink", "suspects", "list", "new", "writeup"),
    *("envs", "envs list", "envs install", "envs remove", "envs prune"),
]

ENTRY = "every-key --catalogue catalogue"
# Each has an exit status, and is run with --json in a new folder.
DOCUMENTS = {
    "run-script": (0, "run fails.py --torch >=2 --runs 2 --out out"),
    "run-match": (0, "run fails.py --torch 2.2 --match elsewhere"),
    "run-reproducer": (0, f"run {ENTRY} crashes.py --torch 2.2.0 --sizes 10 --trials 2 --device cpu"),
    "run-check": (0, f"run --check {ENTRY} --torch 2.1.0,2.2.0 --device cpu"),
    "run-check-unexpected": (1, "run --check entry --catalogue stale --torch latest --device cpu"),
    "run-unreadable": (0, "run backlog --torch latest"),
    "run-uninstallable": (3, "run passes.py --torch 1.9.0"),
    "run-new-entry": (0, "run --check made-by-new --catalogue catalogue --env <venv> --device cpu"),
    "bisect-failure": (
        0,
        "bisect fails.py --from 2.0.0 --all --runs 2 --repo pytorch --confirm-full --out out",
    ),
    "bisect-output": (0, "bisect prints.py --from 2.1.0 --to 2.2.0 --runs 2"),
    "bisect-flaky": (0, "bisect flaky.py --from 2.1.0 --to 2.2.0 --bad 2.2.0"),
    "bisect-never": (1, "bisect fails.py --from 2.3.0 --runs 2"),
    "bisect-inconclusive": (3, "bisect fails.py --to 2.0.0 --runs 2"),
    "shrink": (0, "shrink fails.py --torch 2.2.0 --good 2.1.0 --out out"),
    "suspects": (0, "suspects fails.py --repo pytorch --from 2.1.0 --to 2.2.0"),
    "plot": (0, f"plot {ENTRY} --torch 2.1.0,2.2.0 --trials 2 --device cpu --out out"),
    "plot-saved-run": (0, "plot results/run.json --out out"),
    "plot-saved-bisect": (0, "plot results/bisect.json --out out"),
    "list": (2, "list --catalogue catalogue --catalogue broken"),
    "writeup": (0, f"writeup {ENTRY} --torch 2.2.0 --sizes 1000 --trials 1 --device cpu"),
}
# These follow one another, from an empty cache.
ENVS = {
    "envs-install": (0, "envs install 2.1.0 --torch 2.2.0"),
    "envs-install-problem": (3, "envs install 1.9.0"),
    "envs-list": (0, "REPRO_CACHE_LIMIT=5GB envs list"),
    "envs-list-all": (0, "envs list --torch all"),
    "envs-remove": (0, "envs remove 2.1.0"),
    "envs-prune": (0, "envs prune --all"),
}


def observe(stage, status, command):
    """What a program would get from the command: its document, its files, and the rows of its tables."""
    before = set(stage.folder.rglob("*"))
    document = json.loads(stage.hide(stage.run(as_json(command), status)))
    written = {
        str(path.relative_to(stage.folder)): path
        for path in sorted(set(stage.folder.rglob("*")) - before)
        if path.is_file() and not path.is_relative_to(stage.folder / "pytorch")
    }
    if "out/result.json" in written and "results/" not in command:
        assert json.loads(stage.hide(written["out/result.json"].read_text())) == document
    return {"document": document, "files": {name: _contents(stage, path) for name, path in written.items()}}


def _contents(stage, path):
    assert path.stat().st_size, f"{path} is empty"
    if path.suffix == ".csv":
        return list(csv.DictReader(stage.hide(path.read_text()).splitlines()))
    return "written"

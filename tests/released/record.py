"""Writes the samples that are missing, by running the released executable. See README.md."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from released.commands import DOCUMENTS, ENTRY, ENVS, HELP, observe
from released.stage import SAMPLES, Stage, publish
from released.stored import JOURNALS, PYTHON, cache_places, journal_place
from support.index import FakeIndex

RESULTS = {
    "run": f"run {ENTRY} --torch 2.0.0,2.1.0,2.2.0 --sizes 10,1000 --trials 2",
    "bisect": "bisect fails.py --from 2.0.0",
}


def save(name, make, *arguments):
    path = SAMPLES / name
    if not path.exists():
        made = make(*arguments)
        path.parent.mkdir(exist_ok=True)
        path.write_text(made if isinstance(made, str) else json.dumps(made, indent=1) + "\n")
        print("Wrote", name)


def result(stage, command):
    stage.run(f"{command} --out out")
    return stage.hide((stage.folder / "out/result.json").read_text())


def document(stage, status, command):
    """Without the names of this machine's own environments, or the built-in entries' measurements."""
    seen = observe(stage, status, command)
    found = seen["document"]
    if "installed" in found:
        found["installed"] = [own for own in found["installed"] if own["path"] == "<venv>"]
    if "entries" in found:
        found["entries"] = [
            entry if entry["folder"].startswith("<home>") else {"name": entry["name"]}
            for entry in found["entries"]
        ]
    return json.loads(re.sub(r'("label": "[^" ]+) \([^"]+\)"', r'\1 (venv)"', json.dumps(seen)))


def journal(stage, case):
    stage.interrupt(case.command, case.at)
    path, task = journal_place(stage, case)
    text = path.read_text()
    assert {json.loads(line)["task"] for line in text.split("\n")[1:]} == {task}, "The recipe is wrong."
    stage.places |= {"<task>": task} | PYTHON
    return stage.hide(text)


def cache(stage):
    """Every file and link but bytecode and the installers' own caches. Python's scripts are left empty."""
    stage.run("envs install 2.2.0")
    stage.places |= cache_places(stage)
    tree = {}
    for path in sorted(stage.cache.rglob("*")):
        name = str(path.relative_to(stage.cache))
        if name.startswith("installers") or "__pycache__" in name:
            continue
        if path.is_symlink():
            tree[name] = {"link": os.readlink(path)}
        elif path.is_file():
            tree[name] = {"text": "" if path.name.lower().startswith("activate") else path.read_text()}
        elif not any(path.iterdir()):
            tree[name] = {}
    return json.loads(stage.hide(json.dumps(tree)))


def record(executable, root, index):
    def stage(cache="shared"):
        return Stage(Path(tempfile.mkdtemp(dir=root)), index, root / cache, executable)

    (SAMPLES / "results").mkdir(exist_ok=True)
    if not (entry := SAMPLES / "catalogue/made-by-new").exists():
        (maker := stage()).run(f"new {entry.name} --catalogue catalogue")
        shutil.copytree(maker.folder / "catalogue" / entry.name, entry)
    for command in HELP:
        save(f"help/{'-'.join(['repro', *command.split()])}.txt", stage().run, f"{command} --help")
    for name, command in RESULTS.items():
        save(f"results/{name}.json", result, stage(), command)
    for name, case in DOCUMENTS.items():
        save(f"json/{name}.json", document, stage(), *case)
    for name, case in ENVS.items():
        save(f"json/{name}.json", document, stage("envs"), *case)
    for name, case in JOURNALS.items():
        save(f"journals/{name}.jsonl", journal, stage(), case)
    save("cache.json", cache, stage("one-release"))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore Ctrl-C.
    with tempfile.TemporaryDirectory() as root, FakeIndex() as index:
        publish(index)
        record(Path(sys.argv[1]).absolute(), Path(root), index)

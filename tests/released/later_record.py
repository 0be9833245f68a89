"""Writes the samples of commit 5c7d9e8 that are missing, by running its executable. See README.md."""

import json
import signal
import sys
import tempfile
import zipfile
from pathlib import Path

from released.later_commands import KEEP, LATER_DOCUMENTS, LATER_HELP, WITH_PROJECT, doctor, observe_later
from released.later_stage import LATER_SAMPLES, LaterStage, publish_later
from released.later_stored import RUNS, key_places
from released.record import save
from released.stored import PYTHON
from support.index import FakeIndex


def log(stage, case):
    stage.interrupt(case.command(), case.at)
    text = max((stage.cache / "runs-v2").iterdir()).read_text()
    keys = key_places(stage, case, stage.variables | {"STALL_AT": str(case.at)})
    assert {json.loads(line)["key"] for line in text.split("\n")[1:]} == {*keys.values()}, (
        "The recipe is wrong."
    )
    stage.places |= keys | PYTHON
    return stage.hide(text)


def project(stage):
    stage.run(WITH_PROJECT)
    (path,) = stage.cache.glob("projects-v1/*/*")
    with zipfile.ZipFile(path) as wheel:
        members = {name: wheel.read(name).decode() for name in wheel.namelist()}
    return {"path": str(path.relative_to(stage.cache)), "members": members}


def written(stage):
    stage.run(KEEP)
    files = sorted(path for path in (stage.folder / "kept").rglob("*") if path.is_file())
    return {str(path.relative_to(stage.folder)): path.read_text() for path in files}


def record(executable, root, index):
    def sample(name, make, *arguments):
        stage = LaterStage(Path(tempfile.mkdtemp(dir=root)), index, root / "cache", executable)
        save(LATER_SAMPLES / name, make, stage, *arguments)

    LATER_SAMPLES.mkdir(exist_ok=True)
    for command in LATER_HELP:
        sample(f"help/{'-'.join(['repro', *command.split()])}.txt", LaterStage.run, f"{command} --help")
    for name, case in LATER_DOCUMENTS.items():
        sample(f"json/{name}.json", observe_later, *case)
    sample("json/envs-doctor.json", doctor)
    sample("project.json", project)
    sample("written.json", written)
    for name, case in RUNS.items():
        sample(f"runs/{name}.jsonl", log, case)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore Ctrl-C.
    with tempfile.TemporaryDirectory() as root, FakeIndex() as index:
        publish_later(index)
        record(Path(sys.argv[1]).absolute(), Path(root), index)

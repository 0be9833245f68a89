"""What commit 5c7d9e8 added still gives the same documents, and what it stored is used, not made again."""

import json
import time
import zipfile

import pytest
from released.later_commands import KEEP, LATER_DOCUMENTS, WITH_PROJECT, doctor, observe_later
from released.later_stage import LATER_SAMPLES, LaterStage, publish_later
from released.later_stored import RUNS, key_places
from released.matching import LOOSE, differences
from released.stored import PYTHON
from support.index import FakeIndex

# A search may take another route to the same answer, and a measurement another number of samples.
HOW_OFTEN = {"runs", "bad_runs", "samples"}


@pytest.fixture(scope="module")
def later_index():
    with FakeIndex() as index:
        publish_later(index)
        yield index


@pytest.fixture(scope="module")
def later_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def stage(tmp_path, later_index, later_cache):
    return LaterStage(tmp_path, later_index, later_cache)


def sample(name):
    return json.loads((LATER_SAMPLES / name).read_text())


@pytest.mark.parametrize("name", LATER_DOCUMENTS)
def test_a_command_keeps_its_promises(stage, name):
    loose = LOOSE | {"time"} | (HOW_OFTEN if name.startswith("bisect") else set())
    today = observe_later(stage, *LATER_DOCUMENTS[name])
    assert list(differences(sample(f"json/{name}.json"), today, loose, name)) == []


def test_the_doctor_keeps_its_shape(stage):
    assert list(differences(sample("json/envs-doctor.json"), doctor(stage))) == []


def resume(stage, name):
    """The result of resuming from the sample, and the number of runs that it held."""
    stage.places |= key_places(stage, RUNS[name], stage.variables) | PYTHON
    text = stage.fill((LATER_SAMPLES / f"runs/{name}.jsonl").read_text())
    (stage.cache / "runs-v2").mkdir(exist_ok=True)
    (stage.cache / f"runs-v2/{time.time_ns()}-1.jsonl").write_text(text)
    return stage.json(RUNS[name].command("--resume")), text.count("\n")


@pytest.mark.parametrize("name", ["run-script", "run-command"])
def test_a_run_resumes(stage, name):
    result, _ = resume(stage, name)
    assert [(row["runs"], row["bad_runs"]) for row in result["results"]] == [(3, 3), (3, 2)]


def test_a_run_of_a_reproducer_resumes(stage):
    result, _ = resume(stage, "run-reproducer")
    assert [row["checks"][0]["trials"] for row in result["results"]] == [
        [[1, 10], [1, 10]],
        [[1, 10], [0, 10]],
    ]


def test_a_bisection_resumes(stage):
    result, saved = resume(stage, "bisect-script")
    assert sum(build["runs"] for build in result["builds"]) == saved + result["cost"]["runs"]
    changes = [(change["kind"], change["before"], change["after"]) for change in result["changes"]]
    assert changes == [("introduced", "2.1.0", "2.2.0")]


def test_an_unchanged_project_finds_its_wheel(stage):
    kept = sample("project.json")
    path = stage.cache / kept["path"]
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in kept["members"].items():
            wheel.writestr(name, text)
    planted = path.stat().st_mtime_ns

    (row,) = stage.json(WITH_PROJECT)["results"]

    assert row["verdict"] == "bad" and "AssertionError" in row["error"]
    assert {one: one.stat().st_mtime_ns for one in stage.cache.glob("projects-v1/*/*")} == {path: planted}


@pytest.mark.parametrize(("edit", "status"), [("", 0), ("mine\n", 2)])
def test_a_written_file_is_replaced_unless_the_user_edited_it(stage, edit, status):
    for name, text in sample("written.json").items():
        (stage.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage.folder / name).write_text(text + edit * name.endswith(".txt"))
    (stage.folder / "saves.py").write_text("open('answer.txt', 'w').write('new')\n")
    stage.run(KEEP, status)
    assert (stage.folder / "kept/2.2.0/answer.txt").read_text() == (f"41\n{edit}" if edit else "new")

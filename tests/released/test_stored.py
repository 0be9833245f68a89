"""Journals and a cache that the released version wrote are used, not made again."""

import json
from collections import Counter

import pytest
from released.stage import SAMPLES, Stage
from released.stored import JOURNALS, PYTHON, cache_places, journal_place
from support.index import FakeIndex


def plant_journal(stage, name):
    path, task = journal_place(stage, JOURNALS[name])
    stage.places |= {"<task>": task} | PYTHON
    text = stage.fill((SAMPLES / f"journals/{name}.jsonl").read_text())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def resume(stage, name):
    """The result of resuming from the sample, and the number of runs that it held for each version."""
    lines = plant_journal(stage, name).read_text().split("\n")[1:]
    saved = Counter(json.loads(line)["version"] for line in lines)
    return stage.json(f"{JOURNALS[name].command} --resume"), saved


def test_a_run_of_a_script_resumes(stage):
    result, _ = resume(stage, "run-script")
    assert stage.tallied() == ["2.2.0"]
    rows = [(row["version"], row["verdict"], row["runs"], row["bad_runs"]) for row in result["results"]]
    assert rows == [("2.1.0", "good", 3, 0), ("2.2.0", "bad", 3, 3)]


def test_a_run_of_a_reproducer_resumes(stage):
    result, _ = resume(stage, "run-reproducer")
    assert [run for run in stage.tallied() if run.endswith("stock")] == ["2.2.0 10 1 stock"]
    rows = [(row["verdict"], row["checks"][0]["trials"]) for row in result["results"]]
    assert rows == [("good", [[0, 10], [0, 10]]), ("bad", [[1, 10], [1, 10]])]


@pytest.mark.parametrize("name", ["bisect-script", "bisect-reproducer"])
def test_a_bisection_resumes(stage, name):
    result, saved = resume(stage, name)
    new = Counter(run.split()[0] for run in stage.tallied())
    assert {build["version"]: build["runs"] for build in result["builds"]} == saved + new
    assert result["cost"]["runs"] == new.total()
    changes = [(change["kind"], change["before"], change["after"]) for change in result["changes"]]
    assert changes == [("introduced", "2.1.0", "2.2.0")]


def test_a_journal_is_converted_once_and_then_the_store_has_its_runs(stage):
    journal, command = plant_journal(stage, "run-script"), f"{JOURNALS['run-script'].command} --resume"
    with journal.open("a") as lines:
        lines.write('\n{"format": 1, "bui')
    stage.interrupt(command, at=1)
    assert not journal.exists()
    # The script names this variable, so its value is one of a run's conditions.
    result = stage.json(f"STALL_AT=1 {command}")
    assert stage.tallied() == ["2.2.0", "2.2.0"]
    assert [(row["runs"], row["bad_runs"]) for row in result["results"]] == [(3, 0), (3, 3)]


@pytest.mark.parametrize("options", ["", "--resume --timeout 50", "--resume --threads 1"])
def test_a_journal_is_left_for_the_command_that_it_fits(stage, options):
    journal = plant_journal(stage, "run-script")
    stage.run(f"{JOURNALS['run-script'].command} {options}")
    assert (journal.exists(), len(stage.tallied())) == (True, 6)


def test_a_journal_stays_if_its_runs_cannot_be_saved(tmp_path, released_index):
    stage = Stage(tmp_path, released_index, tmp_path / "cache")
    journal = plant_journal(stage, "run-script")
    (stage.cache / "runs-v2").touch()
    stage.run(f"{JOURNALS['run-script'].command} --resume")
    assert journal.exists()


def test_a_cached_release_is_listed_and_run_without_the_index(tmp_path):
    with FakeIndex(companions=False) as empty:
        stage = Stage(tmp_path, empty, tmp_path / "cache")
        stage.places |= cache_places(stage)
        for name, item in json.loads(stage.fill((SAMPLES / "cache.json").read_text())).items():
            path = stage.cache / name
            (path.parent if item else path).mkdir(parents=True, exist_ok=True)
            if "link" in item:
                path.symlink_to(item["link"])
            elif "text" in item:
                path.write_text(item["text"])

        listed = stage.json("envs list --torch all")
        (row,) = stage.json("run prints.py --torch 2.2")["results"]

    assert [build["id"] for build in listed["environments"]] == [stage.fill("pypi-2.2.0@<index>-whole")]
    assert [build["version"] for build in listed["available"]] == ["1.9.0", "2.0.0", "2.1.0", "2.3.0"]
    assert (row["id"], row["verdict"], row["output"]) == (stage.fill("pypi-2.2.0@<index>"), "good", "41")
    assert empty.requests == []

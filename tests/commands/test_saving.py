"""No option replaces a file that we did not write."""

import json
from pathlib import Path
from unittest import mock

import pytest

import repro
from repro.commands import saving, written
from repro.errors import NoAnswerError, UsageError

WRITES = "import torch\nopen(torch.__version__ + '.txt', 'w').write('new')"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("report.md", {"out": "."}),
        ("result.json", {"out": "."}),
        ("2.1.0/notes.txt", {"keep": "."}),
        ("pom.xml", {"junit": "pom.xml"}),
    ],
)
def test_the_users_file_stops_the_command_before_it_runs(write, name, options):
    Path("2.1.0").mkdir()
    write(name, '{"mine": 1}')
    with pytest.raises(UsageError, match=f"{name} would be replaced"):
        repro.run(write("bug.py", WRITES), torch="2.1.0", **options)
    assert Path(name).read_text() == '{"mine": 1}'


def test_our_own_files_are_replaced_until_the_user_edits_one(write):
    options = {"torch": "2.1.0", "out": "out", "keep": "out", "junit": "out/tests.xml"}
    repro.run(write("bug.py", WRITES), **options)
    repro.run(write("bug.py", WRITES.replace(".txt", ".csv")), **options)
    assert [path.name for path in Path("out/2.1.0").iterdir()] == ["2.1.0.csv"]
    write("out/report.md", "my notes")
    with pytest.raises(UsageError, match=r"report\.md"):
        repro.run("bug.py", **options)


@pytest.mark.parametrize(("command", "name"), [("shrink", "shrunk.py"), ("run", "report.md")])
def test_a_result_without_its_record_can_be_saved_over_and_no_edit_is_lost(tmp_path, command, name):
    (tmp_path / "result.json").write_text(json.dumps({"schema": 1, "command": command}))
    (file := tmp_path / name).write_text(edited := "my edit\n### To repeat it\n")
    saving.prepare(tmp_path, [name])
    saving.save_files({name: b"new"}, tmp_path)
    assert (file.read_text(), file.with_stem(f"{file.stem}-yours-1").read_text()) == ("new", edited)


def test_another_program_s_result_is_not_moved(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"schema": 1, "accuracy": 0.9}))
    with pytest.raises(UsageError, match="would be replaced"):
        saving.prepare(tmp_path, ["result.json"])


def test_a_file_that_could_not_be_moved_aside_is_still_the_users(tmp_path):
    (report := tmp_path / "report.md").write_text("mine")
    with mock.patch.object(Path, "rename", side_effect=OSError), pytest.raises(NoAnswerError):
        saving.save_files({"report.md": b"ours"}, tmp_path)
    assert written.users_files(tmp_path, [report]) == [report]


def test_keep_deletes_nothing_in_a_folder_without_its_record(write):
    Path("out/2.1.0").mkdir(parents=True)
    write("out/result.json", json.dumps({"schema": 1, "command": "run"}))
    write("out/2.1.0/report.md", "mine")
    with pytest.raises(UsageError, match="would be replaced"):
        repro.run(write("bug.py", "import torch"), torch="2.1.0", keep="out")
    assert Path("out/2.1.0/report.md").read_text() == "mine"


def test_a_file_that_appears_during_the_work_is_moved_aside(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with saving.writing(tmp_path, ["report.md"]):
        (tmp_path / "report.md").write_text("ours")
    assert (tmp_path / "report-yours-1.md").read_text() == "mine"


def test_no_run_sees_what_another_has_kept(write):
    looks = "import glob\nassert not glob.glob('**/*.ckpt', recursive=True)\nopen('a.ckpt', 'w')"
    result = repro.run(write("bug.py", looks), torch="2.1.0,2.2.0", jobs=1, keep="kept")
    assert [row.verdict for row in result.results] == ["good", "good"] and Path("kept/2.2.0/a.ckpt").exists()

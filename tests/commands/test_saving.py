"""No option replaces a file that we did not write."""

import json
from pathlib import Path

import pytest

import repro
from repro.commands import saving, written
from repro.errors import UsageError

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


def test_a_folder_from_before_the_record_is_known_by_its_result(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"schema": 1, "command": "shrink"}))
    for name in ("shrunk.py", "report.md"):
        (tmp_path / name).write_text("")
    assert written.users_files(tmp_path, sorted(tmp_path.iterdir())) == [tmp_path / "report.md"]


def test_a_file_that_appears_during_the_work_is_moved_aside(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with saving.writing(tmp_path, ["report.md"]):
        (tmp_path / "report.md").write_text("ours")
    assert (tmp_path / "report-yours-1.md").read_text() == "mine"


def test_no_run_sees_what_another_has_kept(write):
    looks = "import glob\nassert not glob.glob('**/*.ckpt', recursive=True)\nopen('a.ckpt', 'w')"
    result = repro.run(write("bug.py", looks), torch="2.1.0,2.2.0", jobs=1, keep="kept")
    assert [row.verdict for row in result.results] == ["good", "good"] and Path("kept/2.2.0/a.ckpt").exists()


def test_a_redirected_result_does_not_make_the_users_report_ours(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"schema": 1, "command": "run"}))
    for text, is_theirs in (("My notes", True), ("## a\n\n### To repeat it\n", False)):
        (tmp_path / "report.md").write_text(text)
        assert bool(written.users_files(tmp_path, [tmp_path / "report.md"])) is is_theirs

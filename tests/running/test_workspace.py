"""A run reads the user's folder as it is, and changes nothing in it: with layers, and with a copy."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from support.benches import script

from repro.errors import UsageError
from repro.running.job import Job
from repro.running.sandbox import sandbox_problem
from repro.running.workspace import plan
from repro.running.workspace.copying import Size
from repro.running.workspace.layers import layering_problem

needs_sandbox = pytest.mark.skipif(sandbox_problem() is not None, reason=str(sandbox_problem()))
sandboxed_or_not = pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])


@pytest.fixture
def copying(monkeypatch):
    monkeypatch.setattr(plan, "layering_problem", lambda folders: "it is turned off")


@pytest.fixture(params=["layers", "copy"])
def either_way(request, tmp_path):
    if request.param == "copy":
        request.getfixturevalue("copying")
    elif problem := layering_problem((tmp_path,)):
        pytest.skip(problem)
    return request.param


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my bugs é"
    for name, text in {"data/a.csv": "1,2", "scripts/notes.txt": "kept", ".env": "secret"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def state(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_no_write_reaches_the_user_or_the_next_run(either_way, bench, project):
    (project / "scripts/link").symlink_to(project / "data/a.csv")
    (project / "scripts/helper.py").write_text("def read(): return open('../data/a.csv').read()")
    code = """
        import os, pathlib, shutil, torch, helper
        here = pathlib.Path(__file__).resolve().parent
        print(helper.read(), (here / "notes.txt").read_text(), sorted(os.listdir()))
        for name in ("no" + "tes.txt", here / "new.txt", "link", "../data/b.csv", __file__):
            open(name, "w").write("lost")
        shutil.rmtree("../data")
        os.symlink(here, "../data")
    """
    job = script(code, project / "scripts/bug.py")
    before = state(project)
    runs = [bench.run(job, fork=True) for _ in range(3)]
    listing = ["bug.py", "helper.py", "link", "notes.txt"]
    assert [(run.stdout, run.error) for run in runs] == [(f"1,2 kept {listing}\n", "")] * 3
    assert state(project) == before


def test_a_run_that_writes_nothing_can_be_repeated_by_forking(either_way, bench, project):
    (project / "helper.py").write_text("")
    job = script("import torch, helper", project / "bug.py")
    assert [bench.run(job, fork=True).forked for _ in range(3)] == [False, True, True]


def test_an_edited_source_stands_in_for_the_file(either_way, bench, project):
    job = script("import torch", project / "bug.py")
    for number in range(2):
        source = f"import torch\nprint(open(__file__).read()[-1])  # {number}"
        assert bench.run(replace(job, source=source), fork=True).stdout == f"{number}\n"
    assert job.path.read_text() == "import torch"


def test_a_full_path_among_the_arguments_is_protected_too(either_way, bench, project):
    code = "import sys\nopen(sys.argv[1].partition('=')[2], 'r+').write('lost')"
    job = script(code, project / "bug.py", arguments=(f"--out={project}/data/a.csv",), folder=project)
    assert bench.run(job).passed and (project / "data/a.csv").read_text() == "1,2"


@sandboxed_or_not
def test_what_it_wrote_can_be_kept(either_way, bench, project, tmp_path_factory, sandbox):
    code = """
        import os
        os.makedirs("out/deep")
        for name in ("out/deep/model.pt", "notes.txt", "../data/b.csv"):
            open(name, "w").write("new")
        os.symlink("/etc/passwd", "leak")
    """
    kept = tmp_path_factory.mktemp("kept")
    job = script(code, project / "scripts/bug.py", keep=kept, sandbox=sandbox, files=(project / "data",))
    assert bench.run(job).error == ""
    found = {str(path.relative_to(kept)): data for path, data in state(kept).items() if data is not False}
    assert found == dict.fromkeys(["out/deep/model.pt", "notes.txt", "_parent/data/b.csv"], b"new")


@needs_sandbox
@pytest.mark.parametrize(
    ("code", "named", "seen"),
    [
        ("", (), []),
        ("open('data/a.csv'); '.env'; 'data/../.env'", (), ["a.csv"]),
        ("import scripts", (), []),
        ("", ("scripts",), ["notes.txt"]),
    ],
)
def test_the_sandbox_shows_only_what_was_named(either_way, bench, project, code, named, seen):
    code = f"import os\nif False:\n    {code or 'pass'}\n"
    code += "'{}.{}'; '*'\nprint(sorted(name for _, _, names in os.walk(os.curdir) for name in names))"
    job = script(code, project / "bug.py", sandbox=True, files=tuple(project / name for name in named))
    assert bench.run(job).stdout == f"{sorted([*seen, 'bug.py'])}\n"


@needs_sandbox
def test_in_a_home_folder_no_string_names_a_file(bench, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    assert (
        bench.run(script("open('data/a.csv')", project / "bug.py", sandbox=True)).name == "FileNotFoundError"
    )


@needs_sandbox
def test_a_report_sees_only_the_users_files(bench, project):
    job = script("print(open('data/a.csv').read())", sandbox=True, folder=project)
    assert bench.run(job).name == "FileNotFoundError"
    assert bench.run(replace(job, files=(project / "data/a.csv",))).stdout == "1,2\n"


def test_a_huge_file_costs_nothing_under_a_layer_and_is_never_copied(either_way, bench, project):
    with open(project / "data/huge", "wb") as huge:
        huge.truncate(10**10)
    job = script(
        "import os, sys\nprint(os.path.getsize(sys.argv[1]))", project / "a.py", arguments=("data/huge",)
    )
    job = replace(job, kind="program", path=None, folder=project, arguments=("python", "a.py", "data/huge"))
    if either_way == "layers":
        assert bench.run(job).stdout == f"{10**10}\n"
    else:
        with pytest.raises(UsageError, match=r"over the limit of 500 MB.*it is turned off"):
            bench.run(job)
    os.unlink(huge.name)


def test_a_lone_script_runs_without_what_is_too_large_to_copy(copying, bench, project, monkeypatch):
    for limit in ("COPY_LIMIT", "SURROUNDINGS_LIMIT"):
        monkeypatch.setattr(plan, limit, Size(100, 100_000))
    (project / "data/large").write_bytes(bytes(200_000))
    job = script("import os\nprint(sorted(os.listdir()))", project / "bug.py")
    assert bench.run(job).stdout == "['.env', 'bug.py', 'scripts']\n"
    assert plan.plan_for(job).warning.startswith(f"Runs do not see {project / 'data'}:")


def test_a_command_cannot_write_above_its_folder_or_through_a_full_path(
    either_way, bench, project, monkeypatch
):
    notes = project / "scripts/notes.txt"
    monkeypatch.setenv("OUT", str(notes))
    (project / "scripts/check.sh").write_text(
        'for file in ../data/a.csv "$OUT" "${1#out=}"; do echo lost > "$file"; done'
    )
    before = state(project)
    job = Job("program", "", folder=project / "scripts", arguments=("sh", "-e", "check.sh", f"out={notes}"))
    assert bench.run(job).error == "" and state(project) == before


def test_the_root_folder_gets_a_copy_and_never_a_layer(monkeypatch):
    monkeypatch.setattr(plan, "entries_of", lambda folder: {})
    monkeypatch.setattr(plan, "COPY_LIMIT", Size(5, 1000))
    assert not plan.plan_for(Job("script", "pass", Path("/bug.py"))).in_place


def test_a_parent_that_is_too_large_to_copy_is_not_dropped_in_silence(copying, project, monkeypatch):
    monkeypatch.setattr(plan, "SURROUNDINGS_LIMIT", Size(2, 1000))
    assert (
        "Runs see only" in plan.plan_for(script("open('../data/a.csv')", project / "scripts/bug.py")).warning
    )


def test_a_lone_file_of_tests_names_no_folder_in_the_sandbox(project):
    job = script("mode = 'data'", project / "test_it.py", kind="suite", folder=project, sandbox=True)
    assert plan.plan_for(job) == plan.Plan(copied=(job.path,))


@sandboxed_or_not
def test_outputs_and_errors_show_the_user_s_own_paths(either_way, sandbox, bench, project):
    file = project / "scripts/bug.py"
    run = bench.run(replace(script("print(__file__)\nraise OSError(__file__)", file), sandbox=sandbox))
    assert run.stdout.strip() == run.message == str(file)

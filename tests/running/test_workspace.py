"""A run reads the user's files as they are, and changes none: with layers, and with a copy."""

import os
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from support.guards import needs_sandbox, use_way
from support.sessions import environment_with, script, session_on

from repro.errors import UsageError
from repro.running.job import Job
from repro.running.workspace import copying, plan
from repro.running.workspace.copying import CopyLimit
from repro.running.workspace.view import View

sandboxed_or_not = pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])
with_bubblewrap = pytest.mark.parametrize("either_way", ["layers", "copy"], indirect=True)
with_layers = pytest.mark.parametrize("either_way", ["layers"], indirect=True)
with_a_copy = pytest.mark.parametrize("either_way", ["copy", "landlock"], indirect=True)


@pytest.fixture(params=["layers", "copy", "landlock"])
def either_way(request, monkeypatch):
    use_way(monkeypatch, request.param)
    yield request.param
    plan.forget_plans()


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my bugs é"
    for name, text in {"data/a.csv": "1,2", "scripts/notes.txt": "kept", ".env": "secret"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def state(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_no_write_reaches_the_user_or_the_next_run(either_way, session, project):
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
    runs = [session.run(job, fork=True) for _ in range(3)]
    listing = ["bug.py", "helper.py", "link", "notes.txt"]
    assert [(run.stdout, run.error) for run in runs] == [(f"1,2 kept {listing}\n", "")] * 3
    assert state(project) == before


def test_a_run_that_writes_nothing_can_be_repeated_by_forking(either_way, session, project):
    (project / "helper.py").write_text("")
    job = script("import torch, helper", project / "bug.py")
    assert [session.run(job, fork=True).forked for _ in range(3)] == [False, True, True]


def test_an_edited_source_stands_in_for_the_file(either_way, session, project):
    job = script("import torch", project / "bug.py")
    for number in range(2):
        source = f"import torch\nprint(open(__file__).read()[-1])  # {number}"
        assert session.run(replace(job, source=source), fork=True).stdout == f"{number}\n"
    assert job.path.read_text() == "import torch"


def test_a_full_path_among_the_arguments_is_protected_too(either_way, session, project):
    code = "import sys\nopen(sys.argv[1].partition('=')[2], 'r+').write('lost')"
    job = script(code, project / "bug.py", arguments=(f"--out={project}/data/a.csv",), folder=project)
    assert session.run(job).passed and (project / "data/a.csv").read_text() == "1,2"


@sandboxed_or_not
def test_what_it_wrote_can_be_kept(either_way, session, project, tmp_path_factory, sandbox):
    code = """
        import os
        os.makedirs("out/deep")
        for name in ("out/deep/model.pt", "notes.txt", "../data/b.csv"):
            open(name, "w").write("new")
        os.symlink("/etc/passwd", "leak")
    """
    kept = tmp_path_factory.mktemp("kept")
    job = script(code, project / "scripts/bug.py", keep=kept, sandbox=sandbox, files=(project / "data",))
    assert session.run(job).error == ""
    found = {str(path.relative_to(kept)): data for path, data in state(kept).items() if data is not False}
    assert found == dict.fromkeys(["out/deep/model.pt", "notes.txt", "_parent/data/b.csv"], b"new")


@needs_sandbox
@with_bubblewrap
@pytest.mark.parametrize(
    ("code", "named", "seen"),
    [
        ("", (), []),
        ("open('data/a.csv'); '.env'; 'data/../.env'", (), ["a.csv"]),
        ("import scripts", (), []),
        ("", ("scripts",), ["notes.txt"]),
    ],
)
def test_the_sandbox_shows_only_what_was_named(either_way, session, project, code, named, seen):
    code = f"import os\nif False:\n    {code or 'pass'}\n"
    code += "'{}.{}'; '*'\nprint(sorted(name for _, _, names in os.walk(os.curdir) for name in names))"
    job = script(code, project / "bug.py", sandbox=True, files=tuple(project / name for name in named))
    assert session.run(job).stdout == f"{sorted([*seen, 'bug.py'])}\n"


@needs_sandbox
def test_in_a_home_folder_no_string_names_a_file(session, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    assert (
        session.run(script("open('data/a.csv')", project / "bug.py", sandbox=True)).name
        == "FileNotFoundError"
    )


@needs_sandbox
def test_a_report_sees_only_the_users_files(session, project):
    job = script("print(open('data/a.csv').read())", sandbox=True, folder=project)
    assert session.run(job).name == "FileNotFoundError"
    assert session.run(replace(job, files=(project / "data/a.csv",))).stdout == "1,2\n"


def test_a_huge_file_can_be_read_and_is_never_copied(either_way, session, project):
    with open(project / "data/huge", "wb") as huge:
        huge.truncate(10**10)
    job = script(
        "import os, sys\nprint(os.path.getsize(sys.argv[1]))", project / "a.py", arguments=("data/huge",)
    )
    job = replace(job, kind="program", path=None, folder=project, arguments=("python", "a.py", "data/huge"))
    assert session.run(job).stdout == f"{10**10}\n"
    assert Path(huge.name) not in plan.plan_for(job).copied
    os.unlink(huge.name)


@with_a_copy
def test_what_is_too_large_to_copy_is_linked_until_a_run_writes_it(either_way, session, project, monkeypatch):
    for limit in ("COPY_LIMIT", "PARTIAL_COPY_LIMIT"):
        monkeypatch.setattr(plan, limit, CopyLimit(100, 100_000))
    (large := project / "data/large").write_bytes(bytes(200_000))
    reading = script("print(len(open('data/large').read()))", project / "read.py")
    assert session.run(reading).stdout == "200000\n" and large in plan.plan_for(reading).linked
    assert session.run(script("open('data/large', 'w')", project / "write.py")).error == ""
    assert large.stat().st_size == 200_000


@with_a_copy
def test_a_folder_with_too_many_entries_is_refused(either_way, session, project, monkeypatch):
    monkeypatch.setattr(copying, "COPY_LIMIT", CopyLimit(2, 100_000))
    with pytest.raises(UsageError, match="over 2 entries of its own"):
        session.run(script("pass", project / "bug.py"))


def test_a_command_cannot_write_above_its_folder_or_through_a_full_path(
    either_way, session, project, monkeypatch
):
    notes = project / "scripts/notes.txt"
    monkeypatch.setenv("OUT", str(notes))
    (project / "scripts/check.sh").write_text(
        'for file in ../data/a.csv "$OUT" "${1#out=}"; do echo lost > "$file"; done'
    )
    before = state(project)
    job = Job("program", "", folder=project / "scripts", arguments=("sh", "-e", "check.sh", f"out={notes}"))
    assert session.run(job).error == "" and state(project) == before


def test_the_root_folder_gets_a_copy_and_never_a_layer(monkeypatch):
    for limit in ("COPY_LIMIT", "PARTIAL_COPY_LIMIT"):
        monkeypatch.setattr(plan, limit, CopyLimit(5, 1000))
    found = plan.plan_for(Job("script", "pass", Path("/bug.py")))
    assert not found.in_place and Path("/proc") in found.linked


@needs_sandbox
def test_a_lone_file_of_tests_names_no_folder_in_the_sandbox(project):
    job = script("mode = 'data'", project / "test_it.py", kind="suite", folder=project, sandbox=True)
    assert (plan.plan_for(job).copied, plan.plan_for(job).layered) == ((job.path,), ())


@sandboxed_or_not
def test_outputs_and_errors_show_the_user_s_own_paths(either_way, sandbox, session, project):
    file = project / "scripts/bug.py"
    run = session.run(replace(script("print(__file__)\nraise OSError(__file__)", file), sandbox=sandbox))
    assert run.stdout.strip() == run.message == str(file)


@pytest.mark.parametrize("route", ["link", "parent", "home", "full path", "a shell"])
def test_a_checkpoint_elsewhere_is_never_changed(either_way, session, project, home, route):
    folder = home / "checkpoints" if route == "home" else project.parent / "checkpoints"
    folder.mkdir()
    (folder / "last.pt").write_text("mine")
    (project / "link").symlink_to(folder)
    path = {"link": "link", "parent": "../checkpoints", "home": "~/checkpoints"}.get(route, folder)
    code = f"import os\nopen(os.path.expanduser('{path}/last.pt'), 'w').write('lost')"
    job = script(code, project / "bug.py")
    if route == "a shell":
        job = Job("program", "", folder=project, arguments=("sh", "-c", f"echo lost > {path}/last.pt"))
    run = session.run(job)
    assert state(folder) == {folder / "last.pt": b"mine"}
    if either_way == "layers" or route in ("link", "parent", "home"):
        assert (run.error, run.overwrote) == ("", (str(folder / "last.pt"),))
    else:
        assert run.outcome == "broken" and f"pass --writable {folder} " in run.message


@with_a_copy
@pytest.mark.parametrize(
    "code", ["os.truncate(path, 0)", "os.remove(path)", "os.rename(path, path + '2')", "os.mkdir(path + '2')"]
)
def test_no_other_change_gets_past_a_copy(either_way, session, project, home, code):
    (home / "last.pt").write_text("mine")
    run = session.run(script(f"import os\npath = '{home}/last.pt'\n{code}", project / "bug.py"))
    assert run.outcome == "broken" and state(home) == {home / "last.pt": b"mine"}


@with_a_copy
def test_a_refused_write_costs_a_suite_only_that_test(either_way, session, project, home, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    code = f"def test_saves(): open('{home}/x', 'w')\ndef test_fails(): assert False\ndef test_passes(): pass"
    job = script(code, project / "test_it.py", kind="suite", folder=project, arguments=("test_it.py",))
    assert [test.outcome for test in session.run(job).tests] == ["broken", "exception", "passed"]


def test_an_error_that_is_not_ours_stays_a_failure(either_way, session, project):
    code = "import os, tempfile\nraise OSError(13, os.strerror(13), tempfile.mkdtemp())"
    assert session.run(script(code, project / "bug.py")).name == "PermissionError"
    code = "import subprocess\nsubprocess.run('data/a.csv')"
    assert session.run(script(code, project / "bug.py")).name == "PermissionError"


@with_a_copy
@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run(['touch', folder + '/x'], check=True, capture_output=True)",
        "os.chdir(folder)\nopen('x', 'w')",
        "os.write(2, b'  what():  PytorchStreamWriter failed writing file version')\nos.abort()",
    ],
)
def test_a_refusal_at_second_hand_is_untestable_and_never_blames_the_project(
    either_way, session, project, home, code
):
    run = session.run(script(f"import os, subprocess\nfolder = '{home}'\n{code}", project / "bug.py"))
    assert run.outcome == "broken" and "--writable" in run.message and project.name not in run.message


@with_layers
def test_a_rename_that_a_layer_cannot_make_is_no_verdict(either_way, session, project):
    code = "import os, tempfile\nos.replace(tempfile.mkstemp()[1], 'result.txt')"
    for writable in ((), (project,)):
        run = session.run(script(code, project / "bug.py", writable=writable))
        assert run.outcome == "broken" and "shutil.move" in run.message


@pytest.mark.parametrize("variable", ["TRANSFORMERS_CACHE", "HF_HUB_CACHE", "HF_HOME", "TORCH_HOME"])
def test_a_folder_of_other_work_is_never_taken_for_a_download_cache(
    either_way, session, project, monkeypatch, variable
):
    monkeypatch.setenv(variable, str(project))
    job = script("open('data/a.csv', 'w')", project / "bug.py")
    before = state(project)
    assert session.run(job).passed and state(project) == before


@pytest.mark.parametrize("place", ["tempfile.gettempdir()", "'.'", "os.environ.get('MPLCONFIGDIR', home)"])
def test_a_repeat_never_sees_an_earlier_runs_cache(either_way, session, project, home, place):
    code = f"""
        import torch
        import os, tempfile
        home = os.path.expanduser("~/.cache/matplotlib")
        os.makedirs({place}, exist_ok=True)
        open(os.path.join({place}, "cache.pkl"), "x")
    """
    job = script(code, project / "bug.py")
    assert [session.run(job, fork=True).error for _ in range(3)] == [""] * 3
    assert state(home) == {}


def test_a_cache_in_the_home_folder_can_be_written_and_is_private(either_way, session, project, home):
    (home / ".cache").mkdir()
    code = "import os\nos.mkdir(os.path.expanduser('~/.cache/mine'))"
    assert [session.run(script(code, project / "bug.py")).error for _ in range(2)] == ["", ""]
    assert list(state(home)) == [home / ".cache"]


def test_shared_memory_works(either_way, session, project):
    code = "import multiprocessing as m\nm.Lock()\nprint(m.Array('i', [7])[0])"
    assert session.run(script(code, project / "bug.py")).stdout == "7\n"


@with_layers
def test_a_server_can_be_reached_by_a_socket_under_a_layer(either_way, session, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        assert (
            session.run(script(f"import socket\nsocket.socket(socket.AF_UNIX).connect({path!r})")).error == ""
        )


@sandboxed_or_not
@pytest.mark.parametrize("named", ["data", "."])
def test_writes_to_a_writable_path_are_real_and_seen_by_the_next_run(
    either_way, session, project, named, sandbox
):
    code = "open('data/a.csv', 'a').write('!')\nopen('data/b.csv', 'w')\nprint(open('data/a.csv').read())"
    job = script(code, project / "bug.py", writable=((project / named).resolve(),), sandbox=sandbox)
    assert [session.run(job).stdout for _ in range(2)] == ["1,2!\n", "1,2!!\n"]
    assert (project / "data/b.csv").exists()


@pytest.mark.parametrize("named", [".", "/"])
def test_an_edited_source_never_replaces_a_writable_file(either_way, session, project, named):
    job = script("pass", project / "bug.py", writable=((project / named).resolve(),))
    edited = "print(open(__file__).read()[-1])  # x"
    assert session.run(replace(job, source=edited)).stdout == "x\n" and job.path.read_text() == "pass"


@pytest.mark.parametrize("has_own_cache", [False, True])
def test_downloads_are_shared_but_not_with_a_stranger(either_way, session, project, home, has_own_cache):
    for name in ("huggingface", "torch") if has_own_cache else ():
        (home / ".cache" / name).mkdir(parents=True)
    code = """
        import os
        caches = ("HF_HOME", "huggingface", "hub"), ("TORCH_HOME", "torch", "hub/checkpoints")
        for variable, name, part in caches:
            folder = os.path.join(os.environ.get(variable, os.path.expanduser("~/.cache/" + name)), part)
            os.makedirs(folder, exist_ok=True)
            print(len(os.listdir(folder)))
            open(os.path.join(folder, str(len(os.listdir(folder)))), "w")
    """
    job = script(code, project / "bug.py")
    runs = [session.run(one) for one in (job, job, replace(job, sandbox=True), job)]
    assert [run.stdout.split() for run in runs] == [["0", "0"], ["1", "1"], ["0", "0"], ["2", "2"]]
    assert (home / ".cache").exists() == has_own_cache


@with_layers
def test_a_write_in_the_environment_is_private_too(either_way, tmp_path):
    with session_on(environment_with(tmp_path / "site")) as session:
        assert (
            session.run(script("import torch\nopen(torch.__file__, 'w')", tmp_path / "work/bug.py")).error
            == ""
        )
    assert (tmp_path / "site/torch/__init__.py").read_text()


@needs_sandbox
def test_a_writable_temporary_folder_is_not_emptied_between_repeats(session):
    job = script(
        "import torch, tempfile\nprint(tempfile.mkstemp(dir='/tmp')[1])",
        sandbox=True,
        writable=(Path("/tmp"),),
    )
    files = [Path(session.run(job, fork=True).stdout.strip()) for _ in range(2)]
    for file in files:
        file.unlink()
    assert len(set(files)) == 2


@with_layers
def test_a_folder_that_another_program_removes_as_it_is_mounted_costs_no_run(
    either_way, session, project, tmp_path_factory, monkeypatch
):
    theirs = tmp_path_factory.mktemp("theirs")
    chosen, opened = plan.folders_to_layer, View.open

    def open_and_remove(*arguments, **keywords):
        words = opened(*arguments, **keywords)
        shutil.rmtree(theirs, ignore_errors=True)
        return words

    monkeypatch.setattr(plan, "folders_to_layer", lambda needed: (*chosen(needed), theirs))
    monkeypatch.setattr(View, "open", open_and_remove)
    assert session.run(script("print('ran')", project / "bug.py")).stdout == "ran\n"
    assert not theirs.exists()

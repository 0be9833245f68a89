"""What a script can see and touch."""

import socket

import pytest
from support.guards import needs_sandbox
from support.sessions import environment_with, script, session_on


def test_spawned_processes_can_import_the_script(session):
    code = """
        import multiprocessing
        def square(n): return n * n
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(square, [3]))
    """
    assert session.run(script(code)).stdout == "[9]\n"


def test_the_users_environment_is_not_written_to(tmp_path):
    with session_on(environment_with(tmp_path, managed=False)) as session:
        assert session.run(script("import torch")).passed
    assert not list(tmp_path.rglob("__pycache__"))


def test_thread_settings_pass_and_assertions_are_never_stripped(session, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert session.run(script("import os; assert False, os.getenv('OMP_NUM_THREADS')")).message == "3"


@pytest.mark.parametrize(
    ("code", "forks"),
    [
        ('"""Why."""\nimport math\nimport torch.cuda', True),
        ("import os, torch\nos.environ['OMP_NUM_THREADS'] = '1'", False),
        ("import packaging\nimport torch", False),
        ("print(1)\nimport torch", False),
    ],
)
def test_repeats_fork_only_where_that_changes_nothing(session, code, forks):
    assert [session.run(script(code), fork=True).forked for _ in range(2)] == [False, forks]


def test_a_fork_ends_as_a_fresh_process_does(session):
    code = """
        import atexit, threading, time, torch
        atexit.register(print, "exit")
        threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
    """
    assert [session.run(script(code), fork=True).stdout for _ in range(2)] == ["thread\nexit\n"] * 2


def test_a_stranger_gets_no_secrets(session, monkeypatch):
    for name in ("GITHUB_TOKEN", "DATABASE", "TORCH_HUB_TOKEN", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "7")
    code = "import os; print([name for name, value in os.environ.items() if value == '7'])"
    assert session.run(script(code, sandbox=True)).stdout == "['OMP_NUM_THREADS']\n"


@needs_sandbox
def test_the_sandbox_hides_files_and_the_network_and_keeps_the_build_unwritable(session, tmp_path):
    (tmp_path / "private").write_text("text")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            f"open({str(tmp_path / 'private')!r})",
            "open(torch.__file__, 'a')",
            f"socket.create_connection({server.getsockname()}, 5)",
        ]
        for sandbox in (False, True):
            runs = [
                session.run(script(f"import socket, torch\n{code}", sandbox=sandbox)) for code in attempts
            ]
            assert [run.passed for run in runs] == [not sandbox] * 3


@needs_sandbox
def test_a_signal_is_still_a_signal_in_the_sandbox(session):
    job = script("import ctypes, torch\nctypes.string_at(0)", sandbox=True)
    assert [session.run(job, fork=True).headline for _ in range(2)] == ["killed by SIGSEGV (line 2)"] * 2

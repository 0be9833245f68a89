"""Every way that a run can end is recorded as it happened."""

import psutil
import pytest
from support.sessions import Notices, environment_with, script, session_on

from repro.builds.model import STAND_IN_EXIT_STATUS, STAND_IN_MESSAGE
from repro.model.observation import Observation


@pytest.mark.parametrize("fork", [False, True], ids=["fresh", "forked"])
@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("print('fine')", ("passed", "", None)),
        ("sys.exit(0)", ("passed", "", None)),
        ("sys.exit(7)", ("exit", "7", 2)),
        ("sys.exit('no good')", ("exit", "1", 2)),
        ("os._exit(3)", ("exit", "3", None)),
        ("assert 1 > 2", ("exception", "AssertionError", 2)),
        ("ctypes.string_at(0)", ("signal", "SIGSEGV", 2)),
        ("os.kill(os.getpid(), 9)", ("signal", "SIGKILL", None)),
        ("input(); pass", ("exception", "EOFError", 2)),
        ("1 +", ("exception", "SyntaxError", 2)),
        ("os.closerange(3, 99); 1 / 0", ("exception", "ZeroDivisionError", 2)),
    ],
)
def test_endings(session, code, ending, fork):
    session.run(script("import torch"))
    run = session.run(script(f"import ctypes, os, sys, torch\n{code}"), fork=fork)
    assert (run.outcome, run.name, run.line) == ending
    assert Observation.from_json(run.to_json()) == run


def test_it_tells_the_scripts_own_errors_from_a_librarys(session):
    own = session.run(script("def check():\n    raise ValueError('mine')\ncheck()"))
    native = session.run(script("int('x')"))
    library = session.run(script("import json\njson.loads('{')"))
    assert (own.line, own.top_line) == (2, 3)
    assert [(run.in_script, run.deliberate) for run in (own, native, library)] == [
        (True, True),
        (True, False),
        (False, False),
    ]
    assert 'File "json/decoder.py"' in library.traceback


def test_a_testing_function_checks_on_the_scripts_behalf(session):
    run = session.run(script("import unittest\nunittest.TestCase().assertEqual(1, 2)"))
    assert (run.name, run.deliberate) == ("AssertionError", True)


@pytest.mark.parametrize(
    "code",
    [
        "import sys, torch\ntry:\n    torch.absent\nexcept Exception:\n    sys.exit(1)",
        "import torch, unittest\nclass T(unittest.TestCase):\n    def test(_): torch.absent\nunittest.main()",
    ],
)
def test_an_exit_is_traced_to_the_error_behind_it(session, code):
    run = session.run(script(code))
    assert (run.name, run.line) == ("AttributeError", 3)


def test_a_hang_counts_while_python_shuts_down_but_not_after(session):
    waits = "import threading, time; threading.Thread(target=time.sleep, args=(300,)).start()"
    in_destructor = "import ctypes; libc = ctypes.CDLL(None); libc['__cxa_atexit'](libc.pause, None, None)"
    assert [session.run(script(code, timeout=1)).outcome for code in (waits, in_destructor)] == [
        "timeout",
        "passed",
    ]


def test_a_hang_is_stopped_with_its_line_and_its_output(session):
    run = session.run(script("import torch\nprint('started')\nwhile True: pass", timeout=1))
    assert (run.outcome, run.line, run.stdout) == ("timeout", 3, "started\n")


def test_a_slow_import_does_not_count_against_the_time_out(tmp_path):
    with session_on(environment_with(tmp_path, "import time; time.sleep(1.5)")) as session:
        assert session.run(script("import torch", timeout=1)).passed


def test_memory_is_limited(session):
    run = session.run(
        script("import time\nheld = b'x' * 400_000_000\ntime.sleep(50)", memory_bytes=200_000_000)
    )
    assert run.outcome == "memory"


def test_output_is_bounded_and_keeps_both_ends(session):
    run = session.run(script("print('first'); print('x' * 5_000_000); print('last')"))
    assert run.truncated
    assert len(run.stdout) < 10_100
    assert run.stdout.startswith("first\n") and run.stdout.endswith("last\n")


def test_bytes_that_are_not_text_do_no_harm(session):
    assert session.run(script("import os; os.write(1, b'a\\xffb')")).stdout == "a\ufffdb"


@pytest.mark.parametrize("fork", [False, True], ids=["fresh", "forked"])
def test_every_process_that_it_started_is_ended(session, fork):
    session.run(script("import torch"))
    code = "import subprocess, torch; print(subprocess.Popen(['sleep', '300'], start_new_session=True).pid)"
    assert not psutil.pid_exists(int(session.run(script(code), fork=fork).stdout))


def test_an_environment_whose_torch_does_not_import_is_broken_not_bad(tmp_path):
    with session_on(environment_with(tmp_path, "import ctypes; ctypes.string_at(0)")) as session:
        run = session.run(script("import torch"))
    assert (run.outcome, run.message) == ("broken", "torch does not import: killed by SIGSEGV")


def test_another_torch_on_the_path_is_never_taken_for_the_build(tmp_path):
    with session_on(environment_with(tmp_path, "__version__ = '9.9.9'")) as session:
        run = session.run(script("import torch"))
    assert run.outcome == "broken"
    assert "hides torch 2.0.0" in run.message


def test_a_stand_in_call_is_run_again_on_the_whole_wheel(tmp_path):
    stand_in = f"""
import os
def version():
    os.write(2, b'{STAND_IN_MESSAGE}cudnnGetVersion\\n')
    os._exit({STAND_IN_EXIT_STATUS})
"""
    slim = environment_with(tmp_path / "slim", stand_in, slim=True)
    whole = environment_with(tmp_path / "whole", "def version(): return 9")
    notices = Notices()
    with session_on(slim, whole, progress=notices) as session:
        run = session.run(script("import torch; print(torch.version())"))
    assert (run.outcome, run.stdout, run.runtime.slim) == ("passed", "9\n", False)
    assert notices.lines == ["torch 2.0.0: the run called cudnnGetVersion, so using the whole wheel"]


PYTEST_FILE = """
import pytest, torch

def test_passes():
    print("value", 3)

def test_fails():
    assert torch.__version__ == "1"

@pytest.mark.skip(reason="needs a TPU")
def test_skipped(): ...
"""


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("test_passes", ("passed", None, "value 3\n")),
        ("test_fails", ("exception", 7, "")),
        ("test_skipped", ("skipped", None, "")),
        ("test_absent", ("skipped", None, "")),
    ],
)
def test_a_pytest_id_is_a_target(session, tmp_path, monkeypatch, test, expected):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    run = session.run(script(PYTEST_FILE, tmp_path / "test_bug.py", kind="pytest", test=test))
    assert (run.outcome, run.line, run.stdout) == expected
    assert [path.name for path in tmp_path.iterdir()] == ["test_bug.py"]

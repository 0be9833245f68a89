"""A failure counts the same in a thread, a child process or a module of the user's as in the script."""

import pytest

SCRIPT = """
import concurrent.futures as futures, ctypes, multiprocessing as mp, os, sys, threading, torch
def work(*_):
    {work}
def wait_for(task):
    task.start()
    task.join()
if __name__ == "__main__":
    {start}
"""
THREAD = "wait_for(threading.Thread(target=work))"
FORK = "wait_for(mp.get_context('fork').Process(target=work))"
SPAWN = "wait_for(mp.get_context('spawn').Process(target=work))"
POOL = "with mp.get_context('fork').Pool(1) as pool: pool.map(work, [1])"


@pytest.mark.parametrize(
    "start",
    [
        THREAD,
        "threading.Timer(0.01, work).start()",
        FORK,
        SPAWN,
        POOL,
        "os.wait() if os.fork() else work()",
        "futures.ThreadPoolExecutor().submit(work)",
        "with mp.get_context('fork').Pool(1) as pool: pool.apply_async(work).wait()",
        THREAD + "; raise KeyError('a consequence')",
    ],
)
def test_an_uncaught_failure_is_the_runs(judged, start):
    verdict, run = judged(SCRIPT.format(work="assert 1 > 2, 'wrong'", start=start))
    assert (verdict, run.error, run.line, run.deliberate) == ("bad", "AssertionError: wrong", 3, True)


@pytest.mark.parametrize(
    ("work", "start", "headline"),
    [
        ("ctypes.string_at(0)", FORK, "killed by SIGSEGV (line 3)"),
        ("sys.exit(3)", FORK, "exit status 3 (line 3)"),
        ("os._exit(3)", FORK, "exit status 3 (line 5)"),
        ("pass", "wait_for(threading.Thread(target=divmod, args=(1, 0)))", "ZeroDivisionError"),
    ],
)
def test_other_endings_of_a_child(judged, work, start, headline):
    verdict, run = judged(SCRIPT.format(work=work, start=start))
    assert verdict == "bad" and run.headline.startswith(headline)


@pytest.mark.parametrize(
    ("work", "start"),
    [
        ("pass", SPAWN),
        ("sys.exit()", THREAD),
        (
            "threading.Event().wait()",
            "p = mp.get_context('fork').Process(target=work); p.start(); p.kill(); p.join()",
        ),
        ("1 / 0", "print(futures.ThreadPoolExecutor().submit(work).exception())"),
    ],
)
def test_what_the_script_means_to_happen_is_no_failure(judged, work, start):
    assert judged(SCRIPT.format(work=work, start=start))[0] == "good"


# As a DataLoader passes on the error of its worker.
RELAY = """
import traceback
def load(function):
    try:
        return function()
    except Exception as error:
        relayed = type(error)("Caught it in worker process 0.\\nOriginal " + traceback.format_exc())
    raise relayed
"""


@pytest.mark.parametrize("start", [THREAD, POOL, "torch.load(work)"])
def test_a_missing_api_is_untestable_anywhere(judged, session_with, start):
    verdict, run = judged(SCRIPT.format(work="object().nansum()", start=start), on=session_with(RELAY))
    assert (verdict, run.message, run.line) == ("untestable", "'object' object has no attribute 'nansum'", 3)


@pytest.mark.parametrize(
    ("code", "expected"), [("object().nansum()", "untestable"), ("torch.broken()", "bad")]
)
def test_a_module_of_the_users_is_like_the_script(judged, session_with, tmp_path, code, expected):
    (tmp_path / "helper.py").write_text(f"import torch\ndef total(): {code}")
    on = session_with("def broken(): object().state")
    assert judged("import helper\nhelper.total()", on=on)[0] == expected

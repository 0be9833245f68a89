"""A command that is stopped gives what is known. The alarm is sent from here, so that no test is timed."""

import json
import signal

import pytest
from support.cluster import wait_until

STALLS = """
import pathlib, time, torch
if {condition}:
    pathlib.Path({note!r}).touch()
    time.sleep(300)
assert torch.answer() == 42
"""


@pytest.fixture
def stopped(user, tmp_path_factory):
    def stopped(condition, *words, stop=signal.SIGALRM):
        note = tmp_path_factory.mktemp("notes") / "stalled"
        user.write("slow.py", STALLS.format(condition=condition, note=str(note)))
        options = ("--budget", "1h", "--jobs", "1", "--writable", note.parent, "--json")
        with user.start(words[0], "slow.py", *words[1:], *options) as process:
            wait_until(note.exists)
            process.send_signal(stop)
            stdout, stderr = process.communicate(timeout=60)
        return process.returncode, json.loads(stdout), stderr

    return stopped


@pytest.mark.parametrize(("stop", "expected"), [(signal.SIGALRM, 0), (signal.SIGINT, 130)])
def test_a_search_gives_its_change_with_wider_bounds(stopped, user, stop, expected):
    hints = ("--good", "2.3.0", "--bad", "2.2.0", "--from", "2.2.0", "--out", "out")
    status, result, log = stopped("torch.__version__ == '2.2.1'", "bisect", *hints, stop=stop)
    assert (status, result["complete"], result["status"]) == (expected, False, "changed")
    assert [(one["before"], one["untested"], one["after"]) for one in result["changes"]] == [
        ("2.2.0", ["2.2.1"], "2.3.0")
    ]
    assert "Incomplete" in (user.folder / "out/report.md").read_text() and "--resume" in log


def test_a_search_that_has_seen_nothing_does_not_say_never(stopped):
    status, result, _ = stopped("torch.__version__ == '2.2.0'", "bisect", "--from", "2.1.0")
    assert (status, result["status"]) == (3, "inconclusive")
    assert all(entry["tested"] or entry["verdict"] is None for entry in result["timeline"])


def test_a_table_keeps_its_rows_and_does_not_pass_in_ci(stopped):
    status, result, _ = stopped(
        "torch.__version__ == '2.3.0'", "run", "--torch", "2.1.0,2.3.0", "--fail-on-bad"
    )
    assert (status, result["complete"]) == (3, False)
    assert [(row["version"], row["verdict"]) for row in result["results"]] == [("2.1.0", "good")]
    assert [one["version"] for one in result["problems"]] == ["2.3.0"]


def test_resuming_is_not_offered_for_measurements(stopped):
    status, result, log = stopped(
        "torch.__version__ == '2.1.0'", "bisect", "--from", "2.1.0", "--metric", "time"
    )
    assert (status, result["complete"]) == (3, False) and "--resume" not in log


def test_vary_says_which_factors_it_did_not_settle(stopped):
    condition = "'ATEN_CPU_CAPABILITY' in __import__('os').environ"
    _, result, _ = stopped(condition, "vary", "--torch", "2.1.0", "--factor", "cpu_capability")
    assert result["factors"] == [
        {"name": "cpu_capability", "matters": None, "detail": "not settled, as the budget ran out"}
    ]


def test_a_stop_before_any_run_is_an_error_and_errors_are_json(stopped, user):
    status, result, _ = stopped("True", "bisect")
    assert (status, result["command"]) == (3, "bisect") and "Raise --budget" in result["error"]
    assert "such as 90, 5m" in user.json("run", "repro.py", "--budget", "soon", status=2)["error"]

"""Reading what a run left, and lining two recordings up."""

import json
import os
from pathlib import Path

import pytest

from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.tracing.logs import Log, Made, Skipped
from repro.tracing.partings import partings
from repro.tracing.side import Recording


def test_lines_that_are_damaged_or_name_no_operator_are_dropped(tmp_path):
    lines = [{"type": "Skipped", "operator": name, "why": "x"} for name in ("os.system", "torch.add")]
    (tmp_path / "log.jsonl").write_text("\n".join([*map(json.dumps, lines), "[]", '{"type": "Ca']))
    assert list(Log(tmp_path / "log").lines()) == [Skipped(operator="torch.add", why="x")]


def test_only_a_plain_file_is_read_and_only_within_its_length(tmp_path):
    (tmp_path / "plain.data").write_bytes(b"\x80\x3f\x00\xc0")
    (tmp_path / "link.data").symlink_to(tmp_path / "plain.data")
    os.mkfifo(tmp_path / "pipe.data")
    assert Log(tmp_path / "plain").array(0, "bfloat16", (2,)).tolist() == [1, -2]
    for name, length in (("link", 1), ("pipe", 1), ("plain", 2**40)):
        with pytest.raises(NoAnswerError, match="damaged"):
            Log(tmp_path / name).bytes_at(0, length)


def recording(*calls, outcome="passed", turn=1):
    made = (
        Made(
            operator=text.partition("(")[0], text=text, file="train.py", line=line, through="step", turn=turn
        )
        for line, text in calls
    )
    return Recording(Log(Path("log")), Observation(outcome), tuple(made))


def parted(*recordings):
    return [(one.line, *(step.call for step in one.steps)) for one in partings(recordings, "ab")]


def test_calls_part_at_another_argument_but_not_at_a_new_option():
    old = recording((9, "torch.gelu(t0)"), (4, "torch.add(t0, alpha=0.1)"), (4, "torch.add(t0, alpha=0.01)"))
    new = recording(
        (9, "torch.gelu(t0, approximate='none')"),
        (4, "torch.add(t0, alpha=0.10000000000000002)"),
        (4, "torch.add(t0, alpha=0.001)"),
    )
    assert parted(old, new) == [(4, "torch.add(t0, alpha=0.01)", "torch.add(t0, alpha=0.001)")]
    assert parted(old, old) == []


def test_calls_part_where_the_same_number_comes_at_another_step():
    call = (4, "torch.add(t0, alpha=0.01)")
    (parting,) = partings([recording(call, turn=4), recording(call, turn=3)], "ab")
    assert [step.turn for step in parting.steps] == [4, 3]


def test_nothing_is_lined_up_after_one_side_has_failed():
    calls = [(9, "torch.a()"), (4, "torch.b()"), (2, "torch.c()")]
    assert parted(recording(*calls), recording(calls[0], outcome="exception")) == [(4, "torch.b()", None)]

"""A report that complains of time or memory gets that metric."""

import pytest

from repro.commands.criterion import measured_claim
from repro.model.traits import PER_LOOP
from repro.targets.load import load_target

CODE = "```python\nimport torch\nx = torch.ones(9).cumsum(0)\n```"
TIMED = "```python\nimport time, torch\nt = time.time()\ntorch.ones(9).sum()\nprint(time.time() - t)\n```"


def metric_of(script):
    claim = measured_claim(script, as_last_resort=True)
    return claim and (claim.metric or claim.kind)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "report.md").write_text(text)
        return load_target(str(tmp_path / "report.md"))

    return read


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        (f"# cumsum is 30x slower since the upgrade\n{CODE}", "time"),
        (f"# Performance regression in cumsum\n{CODE}", "time"),
        (f"# Something about sum\n{TIMED}", "time"),
        (f"# cumsum\nThis takes much longer than it used to.\n{CODE}", "time"),
        (f"# Memory leak in cumsum\n{CODE}\n```\nRuntimeError: not enough memory\n```", "memory"),
        (f"# cumsum in a loop\nThe RAM usage keeps growing.\n{CODE}", "memory"),
        (f"# cumsum is wrong on the slow path\n{CODE}", None),
        (f"# leaky_relu and `slow_conv2d`\n{CODE}", None),
        (f"# cumsum fails\nMy workaround is slow.\n{CODE}\n```\nRuntimeError: no such dim here\n```", None),
    ],
)
def test_the_metric_follows_the_complaint(read, text, metric):
    assert metric_of(read(text)) == metric


@pytest.mark.parametrize("statement", ["-n 10 math.sqrt(x)  # once fast", "y = x + 1"])
def test_timeit_becomes_a_loop_that_prints_its_time(read, capsys, monkeypatch, statement):
    monkeypatch.setattr("timeit.Timer.autorange", lambda timer: (4, timer.timeit(4) * 0 + 1))
    script = read(
        f"# Got slow\n```\nIn [1]: x = abs(4)\n\nIn [2]: %timeit {statement}\n24 ms ± 1 ms per loop\n```"
    )
    exec(script.source, {})
    assert (metric_of(script), capsys.readouterr().out) == (PER_LOOP, "timeit: 0.25 s per loop\n")

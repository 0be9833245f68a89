"""A report that complains of time or memory gets that metric."""

import pytest

from repro.commands.criterion import MeasuredClaim
from repro.criteria.measure.metric import Metric
from repro.model.observation import Observation
from repro.model.traits import IN_TIMERS, PER_LOOP
from repro.targets.load import load_target

CODE = "```python\nimport torch\nx = torch.ones(9).cumsum(0)\n```"
TIMED = "```python\nimport time, torch\nt = time.time()\ntorch.ones(9).sum()\nprint(time.time() - t)\n```"


def metric_of(script):
    claim = MeasuredClaim.of(script)
    return claim and (claim.claim.metric or claim.claim.kind)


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
        (f"# Something about sum\n{TIMED}", IN_TIMERS),
        (f"# Slow workers\n{TIMED.replace('time, torch', 'time, torch, multiprocessing')}", "time"),
        (f"# Slow sum\n{TIMED.replace('print(time.time() - t)', 'while time.time() - t < 1: pass')}", "time"),
        (f"# cumsum\nThis takes much longer than it used to.\n{CODE}", "time"),
        (f"# Memory leak in cumsum\n{CODE}\n```\nRuntimeError: not enough memory\n```", "memory"),
        (f"# cumsum in a loop\nThe RAM usage keeps growing.\n{CODE}", "memory"),
        (f"# CUDA memory leak in cumsum\n{CODE}", "gpu-memory"),
        (f"# cumsum\nVRAM usage keeps growing.\n{CODE}", "gpu-memory"),
        ("# Memory leak\n```python\nimport torch\nprint(torch.cuda.memory_allocated())\n```", "gpu-memory"),
        (f"# CPU memory leak on CUDA\nThe GPU memory is fine.\n{CODE}", "memory"),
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


@pytest.mark.parametrize(
    ("code", "seconds"),
    [
        ("t = time.time()\nwork(2)\nprint('é', 1000 * (time.time() - t))", 2),
        ("a = time.perf_counter()\nwork(2)\nb = time.perf_counter()\nprint(f'{b - a:.0f}', (b-a) / 7)", 2),
        ("for n in (1, 2):\n    work(50)\n    t = time.time()\n    work(n)\n    x = time.time() - t", 3),
        ("t = time.time()\nfor n in (1, 2):\n    work(n)\n    print(time.time() - t)", 3),
        ("from time import time_ns as now\nt = now()\nwork(2)\nprint(now() - t)", 2),
        ("print(timeit.timeit(lambda: work(2), number=3, timer=time.time))", 6),
        ("print(min(timeit.Timer(lambda: work(2), timer=time.time).repeat(2, 3)))", 6),
        ("a = time.time()\nwork(2)\nb = time.time()\nx = time.time() - a\na, b = 5, 9\ny = b - a", 2),
        ("%time x = work(2)", 2),
    ],
)
def test_a_report_that_times_a_part_is_judged_by_that_part(read, capsys, monkeypatch, code, seconds):
    spent, at_exit = [], []
    script = read(
        f"# Got slow\n```python\nimport time, timeit\nwork = print\nwork(100)\n{code}\nwork(100)\n```"
    )
    with monkeypatch.context() as patch:
        for clock in ("time.time", "time.perf_counter", "timeit.default_timer"):
            patch.setattr(clock, lambda: float(sum(spent)))
        patch.setattr("time.time_ns", lambda: sum(spent) * 10**9)
        patch.setattr("atexit.register", at_exit.append)
        exec(script.source.replace("work = print", ""), {"work": spent.append})
    for call in at_exit:
        call()
    run = Observation("passed", stdout=capsys.readouterr().out, measured=sum(spent))
    assert Metric.named(metric_of(script)).read(run).value == seconds

"""A machine with a GPU, as far as stand-ins for the driver and for torch can show."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest
from support.gpu import cuda_code, install_driver
from support.sessions import BUILD, OneBuild, environment_with, script

from repro.criteria.measure.metric import Metric
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.job import Job
from repro.running.repeats import run_suite
from repro.running.variables import variables_for
from repro.running.worker_process import WorkerProcess
from repro.targets.model import Command
from repro.targets.traits import traits_of
from repro.tracing.side import Side

CHOOSES = "import torch\nprint('cuda' if torch.cuda.is_available() else 'cpu')"
STARTS = "import subprocess, sys\nsubprocess.run([sys.executable, 'helper.py'])"


@pytest.fixture
def executor(tmp_path_factory, monkeypatch):
    """Its slim build has no CUDA, and its whole one has."""
    install_driver(monkeypatch)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    slim, whole = (
        environment_with(tmp_path_factory.mktemp("site"), cuda_code(available=not slim), slim=slim)
        for slim in (True, False)
    )
    return LocalExecutor(OneBuild(slim, whole), Progress())


@pytest.fixture
def session(executor):
    with executor.session(BUILD) as session:
        yield session


def command(folder, kind, *arguments):
    traits = traits_of(Command("command", "", words=arguments, runs_as=kind, arguments=arguments))
    return Job(kind, "", folder=folder, arguments=arguments, traits=traits)


@pytest.mark.parametrize(
    ("code", "slim", "printed"),
    [
        ("import torch\ntorch.step()  # Not on cuda.\nprint('cpu')", True, "cpu"),
        ("import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n" + CHOOSES, True, "cpu"),
        ("import torch, library", False, "cuda"),
        (STARTS, False, "cuda"),
        ("import torch\nprint(torch.ones(1, device='cu' + 'da') and 'cuda')", False, "cuda"),
        ("import torch\nif not torch.cuda.get(): raise RuntimeError('without ATen_cuda')", False, ""),
    ],
    ids=["torch asks", "it hides the GPU", "a library asks", "a subprocess asks", "a tensor", "C++ asks"],
)
def test_the_whole_wheel_is_for_a_run_that_looks_for_the_gpu(
    session, executor, tmp_path, code, slim, printed
):
    for environment in (executor._source.usual, executor._source.whole):
        (environment.roots[0] / "library.py").write_text(CHOOSES)
        with (environment.roots[0] / "torch/cuda.py").open("a") as module:
            module.write(f"get = lambda: {not environment.facts.slim}")
    (tmp_path / "helper.py").write_text("import library")
    run = session.run(replace(script(code, tmp_path / "bug.py"), files=(tmp_path / "helper.py",)))
    assert (run.error, run.runtime.slim, run.stdout.strip()) == ("", slim, printed)


@pytest.mark.parametrize(("code", "slim"), [("import torch; torch.step()", True), (CHOOSES, False)])
def test_so_it_is_for_a_suite_or_a_shell_command(session, tmp_path, code, slim):
    (tmp_path / "test_it.py").write_text(f"{code}\ndef test_it(): pass")
    suite = run_suite(session, command(tmp_path, "suite", "test_it.py"))
    shell = session.run(command(tmp_path, "program", "sh", "-c", "python test_it.py; true"))
    assert [test.outcome for test in suite.tests] == ["passed"]
    assert (suite.runtime.slim, shell.runtime.slim, shell.stdout) == (slim, slim, "" if slim else "cuda\n")


def test_runs_on_the_gpu_take_turns(executor, monkeypatch):
    """Each run lingers until the other has started too, or is waiting for its turn."""
    lock, arrived, running, most = threading.Lock(), threading.Barrier(2), [], []

    class Turn:
        def __enter__(self):
            arrived.wait(60)
            lock.acquire()

        def __exit__(self, *_):
            lock.release()

    def counted(session, job, run=WorkerProcess.run):
        running.append(job)
        seen = run(session, job)
        most.append(len(running))
        running.pop()
        return seen

    monkeypatch.setattr("repro.running.build_session.TURN", Turn(), raising=False)
    monkeypatch.setattr(WorkerProcess, "run", counted)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        sessions = [stack.enter_context(executor.session(BUILD)) for _ in range(2)]
        runs = list(pool.map(lambda session: session.run(script(CHOOSES, device="cuda")), sessions))
    assert ([run.stdout for run in runs], most) == (["cuda\n"] * 2, [1, 1])


def test_a_suite_goes_on_in_a_new_process_after_a_device_side_assertion(session, tmp_path):
    use = "torch.ones(1, device='cuda')"
    (tmp_path / "test_it.py").write_text(
        f"import torch\ndef test_asserts(): torch.cuda.asserted = True; {use}\ndef test_next(): {use}\n"
        f"def test_does_not_wait(): {use}; torch.cuda.asserted = True\ndef test_last(): {use}"
    )
    run = run_suite(session, replace(command(tmp_path, "suite", "test_it.py"), device="cuda"))
    error = "RuntimeError: CUDA error: device-side assert triggered"
    assert [test.error for test in run.tests] == [error, "", error, ""]


def test_so_do_replays(session, executor, tmp_path):
    with (executor._source.whole.roots[0] / "torch/__init__.py").open("a") as module:
        module.write("randint = lambda *_, device: len(ones(device=device).values)")
    (tmp_path / "side").mkdir()
    side = Side("2.0.0", session, Job("script", "", device="cuda"), tmp_path / "side")
    programs = ["result = 'cuda'; torch.cuda.asserted = True", "result = 'cuda'"]
    outcomes = side._execute(list(enumerate(programs)), values=False)
    assert [bool(outcome.error) for outcome in outcomes] == [True, False]


@pytest.mark.parametrize(("metric", "value"), [("time", 1000), ("memory", 500), ("gpu-memory", 500)])
def test_metrics_wait_for_kernels_and_see_the_gpu_s_memory(session, metric, value):
    code = "import torch\ntorch.ones(1, device='cuda', megabytes=500, seconds=1000)"
    run = session.run(script(code, measures=metric, device="cuda", timeout=5000))
    assert Metric.named(metric).read(run).value == pytest.approx(value, rel=0.1)


def test_a_run_on_the_cpu_has_no_figure_for_the_gpu_s_memory(session):
    run = session.run(script("import torch", measures="gpu-memory"))
    assert run.passed and Metric.named("gpu-memory").read(run) is None


def test_unseeded_draws_on_the_gpu_are_random(session):
    starts = ["", "torch.manual_seed(1); ", "torch.cuda.manual_seed(1); "]
    codes = [*(f"{start}torch.rand('cuda')" for start in starts), "torch.ones(1, device='cuda')"]
    runs = [session.run(script(f"import torch\n{code}", device="cuda"), fork=True) for code in codes]
    assert [(run.error, run.random) for run in runs] == [("", True), ("", False), ("", False), ("", False)]


def test_the_sandbox_keeps_triton_s_settings(executor, tmp_path, monkeypatch):
    for name in ("TRITON_INTERPRET", "TRITON_CACHE_DIR", "TRITON_TOKEN"):
        monkeypatch.setenv(name, "1")
    variables = variables_for(executor._source.usual, script("", sandbox=True), tmp_path)
    assert [name for name in variables if "TRITON" in name] == ["TRITON_INTERPRET"]

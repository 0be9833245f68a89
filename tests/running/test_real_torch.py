"""Seeding, forking and patching, on the oldest release and a recent one."""

import os
from dataclasses import replace

import msgspec
import pytest
from support.sessions import environment_with, script, session_on

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.model.observation import Observation
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.tracing.judging import Difference
from repro.tracing.programs import Program
from repro.tracing.scripts import _source, _with_inputs
from repro.tracing.side import Side

pytestmark = pytest.mark.releases
DRAWS = "import random, numpy, torch\nprint(torch.rand(1).item(), numpy.random.rand(), random.random())"


@pytest.fixture(scope="module", params=["1.0.0", "2.5.1"])
def session(request):
    provider = Provider(BuildOptions(), Progress())
    with LocalExecutor(provider, Progress()).session(provider.find(request.param)) as session:
        yield session


def test_forks_draw_their_own_random_numbers(session):
    runs = [session.run(script(DRAWS), fork=True) for _ in range(3)]
    assert runs[-1].forked and all(run.random for run in runs)
    assert len({number for run in runs for number in run.stdout.split()}) == 9


def test_a_seed_makes_them_all_repeat(session):
    runs = [session.run(script(DRAWS, seed=0), fork=True) for _ in range(2)]
    assert runs[0].stdout == runs[1].stdout != ""


def test_parallel_operators_work_in_forks(session):
    job = script("import torch\nprint(int((torch.ones(600, 600) @ torch.ones(600, 600)).double().sum()))")
    assert [session.run(job, fork=True).stdout for _ in range(3)] == ["216000000\n"] * 3


def test_threads_may_outnumber_the_cores(session):
    wanted = os.cpu_count() + 1
    runtime = session.run(script("import torch", threads=wanted)).runtime
    assert runtime.threads == (None if runtime.full_version == "1.0.0" else wanted)


def test_fixed_patches_a_torch_that_the_script_imports_late(session):
    code = """
        import os
        os.environ["OMP_NUM_THREADS"] = "1"
        import math, numpy, torch
        for top, bottom in ((1e9, math.pi), (1e38, 1e-3)):
            got = torch.full((64,), top) % torch.full((64,), bottom)
            assert got[0].item() == numpy.float32(top) % numpy.float32(bottom)
    """
    assert [session.run(script(code, fixed=fixed)).name for fixed in (False, True)] == ["AssertionError", ""]


FLAGS = """
    import torch
    x, cudnn = torch.ones(1), torch.backends.cudnn
    cudnn.benchmark = False
    if hasattr(cudnn, "allow_tf32"):
        torch.backends.cuda.matmul.allow_tf32 = True
    x.abs()
    torch.cuda._initialized = True
    x.neg()
    with cudnn.flags(enabled=False):
        x.exp()
    torch.cuda._initialized = False
"""


def test_calls_are_recorded_and_replayed_with_the_gpu_s_flags_once_cuda_has_started(session, tmp_path):
    (tmp_path / "side").mkdir()
    side = Side("", session, script(FLAGS), tmp_path / "side")
    recording = side.record(Observation("passed"))
    settings = {call.operator.rpartition(".")[2]: call.settings for call in recording.calls}
    expected = ["torch.backends.cudnn.benchmark = False", "torch.backends.cuda.matmul.allow_tf32 = True"]
    has_tf32 = not recording.run.runtime.full_version.startswith("1.0")
    assert (settings["abs"], settings["neg"]) == ((), tuple(expected[: 1 + has_tf32]))
    assert "torch.backends.cudnn.enabled = False" in settings["exp"]

    flag = "cuda.matmul.allow_tf32" if has_tf32 else "cudnn.enabled"
    calls = {call.name: call for call in recording.calls}
    asking = (
        msgspec.structs.replace(calls[name], text=f"torch.ones(int(torch.backends.{flag}))")
        for name in ("exp", "abs")
    )
    outcomes = side.replay([Program.of(call, "forward", recording.log) for call in asking], values=False)
    assert [one.outputs[0].shape for one in outcomes] == ([(1,), (0,)] if has_tf32 else [(0,), (1,)])


ONEDNN = """
    import torch
    x, mkldnn = torch.ones(1), torch.backends.mkldnn
    with mkldnn.flags(enabled=False):
        x.abs()
    x.neg()
    mkldnn.enabled = False
    x.exp()
"""


def test_calls_are_recorded_with_onednn_switched_as_it_was(session, tmp_path):
    (tmp_path / "side").mkdir()
    recording = Side("", session, script(ONEDNN), tmp_path / "side").record(Observation("passed"))
    if recording.run.runtime.full_version.startswith("1.0"):
        pytest.skip("it has no such switch")
    settings = {call.name: call.settings for call in recording.calls}
    off, on = ((f"torch.backends.mkldnn.enabled = {value}",) for value in (False, True))
    assert (settings["abs"], settings["neg"], settings["exp"]) == (off, on, off)


HELD = "(torch.backends.mkldnn.matmul.fp32_precision, torch.backends.cuda.matmul.fp32_precision)"
PRECISIONS = f"""
    import torch
    x, backends = torch.ones(1), torch.backends
    with backends.flags(fp32_precision="tf32"):
        x.abs(), print({HELD})
        with backends.mkldnn.flags(fp32_precision="bf16"):
            x.neg(), print({HELD})
    x.exp(), print({HELD})
"""


def test_calls_are_replayed_with_the_precision_that_a_block_sets(tmp_path):
    (tmp_path / "side").mkdir()
    # Without the path to the made-up torch, this is the tests' own, which is new enough for the setting.
    with session_on(replace(environment_with(tmp_path / "unused"), variables={})) as session:
        side = Side("", session, script(PRECISIONS), tmp_path / "side")
        recording = side.record(Observation("passed"))
        really = recording.run.stdout.splitlines()
        asking = (
            msgspec.structs.replace(call, text=f"torch.ones(int({HELD} == {held}))")
            for call, held in zip(recording.calls[-3:], really, strict=True)
        )
        outcomes = side.replay([Program.of(call, "forward", recording.log) for call in asking], values=False)
    assert len(set(really)) == 3 and [one.outputs[0].shape for one in outcomes] == [(1,)] * 3


def test_a_call_is_replayed_and_scripted_without_a_setting_that_the_build_lacks(session, tmp_path):
    (tmp_path / "side").mkdir()
    side = Side("", session, script("import torch\ntorch.ones(3).neg()"), tmp_path / "side")
    recording = side.record(Observation("passed"))
    call = msgspec.structs.replace(recording.calls[-1], settings=("torch.backends.newer.enabled = False",))
    program = Program.of(call, "forward", recording.log)
    (outcome,) = side.replay([program], values=False)
    assert [one.shape for one in outcome.outputs] == [(3,)]
    source = _source(Difference(_with_inputs(program, made_up=False), "error", ""))
    assert side.try_script(source).stdout.strip() == "no error"

    refused = msgspec.structs.replace(call, settings=("torch.set_flush_denormal(int('no'))",))
    (outcome,) = side.replay([Program.of(refused, "forward", recording.log)], values=False)
    assert "ValueError" in outcome.error

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from repro.fixes._direct import kernels_for
from repro.fixes._triton import check_against_portable
from support.conformance.common import paths_taken

from repro import fixes

ALL_THREE = """
import torch
from repro import fixes

def all_three():
    x = torch.full((2**21,), 7.0)
    entries = torch.sparse_coo_tensor([[0]], x[None], check_invariants=True)
    assert fixes.remainder(x, 4.0)[-1] == 3
    assert len(set(fixes.multinomial(x, 5).tolist())) == 5
    assert fixes.sparse_add(entries, entries)._nnz() == 1
"""


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_best_path_is_the_default(route, monkeypatch):
    monkeypatch.delenv("REPRO_FIXES_PATH", raising=False)
    x = torch.ones(3, device=route[0])
    with paths_taken(fixes) as taken:
        fixes.remainder(x, 2.0)
        fixes.multinomial(x, 2)
        fixes.sparse_add(x.to_sparse(), x.to_sparse())
    assert taken == {"triton" if x.is_cuda else "cpp"}


@pytest.mark.filterwarnings("ignore:.*(beta|prototype)")
def test_the_short_way_is_only_for_what_a_kernel_can_read_as_it_lies(monkeypatch):
    monkeypatch.delenv("REPRO_FIXES_PATH", raising=False)
    operator, x = "repro.fixes._remainder", torch.ones(2, 2)
    assert kernels_for(operator, x).__name__ == f"{operator}.cpp"
    others = [x.t(), x[:0], x.half(), x.to("meta"), x.to_sparse(), x.to_mkldnn(), torch._neg_view(x)]
    others += [torch._efficientzerotensor(2), torch.nested.as_nested_tensor([x]), x.to_sparse_csr(), 1.0]
    assert [kernels_for(operator, other) for other in others] == [None] * len(others)
    monkeypatch.setenv("REPRO_FIXES_PATH", "portable")
    assert kernels_for(operator, x) is None


def test_a_forced_path_never_falls_back(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("REPRO_FIXES_PATH", "triton")
    with pytest.raises(RuntimeError, match="the triton kernels cannot run on cpu"):
        fixes.remainder(torch.ones(1), 2.0)
    monkeypatch.setenv("REPRO_FIXES_PATH", "fast")
    with pytest.raises(ValueError, match="one of portable, cpp, triton"):
        fixes.remainder(torch.ones(1), 2.0)


def test_no_compiler_is_said_once(tmp_path):
    script = ALL_THREE + "all_three(); all_three()"
    done = python("-c", script, PATH="", CXX="", REPRO_CACHE_DIR=str(tmp_path), REPRO_FIXES_PATH="")
    (line,) = done.stderr.splitlines()
    assert "no C++ compiler was found" in line
    assert "portable path" in line


def test_kernels_and_torchs_own_threads_both_work_after_a_fork():
    script = """
import os, numpy
from torch.utils.data import DataLoader

def in_a_fork(work):
    if os.fork() == 0:
        import signal; signal.alarm(60)
        work()
        os._exit(0)
    assert os.wait()[1] == 0

torch.set_num_threads(2)
x = torch.from_numpy(numpy.ones(2**22, numpy.float32))
kernels = lambda: (fixes.remainder(x, 2.0), fixes.multinomial(x, 2, True))
kernels()
in_a_fork(x.exp)
x.exp()
in_a_fork(kernels)
assert list(DataLoader([0], num_workers=1, collate_fn=lambda _: all_three() or 1)) == [1]
assert torch.get_num_threads() == 2
"""
    python("-c", ALL_THREE + script, REPRO_FIXES_PATH="cpp")


def test_gpu_kernels_that_differ_from_the_portable_path_are_not_used():
    with pytest.raises(RuntimeError, match="differ from the portable path"):
        check_against_portable(torch.device("cuda"), lambda: [(torch.ones(1), torch.zeros(1))])


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux")
def test_triton_compiles_to_exact_instructions_for_sm_90():
    """The interpreter cannot show any of these faults."""
    builds = json.loads(python("-m", "support.compile_triton", TRITON_INTERPRET="0").stdout)
    assert set(builds) == {"sum_kernel", "draw_kernel", "modulo_kernel", "gather_kernel"}
    for ptx in (ptx for variants in builds.values() for ptx in variants):
        assert ".target sm_90" in ptx
        assert not re.findall(r"\.ftz|\.approx|\bdiv\.\S*f(?:32|64)|\batom\.|\bred\.", ptx)
    # Triton 2.1 always fuses. The sampler's products are exact, and the sparse sum's sample would show it.
    unfused = ["modulo_kernel"] if version("triton").startswith("2.1.") else builds
    assert not any(re.search(r"\bfma\.", ptx) for name in unfused for ptx in builds[name])
    assert all(re.search(r"\brem\.[su]64", ptx) for ptx in builds["modulo_kernel"])
    assert all("mul.hi.u64" in ptx for ptx in builds["draw_kernel"])

import pytest
from elftools.elf.elffile import ELFFile
from support.builds import (
    CUDA_BALLAST_BYTES,
    LOAD_C,
    add_cuda_torch,
    compile_library,
    cuda_libraries,
    evaluate,
    make_provider,
    run_in,
)

from repro.builds.model import STAND_IN_EXIT_STATUS, STAND_IN_MESSAGE
from repro.builds.slim.elf import clear_executable_stack
from repro.errors import InstallError, UnusableBuildError


def is_slim(provider, **how):
    with provider.environment(provider.find("2.0.0"), **how) as environment:
        return environment.facts.slim


def test_a_slim_build_leaves_cuda_out_and_says_when_it_is_needed(index):
    index.add("nvidia-cublas", "12", {"nvidia.py": ""})
    wheel = add_cuda_torch(index, "2.0.0", requires=["nvidia-cublas", "absent; extra == 'more'"])
    provider = make_provider()
    assert evaluate(provider, "2.0.0", "torch._C.add(2, 3), torch._C.devices()") == "5 35"
    assert provider.spent()[1] < len(wheel.data) - CUDA_BALLAST_BYTES / 2
    assert not any("nvidia" in path for path, _ in index.requests)
    with provider.environment(provider.find("2.0.0")) as environment:
        done = run_in(environment, "import torch; torch._C.on_gpu()")
    assert (done.returncode, done.stderr.strip()) == (STAND_IN_EXIT_STATUS, f"{STAND_IN_MESSAGE}launch")
    assert evaluate(provider, "2.0.0", "torch._C.on_gpu()", "torch, nvidia", full=True) == "12"
    assert (is_slim(provider), provider.notices) == (True, [])


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        ("ranges", "does not serve parts"),
        ("no compiler", "no C compiler"),
        ("bad compiler", "compiler failed"),
        ("stand-in", "lacks launch"),
    ],
)
def test_falling_back_to_the_whole_wheel(serve, monkeypatch, cause, reason):
    index = serve(ranges=cause != "ranges")
    add_cuda_torch(index, "2.0.0", "_C.on_gpu()" if cause == "stand-in" else "")
    if "compiler" in cause:
        monkeypatch.setenv("CC", "false" if cause == "bad compiler" else "no-such-compiler")
    provider = make_provider()
    assert not is_slim(provider)
    (notice,) = provider.notices
    assert notice.startswith("Using the whole wheel of torch 2.0.0: ")
    assert reason in notice
    index.stop()
    assert not is_slim(make_provider())


def test_a_corrupt_member_is_not_a_reason_for_the_whole_wheel(index):
    wheel = add_cuda_torch(index, "2.0.0")
    position = wheel.data.index(b"torch/filler.bin") + 1000
    wheel.data = wheel.data[:position] + b"corrupt" + wheel.data[position + 7 :]
    provider = make_provider()
    with pytest.raises(InstallError, match=r"filler\.bin fails its checksum"):
        is_slim(provider)
    assert provider.notices == []


def test_cuda_takes_whole_wheels_only_with_a_gpu_and_tries_them_on_it(index, monkeypatch):
    add_cuda_torch(index, "2.0.0")
    monkeypatch.setattr("repro.builds.provider.has_gpu", lambda: False)
    assert is_slim(make_provider(device="cuda"))
    monkeypatch.setattr("repro.builds.provider.has_gpu", lambda: True)
    provider = make_provider(device="cuda")
    with pytest.raises(UnusableBuildError, match="cannot run on this GPU: it has no CUDA, or the driver"):
        is_slim(provider)
    assert make_provider(full=True).install_cost(provider.find("2.0.0")) == 0


def test_an_extension_loads_beside_a_slim_build_or_gets_the_whole_one(index):
    add_cuda_torch(index, "2.0.0")
    files = {"vision/__init__.py": f"import torch\n{LOAD_C}", "vision/_C.so": cuda_libraries()[1]}
    index.add("vision", "1", files, requires=["torch"])
    provider = make_provider(requirements=("vision",))
    with provider.environment(provider.find("2.0.0")) as environment:
        done = run_in(environment, "import vision; print(vision._C.cpu(), flush=True); vision._C.gpu()")
    assert (environment.facts.slim, done.stdout, done.returncode) == (True, "3\n", STAND_IN_EXIT_STATUS)

    index.add("audio", "1", {"audio/_C.so": cuda_libraries()[1]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        assert not is_slim(provider, requirements=["audio"])
    assert "audio, vision cannot load beside a slim one" in provider.notices[0]


def test_clearing_the_executable_stack_spares_other_links(tmp_path):
    original = compile_library(tmp_path, "old.so", "int f(void) { return 1; }", "-Wl,-z,execstack")
    (tmp_path / "link.so").hardlink_to(tmp_path / "old.so")
    clear_executable_stack(tmp_path / "link.so")
    with (tmp_path / "link.so").open("rb") as file:
        assert [segment["p_flags"] for segment in ELFFile(file).iter_segments("PT_GNU_STACK")] == [6]
    assert (tmp_path / "old.so").read_bytes() == original != (tmp_path / "link.so").read_bytes()


def test_headers_arrive_and_a_library_that_torch_only_opens_is_stood_in_for(index):
    code = "import ctypes\nhere = __path__[0]\nctypes.CDLL(here + '/lib/libnvfuser_codegen.so')"
    files = {"torch/lib/libnvfuser_codegen.so": "not fetched", "torch/include/ATen/ATen.h": "header"}
    index.add_torch("2.0.0", code, files=cuda_libraries()[0] | files)
    provider = make_provider()
    assert evaluate(provider, "2.0.0", "open(torch.here + '/include/ATen/ATen.h').read()") == "header"
    assert is_slim(provider)

"""Which builds a GPU can run, with a stand-in for its driver."""

import pytest
from support.builds import labels, make_provider
from support.gpu import cuda_code, install_driver

import repro
from repro.builds.net import settings
from repro.errors import UnusableBuildError

H100, V100, GTX_1080, RTX_5090 = (9, 0), (7, 0), (6, 1), (12, 0)


@pytest.fixture(autouse=True)
def x86(monkeypatch):
    monkeypatch.setattr("repro.builds.gpu_wheels._is_x86", lambda: True)


def refusal(provider, version):
    with pytest.raises(UnusableBuildError) as error, provider.environment(provider.select(version)[0]):
        pass
    return str(error.value).partition("cannot run on this GPU: ")[2]


def test_a_search_does_not_fall_back_to_the_cpu(index, home, monkeypatch):
    install_driver(monkeypatch, (12, 8))
    index.add_torch("2.10.0", cuda_code())
    index.add_torch("2.11.0", cuda_code(available=False))
    (home / "bug.py").write_text("import torch\nassert not torch.cuda.is_available(), 'a bug of CUDA'")
    result = repro.bisect("bug.py").to_json()
    assert not result["changes"]
    assert [build["verdict"] for build in result["builds"]] == ["bad", "untestable"]
    assert "--device cpu" in result["builds"][1]["detail"]


@pytest.mark.parametrize(
    ("cuda", "card", "version", "reason", "advice"),
    [
        (
            (12, 8),
            H100,
            "2.11.0",
            "it needs a driver for CUDA 13",
            "--index-url cu128",
        ),
        ((12, 8), H100, "2.13.0", "it needs a driver for CUDA 13", "--index-url cu126"),
        ((12, 8), H100, "2.16.0", "it needs a driver for CUDA 13", "--device cpu"),
        ((13, 0), H100, "2.0.1", "it has no kernels for compute capability 9.0", "--index-url cu118"),
        ((13, 0), (8, 6), "1.12.1", "it has no kernels for compute capability 8.6", "--index-url cu113"),
        ((13, 0), V100, "2.11.0", "it has no kernels for compute capability 7.0", "--index-url cu126"),
        ((13, 0), GTX_1080, "2.8.0", "it has no kernels for compute capability 6.1", "--index-url cu126"),
        ((13, 0), RTX_5090, "2.7.1", "it has no kernels for compute capability 12.0", "--index-url cu128"),
        ((13, 0), H100, "2.9.0+cpu", "it is a build for the CPU", "--index-url cu130"),
    ],
)
def test_a_wheel_known_not_to_run_is_not_downloaded(index, monkeypatch, cuda, card, version, reason, advice):
    install_driver(monkeypatch, cuda, card)
    index.add_torch(version)
    said = refusal(make_provider(device="cuda"), version)
    assert said.startswith(reason) and f"; pass {advice}" in said
    assert not [path for path, _ in index.requests if path.endswith(".whl")]


def test_any_other_is_judged_by_its_own_list_of_kernels(index, monkeypatch):
    install_driver(monkeypatch, (13, 0), H100)
    index.add_torch("1.13.1+cu117", cuda_code(kernels="sm_70 sm_86"))
    said = refusal(make_provider(device="cuda"), "1.13.1")
    assert said.startswith("it has kernels for sm_70 sm_86, and the card is sm_90")


@pytest.mark.parametrize(("card", "variant"), [(H100, "cu130"), (V100, "cu128"), (GTX_1080, "cu126")])
def test_the_variant_suits_the_card(index, monkeypatch, card, variant):
    install_driver(monkeypatch, (13, 0), card)
    for one in ("cpu", "cu126", "cu128", "cu130"):
        index.add_torch(f"2.9.0+{one}")
    assert labels(make_provider(device="cuda").builds()) == [f"2.9.0+{variant}"]


@pytest.mark.parametrize(("device", "variant"), [("cuda", "cu128"), (None, "cpu")])
def test_nightlies_for_cuda_are_not_the_cpu_s(home, cache, monkeypatch, device, variant):
    install_driver(monkeypatch, (12, 8))
    monkeypatch.setenv("REPRO_CACHE_DIR", str(cache))
    monkeypatch.setattr(settings, "_PYTORCH_INDEXES", f"{home.as_uri()}/")
    for folder, variants in (("nightly", ["cpu", "cu128", "cu130"]), ("nightly/cpu", ["cpu"])):
        (home / folder / "torch").mkdir(parents=True)
        links = (f"torch-2.10.0.dev20251001+{one}-py3-none-any.whl" for one in variants)
        (home / folder / "torch/index.html").write_text("".join(f'<a href="{x}">{x}</a>' for x in links))
    provider = make_provider(index_url="nightly", device=device)
    assert labels(provider.builds()) == [f"2.10.0.dev20251001+{variant}"]

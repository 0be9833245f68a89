"""The wheel, Python and conda build that other machines get, from pages in the form of the real ones."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from packaging import tags
from support.builds import compile_library, labels, make_provider
from support.gpu import install_driver

from repro.builds.pythons import choosing, conda
from repro.errors import UnusableBuildError, UsageError

OLD_ARM, NEW_ARM = "manylinux2014_aarch64", "manylinux_2_28_aarch64"
PLATFORMS = {
    "macOS 13": list(tags.mac_platforms((13, 0), "arm64")),
    "macOS 15": list(tags.mac_platforms((15, 0), "arm64")),
    "glibc 2.26": ["manylinux_2_26_aarch64", "manylinux_2_17_aarch64", OLD_ARM, "linux_aarch64"],
    "glibc 2.35": ["manylinux_2_35_aarch64", NEW_ARM, "manylinux_2_17_aarch64", OLD_ARM, "linux_aarch64"],
}
# A release, its day, the middle of each wheel's name, and the platform that ends it.
WHEELS = [
    ("1.7.1", "2020-12-10", "cp37-cp37m cp38-cp38", "manylinux1_x86_64"),
    ("1.7.1", "2020-12-10", "cp37-none cp38-none", "macosx_10_9_x86_64"),
    ("1.8.0", "2021-03-04", "cp36-cp36m cp37-cp37m cp38-cp38 cp39-cp39", OLD_ARM),
    ("1.8.0", "2021-03-04", "cp38-none", "macosx_11_1_arm64"),  # pip takes this tag for no Mac's either.
    ("1.8.1", "2021-03-25", "cp36-cp36m cp37-cp37m cp38-cp38 cp39-cp39", OLD_ARM),
    ("1.13.1", "2022-12-15", "cp37-cp37m cp38-cp38 cp39-cp39 cp310-cp310", OLD_ARM),
    ("1.13.1", "2022-12-15", "cp37-none cp38-none cp39-none cp310-none", "macosx_11_0_arm64"),
    ("1.13.1", "2022-12-15", "cp310-none", "macosx_10_9_x86_64"),
    ("2.10.0", "2026-01-21", "cp312-cp312 cp313-cp313 cp313-cp313t cp314-cp314", NEW_ARM),
    ("2.10.0", "2026-02-10", "2-cp312-none 2-cp313-none", "macosx_11_0_arm64"),
    ("2.10.0", "2026-01-21", "cp312-none cp313-none", "macosx_11_0_arm64"),
    ("2.10.0", "2026-01-21", "cp313-cp313t cp314-cp314", "macosx_14_0_arm64"),
    ("2.13.0", "2026-07-08", "cp313-cp313 cp314-cp314 cp314-cp314t", NEW_ARM),
    ("2.13.0", "2026-07-08", "cp313-cp313 cp314-cp314 cp314-cp314t", "macosx_14_0_arm64"),
]
CONDA_BUILDS = {
    "osx-arm64": {
        "1.12.1": "cpu_py38h1a_0 cpu_py39h1b_0 cpu_py39h1c_1 cpu_py310h1d_1",
        "2.7.1": "cpu_generic_py312_h2a_0 cpu_generic_py313_h2b_0",
    },
    "linux-aarch64": {
        "2.7.1": "cpu_generic_py311_h3a_0 cpu_generic_py312_h3b_0 cuda126_generic_py312_h3c_200",
    },
    "linux-64": {
        "1.7.1": "cuda92py38h4a_1 cuda102py38h4b_1 cuda110py38h4c_1",
        "2.7.1": "cuda118_mkl_py311_h5a_300 cuda126_mkl_py312_h5b_300 cuda129_mkl_py312_h5c_301",
        "2.10.0": "cuda130_mkl_py312_h6a_300",
    },
}


class ChosenError(Exception):
    """Ends an install once it has said what it would fetch."""


def choice(provider, version):
    with pytest.raises(ChosenError) as chosen, provider.environment(provider.find(version)):
        pass
    return chosen.value.args[0]


def stop_at_prefix(new_entry, label, specs, before=None):
    raise ChosenError(specs[0])


@pytest.fixture(autouse=True)
def on_python_3_13(monkeypatch):
    monkeypatch.setattr(choosing, "sys", SimpleNamespace(version_info=SimpleNamespace(minor=13)))


@pytest.fixture
def wheels_for(index, monkeypatch):
    files = [
        {
            "filename": (name := f"torch-{version}-{middle}-{platform}.whl"),
            "url": f"../../files/{name}",
            "hashes": {"sha256": "0" * 64},
            "requires-python": ">=3.6.2",
            "size": 10**8,
            "upload-time": f"{day}T17:00:00.000000Z",
            "yanked": False,
        }
        for version, day, middles, platform in WHEELS
        for middle in middles.split()
    ]
    page = json.dumps({"meta": {"api-version": "1.1"}, "name": "torch", "versions": [], "files": files})
    headers = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    index.fault = lambda request: not request.send(200, page.encode(), headers)
    monkeypatch.setenv("REPRO_PYTHON_PATH", "")

    def provider(platform):
        monkeypatch.setattr(tags, "platform_tags", lambda: PLATFORMS[platform])
        return make_provider()

    return provider


@pytest.fixture
def conda_for(index, home, monkeypatch):
    """py-rattler really reads the channel, in the belief that it runs on that platform."""
    for subdir, releases in {**CONDA_BUILDS, "noarch": {}}.items():
        records = {
            f"pytorch-{version}-{build}.conda": {
                "name": "pytorch",
                "version": version,
                "build": build,
                "build_number": int(build.rpartition("_")[2]),
                "depends": [],
                "subdir": subdir,
                "timestamp": 1_660_000_000_000 if version < "2" else 1_750_000_000_000,
            }
            for version, builds in releases.items()
            for build in builds.split()
        }
        (home / "channel" / subdir).mkdir(parents=True)
        (home / "channel" / subdir / "repodata.json").write_text(json.dumps({"packages.conda": records}))
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", (home / "channel").as_uri())
    monkeypatch.setattr("repro.builds.sources.conda_forge.create_prefix", stop_at_prefix)
    monkeypatch.setattr("repro.builds.cache.eviction.make_room", lambda *_, **__: [])

    def provider(subdir, **options):
        (home / "helper.py").write_text(
            f"import rattler, runpy\nrattler.Subdir.current = lambda: rattler.Subdir({subdir!r})\n"
            f"runpy.run_path({str(conda._HELPER)!r}, run_name='__main__')"
        )
        monkeypatch.setattr(conda, "_HELPER", home / "helper.py")
        return make_provider(source="conda-forge", **options)

    return provider


@pytest.fixture
def driver(monkeypatch):
    return lambda major, minor, card=None: install_driver(monkeypatch, (major, minor), card)


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("macOS 13", {"1.13.1": "cp310-none", "2.10.0": "2-cp313-none"}),
        (
            "macOS 15",
            {"1.13.1": "cp310-none", "2.10.0": "2-cp313-none", "2.13.0": "cp313-cp313"},
        ),
        ("glibc 2.26", {"1.8.0": "cp38-cp38", "1.8.1": "cp38-cp38", "1.13.1": "cp310-cp310"}),
        (
            "glibc 2.35",
            {"1.8.0": "cp38-cp38", "1.8.1": "cp38-cp38", "1.13.1": "cp310-cp310"}
            | dict.fromkeys(["2.10.0", "2.13.0"], "cp313-cp313"),
        ),
    ],
)
def test_the_wheel(wheels_for, monkeypatch, platform, expected):
    def stop_at_wheel(session, url):
        raise ChosenError(url)

    monkeypatch.setattr(choosing, "_first_found", lambda minors: choosing.Python(minors[0], sys.executable))
    monkeypatch.setattr("repro.builds.sources.wheel_install.open_file", stop_at_wheel)
    provider = wheels_for(platform)
    assert labels(provider.builds()) == list(expected)
    for version, middle in expected.items():
        stem, _, ending = choice(provider, version).removesuffix(".whl").rpartition("-")
        assert stem.endswith(f"/files/torch-{version}-{middle}")
        assert ending in PLATFORMS[platform]
    with pytest.raises(UsageError, match=r"1\.7\.1 has no build for"):
        provider.find("1.7.1")


def test_the_python_that_is_fetched(wheels_for, monkeypatch):
    monkeypatch.setattr(choosing, "create_prefix", stop_at_prefix)
    provider = wheels_for("macOS 15")
    assert [choice(provider, version) for version in ("1.13.1", "2.13.0")] == [
        "python 3.10.* *_cpython",
        "python 3.13.* *_cp313",
    ]


def test_an_intel_python_on_an_arm_mac_is_passed_over(wheels_for, home, monkeypatch):
    for machine in ("x86_64", "arm64"):
        (home / machine).mkdir()
        (home / machine / "python3.10").write_text(f"#!/bin/sh\necho cpython 10 {machine}")
        (home / machine / "python3.10").chmod(0o755)
    monkeypatch.setenv("REPRO_PYTHON_PATH", f"{home}/x86_64:{home}/arm64")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    with choosing.python_for(None, [10], None) as python:
        assert python.interpreter.parent.name == "arm64"


@pytest.mark.parametrize(
    ("subdir", "expected"),
    [
        ("osx-arm64", {"1.12.1": "cpu_py310h1d_1", "2.7.1": "cpu_generic_py312_h2a_0"}),
        ("linux-aarch64", {"2.7.1": "cpu_generic_py312_h3b_0"}),
    ],
)
def test_the_conda_build(conda_for, subdir, expected):
    provider = conda_for(subdir)
    assert {v: choice(provider, v).split()[-1] for v in labels(provider.builds())} == expected


def test_a_conda_build_is_for_a_cuda_that_the_driver_runs(conda_for, driver):
    provider = conda_for("linux-64", device="cuda")
    for cuda, version, expected in [
        ((13, 0), "2.7.1", "cuda129"),
        ((12, 8), "2.7.1", "cuda126"),
        ((12, 2), "2.7.1", "cuda118"),
        ((11, 4), "2.7.1", "cuda118"),
        ((11, 4), "1.7.1", "cuda110"),
        ((10, 1), "1.7.1", "cuda92"),
    ]:
        driver(*cuda)
        assert choice(provider, version).split()[-1].startswith(expected), cuda
    driver(12, 8)
    with pytest.raises(UnusableBuildError, match=r"needs a driver for CUDA 13\.0"):
        choice(provider, "2.10.0")


def test_and_for_one_that_supports_the_card(conda_for, driver):
    driver(13, 0, (7, 0))
    with pytest.raises(UnusableBuildError, match="CUDA 13, which does not support this GPU"):
        choice(conda_for("linux-64", device="cuda"), "2.10.0")


def test_so_is_a_wheel_where_an_index_has_several(index, driver):
    for variant in ("cpu", "cu118", "cu126", "cu130"):
        index.add_torch(f"2.9.0+{variant}")
    driver(12, 8)
    assert labels(make_provider(device="cuda").builds()) == ["2.9.0+cu126"]


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's driver is for Linux")
def test_the_driver_is_asked_for_its_version_and_its_cards(tmp_path):
    source = """
        int nvmlInit_v2(void) { return 0; } int nvmlShutdown(void) { return 0; }
        int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
        int nvmlSystemGetCudaDriverVersion(int *version) { *version = 12040; return 0; }
        int nvmlDeviceGetHandleByIndex_v2(unsigned number, void **card) { *card = (void *)-1; return 0; }
        int nvmlDeviceGetCudaComputeCapability(void *card, int *major, int *minor) {
            *major = 8; *minor = 6; return card != (void *)-1;
        }
    """
    compile_library(tmp_path, "libnvidia-ml.so.1", source)
    command = [sys.executable, "-c", "from repro.builds.gpu import driver; print(driver())"]
    said = subprocess.check_output(command, env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}, text=True)
    assert said == "Driver(gpus=2, cuda=(12, 4), capability=(8, 6))\n"

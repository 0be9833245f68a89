import sys
from hashlib import sha256

import pytest
from support.builds import evaluate, labels, make_provider
from support.index import make_wheel, torch_files

from repro.builds.net import settings
from repro.errors import UsageError

VERSIONS = ["1.0.1", "1.0.1.post2", "1.9.0", "1.10.0", "2.1.0", "2.1.2", "2.5.0", "2.5.1", "2.6.0rc1"]


@pytest.fixture
def provider(index):
    for version in reversed(VERSIONS):
        index.add_torch(version)
    index.add_torch("0.4.1")
    index.add_torch("2.1.1").yanked = True
    index.add_torch("2.2.0", tag="cp311-cp311-win_amd64")
    index.add_torch("2.3.0", tag="cp27-cp27mu-any")
    return make_provider()


def test_specs(provider):
    expected = {
        "all": ["1.0.1", "1.9.0", "1.10.0", "2.1.0", "2.1.2", "2.5.0", "2.5.1", "2.6.0rc1"],
        "2.5": ["2.5.1"],
        "1": ["1.10.0"],
        "latest": ["2.5.1"],
        "2.5.0, 1.9.0,2.5.0": ["1.9.0", "2.5.0"],
        ">=1.10,<2.5": ["1.10.0", "2.1.0", "2.1.2"],
        "1.9,==2.1.*": ["1.9.0", "2.1.0", "2.1.2"],
        "v2.1.0": ["2.1.0"],
        "2.1.2+cu121": ["2.1.2"],
        "1.0.1.post2": ["1.0.1"],
    }
    assert {spec: labels(provider.select(spec)) for spec in expected} == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("2.1.1", "the nearest are 2.1.0 and 2.1.2"),
        ("9", "the nearest is 2.6.0rc1"),
        ("newest", "give a version such as 2.5.1"),
        ("2.2.0", f"no build for {sys.platform}"),
        (">=7", "no torch is >=7"),
        (">=x", "not a range"),
        (" ", "is empty"),
        ("cached", "envs install"),
    ],
)
def test_bad_specs(provider, spec, message):
    with pytest.raises(UsageError, match=message):
        provider.select(spec)


def test_bounds(provider):
    assert [provider.find(text).version for text in ("2.1", "v2.5.0", "latest")] == [
        "2.1.2",
        "2.5.0",
        "2.5.1",
    ]
    assert labels(provider.between("2.1", "2.5")) == ["2.1.0", "2.1.2", "2.5.0", "2.5.1"]
    assert labels(provider.between(None, "1.9")) == ["1.0.1", "1.9.0"]
    assert labels(provider.between("2.5.1", None)) == ["2.5.1", "2.6.0rc1"]
    with pytest.raises(UsageError, match="swap"):
        provider.between("2.5", "2.1")


def test_releases_for_other_platforms_are_named_once(provider):
    provider.builds()
    provider.builds()
    (notice,) = provider.notices
    assert notice.endswith("of 2.2.0, 2.3.0")


def test_the_last_post_release_is_installed(provider):
    assert evaluate(provider, "1.0.1") == "1.0.1.post2"


def test_with_nothing_installed_the_default_is_the_newest(provider, no_other_torch):
    assert labels(provider.select(None)) == ["2.5.1"]
    assert "No installed torch was found, so using the newest release, 2.5.1" in provider.notices


def test_a_version_newer_than_the_remembered_list_is_found(provider, index):
    provider.builds()
    index.add_torch("2.7.0")
    assert labels(make_provider().select("2.7")) == ["2.7.0"]


def test_nightlies_come_from_a_bare_index_and_dependencies_from_the_usual_one(serve):
    usual, nightly = serve(), serve(bare=True, companions=False)
    usual.add("helper", "1", {"helper.py": "AGE = 'old'"}, uploaded="2029-12-01")
    usual.add("helper", "2", {"helper.py": "AGE = 'new'"}, uploaded="2031-01-01")
    for version in ("2.5.1+cpu", "2.6.0.dev20300110+cpu", "2.6.0.dev20300109+cpu", "2.6.0+cpu"):
        nightly.add_torch(version, requires=["helper"])
    provider = make_provider(index_url=nightly.url.rstrip("/"))
    versions = [build.version for build in provider.builds()]
    assert versions == ["2.5.1", "2.6.0.dev20300109", "2.6.0.dev20300110", "2.6.0"]
    said = evaluate(provider, "2.6.0.dev20300109", "torch.__version__, helper.AGE", "torch, helper")
    assert said == "2.6.0.dev20300109+cpu old"


def test_a_search_keeps_to_one_variant(serve):
    usual, other = serve(), serve(bare=True)
    usual.add_torch("2.1.0")
    for version in ("2.1.0+cu118", "2.1.0+cpu", "2.1.0+rocm5.6", "2.2.0+cpu", "2.2.0+cu121"):
        other.add_torch(version)
    provider = make_provider(index_url=other.url)
    assert labels(provider.builds()) == ["2.1.0+cpu", "2.2.0+cpu"]
    assert evaluate(provider, "2.1.0+cu118") == "2.1.0+cu118"
    assert len({build.id for build in provider.select("2.1.0,2.1.0+cu118") + make_provider().builds()}) == 3
    with pytest.raises(UsageError, match="one variant"):
        provider.find("2.1.0+cu118")


def test_a_nightly_that_left_the_index_stays_while_cached(index, cache):
    index.add_torch("2.6.0.dev20300109")
    evaluate(make_provider(), "latest")
    index.files.popitem()
    index.add_torch("2.6.0.dev20300110")
    next(cache.glob("listings-v1/*")).unlink()
    assert labels(make_provider().builds()) == ["2.6.0.dev20300109", "2.6.0.dev20300110"]


def test_a_folder_is_an_index(index, tmp_path):
    wheel = index.add_torch("2.1.0")
    page = tmp_path / "my index/torch/index.html"
    page.parent.mkdir(parents=True)
    page.with_name("torch-2.1.0-py3-none-any.whl").write_bytes(wheel.data)
    page.write_text('<a href="torch-2.1.0-py3-none-any.whl">torch-2.1.0-py3-none-any.whl</a>')
    assert evaluate(make_provider(index_url=str(page.parent.parent)), "2.1") == "2.1.0"


def test_an_index_without_torch(index):
    with pytest.raises(UsageError, match="no page for torch"):
        make_provider().builds()


@pytest.mark.parametrize(
    ("platforms", "expected"),
    [
        (["macosx_14_0_arm64", "macosx_11_0_arm64"], ["2.0.0", "2.7.0"]),
        (["manylinux_2_28_aarch64", "manylinux2014_aarch64"], ["1.8.0", "2.7.0"]),
        (["manylinux2014_aarch64"], ["1.8.0"]),
    ],
)
def test_other_platforms_get_the_releases_they_can_run(index, monkeypatch, platforms, expected):
    monkeypatch.setattr("packaging.tags.platform_tags", lambda: platforms)
    index.add_torch("1.0.0", tag="cp37-cp37m-manylinux1_x86_64")
    index.add_torch("1.8.0", tag="cp37-cp37m-manylinux2014_aarch64")
    index.add_torch("2.0.0", tag="cp310-none-macosx_11_0_arm64")
    index.add_torch("2.7.0", tag="cp312-none-macosx_11_0_arm64")
    index.add_torch("2.7.0", tag="cp312-cp312-manylinux_2_28_aarch64")
    index.add_torch("2.8.0", tag="cp313-cp313t-manylinux_2_28_aarch64")
    assert labels(make_provider().builds()) == expected


def test_a_replaced_release_candidate_is_not_taken_from_the_cache(index, home, cache, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(cache))
    monkeypatch.setattr(settings, "_PYTORCH_INDEXES", f"{home.as_uri()}/")
    (folder := home / "test/cpu/torch").mkdir(parents=True)
    for candidate in ("first", "second"):
        name, data = make_wheel("torch", "2.9.0", torch_files("2.9.0", f"WHICH = {candidate!r}"))
        (folder / name).write_bytes(data)
        (folder / "index.html").write_text(f'<a href="{name}#sha256={sha256(data).hexdigest()}">{name}</a>')
        provider = make_provider(index_url="test")
        assert evaluate(provider, "2.9.0", "torch.WHICH") == candidate
        assert len(provider.builds()) == 1

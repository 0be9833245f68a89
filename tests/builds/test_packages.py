import pytest
from packaging.requirements import Requirement
from support.builds import evaluate, make_provider, snapshot
from support.index import make_wheel, torch_files

from repro.builds.pythons.requirements import matching_torch, read_requirements
from repro.errors import InstallError, UnusableBuildError, UsageError


def add_versions(index, name, uploads, requires=lambda version: ()):
    for version, day in uploads.items():
        index.add(name, version, {f"{name}.py": f"V = '{version}'"}, uploaded=day, requires=requires(version))


def test_packages_are_of_the_release_s_time_and_change_nothing_shared(index, cache):
    index.add_torch("2.0.0", uploaded="2030-01-01")
    index.add_torch("2.0.1", uploaded="2030-01-10")
    add_versions(
        index, "vision", {"0": "2030-01-01", "1": "2030-01-10"}, lambda v: [f"torch==2.0.{v}", "numpy"]
    )
    add_versions(index, "helper", {"1": "2030-01-20", "2": "2030-06-01"})
    provider = make_provider(requirements=("vision",))
    evaluate(make_provider(), "2.0.0")
    (shared,) = cache.glob("envs-v1/*/lib")
    before = snapshot(shared)
    how = {"imports": "torch, vision, helper", "expression": "torch.__version__, vision.V, helper.V"}
    assert evaluate(provider, "2.0.0", requirements=["Helper", "torch>=9"], **how) == "2.0.0 0 1"
    assert evaluate(provider, "2.0.0", requirements=["helper>1"], **how) == "2.0.0 0 2"
    assert "of that release's time; using newer" in provider.notices[-1]
    assert snapshot(shared) == before
    assert not list(cache.glob("envs-v1/packages-*/site-packages/[tn]*-info")), (
        "torch and NumPy are not shadowed"
    )


def test_a_recent_pin_lifts_the_date_only_for_what_it_needs(serve, monkeypatch):
    index, private = serve(), serve(bare=True, companions=False)
    index.add_torch("2.0.0", uploaded="2030-01-01")
    uploads = {"1": "2030-01-01", "2": "2031-01-01"}
    add_versions(index, "pinned", uploads, lambda version: [f"needed>={version}"])
    for name in ("needed", "other"):
        add_versions(index, name, uploads)
    private.add("inhouse", "1")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url)
    how = ("2.0.0", "pinned.V, needed.V, other.V", "pinned, needed, other")
    provider = make_provider()
    assert evaluate(provider, *how, requirements=["pinned>=2", "other"]) == "2 2 1"
    assert "no suitable needed, pinned of that release's time" in provider.notices[-1]
    assert evaluate(provider, *how, requirements=["pinned", "inhouse", "other"]) == "1 1 1"


def test_vision_and_audio_match_torch_where_they_declare_none(index):
    index.add_torch("2.5.1", uploaded="2030-01-01")
    add_versions(index, "torchaudio", {"2.5.1": "2030-01-01", "2.11.0": "2030-01-02"})
    add_versions(index, "torchvision", {"0.2.2": "2020-01-01", "0.20.1": "2030-06-01"})
    index.add("model", "1", requires=["torchvision"])
    provider, both = make_provider(), ("torchaudio.V, torchvision.V", "torchaudio, torchvision")
    assert evaluate(provider, "2.5.1", *both, requirements=["torchaudio", "model"]) == "2.5.1 0.20.1"
    with pytest.raises(UnusableBuildError, match="torchaudio"):
        evaluate(provider, "2.5.1", requirements=["torchaudio==2.11.0"])


@pytest.mark.parametrize(
    ("torch", "vision", "audio"),
    [
        ("1.2.0", "0.4.0", "0.3.0"),
        ("1.4.0", "0.5.0", "0.4.0"),
        ("1.13.1", "0.14.1", "0.13.1"),
        ("2.0.1", "0.15.2", "2.0.2"),
        ("2.13.0", "0.28.0", "2.11.0"),
        ("2.16.0", "0.29.2", "2.11.1"),
    ],
)
def test_the_pairs_that_were_published_match(torch, vision, audio):
    limits = [Requirement(text).specifier for text in matching_torch(torch, [], {})]
    assert vision in limits[0] and audio in limits[1]


def test_beside_a_nightly_only_what_follows_torch_is_a_prerelease(index):
    nightly = "2.9.0.dev20300101"
    index.add_torch(nightly)
    add_versions(index, "helper", {"1": "2029-01-01", "2rc1": "2029-06-01"}, lambda _: ["torch>=2"])
    add_versions(index, "torchvision", {"0.23.0": "2029-01-01", "0.24.0.dev20300101": "2030-01-01"})
    how = ("helper.V, torchvision.V", "helper, torchvision")
    found = evaluate(make_provider(), nightly, *how, requirements=["helper", "torchvision"])
    assert found == "1 0.24.0.dev20300101"


def test_pytest_is_the_newest(index):
    index.add_torch("2.0.0", uploaded="2030-01-01")
    add_versions(index, "pytest", {"1": "2020-01-01", "2": "2040-01-01"})
    assert evaluate(make_provider(), "2.0.0", "pytest.V", "pytest", requirements=["pytest"]) == "2"


def test_a_package_may_replace_a_dependency(index):
    index.add_torch("2.0.0", requires=["helper"])
    add_versions(index, "helper", {"1": "2020-01-01", "2": "2021-01-01"})
    provider = make_provider()
    assert evaluate(provider, "2.0.0", "helper.V", "helper", requirements=["helper<2"]) == "1"
    assert evaluate(provider, "2.0.0", "helper.V", "helper") == "2"


def test_without_dates_old_releases_still_get_a_numpy_they_can_use(serve):
    index = serve(bare=True)
    add_versions(index, "numpy", {"1.26": "", "2.0": ""})
    index.add_torch("2.1.2")
    index.add_torch("2.3.0")
    assert [evaluate(make_provider(), v, "numpy.V", "numpy") for v in ("2.1.2", "2.3.0")] == ["1.26", "2.0"]


def test_an_index_with_only_recent_companions_passes_them_on(serve):
    usual, pytorch_s = serve(), serve(bare=True, companions=False)
    add_versions(usual, "setuptools", {"69": "2024-01-01", "80": "2025-01-01"})
    add_versions(pytorch_s, "setuptools", {"70.2": ""})
    for index, version in ((usual, "0.16"), (pytorch_s, "0.16+cpu")):
        add_versions(index, "vision", {version: "2015-01-01"})
    usual.add_torch("2.1.0")
    pytorch_s.add_torch("2.1.0+cpu")
    provider = make_provider(index_url=pytorch_s.url, requirements=("vision",))
    assert evaluate(provider, "2.1.0", "setuptools.V, vision.V", "setuptools, vision") == "69 0.16+cpu"


def test_an_old_release_goes_without_setuptools_where_the_only_index_has_just_recent_ones(serve):
    pytorch_s = serve(bare=True, companions=False)
    add_versions(pytorch_s, "setuptools", dict.fromkeys(["70.2", "78.1", "80.9"], ""))
    add_versions(pytorch_s, "numpy", {"1.26": "", "2.0": ""})
    pytorch_s.add("packaging", "1")
    pytorch_s.add_torch("2.1.0+cpu")
    provider = make_provider()
    asked = "numpy.V, importlib.util.find_spec('setuptools')"
    assert evaluate(provider, "2.1.0", asked, "numpy, importlib.util") == "1.26 None"
    assert "The index has no suitable setuptools; going on without it" in provider.notices


def write_wheel(folder, name, files, version="1"):
    folder.mkdir(exist_ok=True)
    filename, data = make_wheel(name, version, files)
    (folder / filename).write_bytes(data)


def test_uv_s_find_links_are_split_at_commas_and_pip_s_at_spaces(index, home, monkeypatch):
    index.add_torch("2.0.0")
    for folder, name in (("my wheels", "one"), ("more", "two"), ("a,b", "three")):
        write_wheel(home / folder, name, {f"{name}.py": ""})
    monkeypatch.setenv("UV_FIND_LINKS", f"{home}/my wheels,more")
    monkeypatch.setenv("PIP_FIND_LINKS", "gone ~/a,b")
    assert evaluate(make_provider(), "2.0.0", "1", "one, two, three", requirements=["one", "two", "three"])


def test_no_index_means_that_everything_comes_from_find_links(index, home, monkeypatch):
    index.add_torch("2.1.0")
    monkeypatch.setenv("PIP_NO_INDEX", "yes")
    with pytest.raises(InstallError, match=r"PIP_NO_INDEX.*PIP_FIND_LINKS"):
        make_provider().builds()
    write_wheel(home / "wheels", "torch", torch_files("2.0.0"), "2.0.0")
    for name in ("numpy", "setuptools", "packaging"):
        write_wheel(home / "wheels", name, {f"{name}.py": ""})
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    assert evaluate(make_provider(), "latest", imports="torch, numpy") == "2.0.0"
    assert not [path for path, _ in index.requests if path.startswith("/simple/")]
    assert evaluate(make_provider(index_url=index.url), "latest") == "2.1.0"


def test_packages_that_cannot_be_had(index):
    index.add_torch("2.0.0")
    index.add("picky", "1", requires=["torch>=3"])
    provider = make_provider()
    for text, kind, message in [
        ("picky", UnusableBuildError, "picky.* depend on torch>=3"),
        ("tpyo", UsageError, "no index has a package called 'tpyo'"),
        ("two words", UsageError, "not a requirement"),
        ("--index-url=x", UsageError, "not a requirement"),
        ("gone-1-py3-none-any.whl", UsageError, "does not exist"),
    ]:
        with pytest.raises(kind, match=message):
            evaluate(provider, "2.0.0", requirements=[text])


def test_local_wheels_and_extra_indexes(serve, home, monkeypatch):
    serve().add_torch("2.0.0")
    private = serve(bare=True, companions=False)
    private.add("inhouse", "1", {"inhouse.py": ""})
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url)
    for build in ("first", "rebuilt"):
        name, data = make_wheel("mine", "1", {"mine.py": f"import inhouse\nV = '{build}'"}, ["inhouse"])
        (home / name).write_bytes(data)
        assert evaluate(make_provider(), "2.0.0", "mine.V", "mine", requirements=[name]) == build


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_requirements_files(tmp_path, encoding):
    (tmp_path / "base.txt").write_text("six")
    text = (
        "# café\r\n-i https://mirror.example\r\n-r base.txt\r\neinops==0.6 \\\r\n  --hash=sha256:0 # why\r\n"
    )
    (tmp_path / "all.txt").write_bytes(text.encode(encoding))
    assert read_requirements(tmp_path / "all.txt") == ["six", "einops==0.6"]


@pytest.mark.parametrize(
    ("line", "message"),
    [("-r a.txt", "itself"), ("-r b", "Cannot read"), ("-e git+https://a.example/b", "editable")],
)
def test_bad_requirements_files(tmp_path, line, message):
    (tmp_path / "a.txt").write_text(line)
    with pytest.raises(UsageError, match=message):
        read_requirements(tmp_path / "a.txt")


def test_a_requirements_file_may_name_the_project_and_pins_no_companion_of_torch(tmp_path):
    (tmp_path / "a.txt").write_text("-e .[dev]\n./tools\ntorchvision==0.14.1\nnumpy==1.24")
    wanted = [f"{tmp_path}/.[dev]", f"{tmp_path}/./tools", "torchvision", "numpy==1.24"]
    assert read_requirements(tmp_path / "a.txt") == wanted

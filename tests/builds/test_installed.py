import pytest
from support.builds import evaluate, labels, make_provider, make_venv, run_in, site_packages, snapshot

from repro.errors import UsageError

NEVER_IMPORT = "raise SystemExit('imported')"


def test_environments_are_found_without_importing_torch(index, home, tmp_path, monkeypatch, no_other_torch):
    make_venv(home / "miniforge3/envs/new", "2.10.0", conda=True, code=NEVER_IMPORT)
    make_venv(home / "miniforge3/envs/empty", conda=True)
    make_venv(home / ".virtualenvs/twin", "2.9.0+cu126", code=NEVER_IMPORT)
    make_venv(home / ".venv", "2.9.0", code=NEVER_IMPORT)
    registered = make_venv(tmp_path / "far away", "1.7.1.post2", conda=True, code=NEVER_IMPORT)
    (home / ".conda").mkdir()
    (home / ".conda/environments.txt").write_text(f"{registered}\n/gone\n{home}/miniforge3/envs/new\n")
    make_venv(tmp_path / "more/listed", "2.11.0", conda=True)
    (home / ".condarc").write_text(f"envs_dirs:\n  - {tmp_path}/more  # big disk\n")
    monkeypatch.setenv("VIRTUAL_ENV", str(make_venv(tmp_path / "active", "2.0.0")))
    expected = ["1.7.1 (far away)", "2.0.0 (active)", "2.9.0 (home/.venv)", "2.9.0 (twin)", "2.10.0 (new)"]
    assert labels(make_provider(source="installed").builds()) == [*expected, "2.11.0 (listed)"]
    assert make_provider().select(None) == make_provider().select("installed")
    assert labels(make_provider(source="installed").select("2.9")) == expected[2:4]
    assert labels(make_provider("new").select(None)) == ["2.10.0 (new)"]
    with pytest.raises(UsageError, match="did you mean 'twin'"):
        make_provider("twine").builds()
    assert index.requests == []


def test_named_environments_are_ordered_and_kept_apart(index, tmp_path):
    b, a, old = (
        make_venv(tmp_path / n / "same", v) for n, v in (("b", "2.1.0"), ("a", "2.1.0"), ("c", "1.9.0"))
    )
    provider = make_provider(b, a / "bin/python3", old, b / "bin/python")
    builds = provider.builds()
    assert labels(builds) == ["1.9.0 (same)", f"2.1.0 ({b})", f"2.1.0 ({a})"]
    assert [provider.find(text) for text in ("1.9", str(b), builds[2].id)] == builds
    with pytest.raises(UsageError, match="could be"):
        provider.find("2.1.0")
    index.add_torch("2.0.0")
    assert [build.version for build in provider.select("2.0")] == ["1.9.0", "2.0.0", "2.1.0", "2.1.0"]


def test_a_conda_environment_is_activated_and_left_as_it_was(index, tmp_path):
    prefix = make_venv(tmp_path / "mine", "1.8.0a0+abc", conda=True)
    (prefix / "conda-meta/pytorch-1.8.1-cpu_py38.json").touch()
    (site_packages(prefix) / "six-1.16.dist-info").mkdir()
    index.add("six", "1.17", {"six.py": ""})
    index.add("helper", "1", {"helper.py": ""}, requires=["six", "torch"])
    before = snapshot(prefix)
    (build,) = make_provider(prefix).builds()
    with make_provider().environment(build, requirements=["helper"]) as environment:
        done = run_in(
            environment,
            "import helper, os, shutil; print(os.environ['CONDA_PREFIX'], shutil.which('python'))",
        )
        assert "No module named 'six'" in run_in(environment, "import six").stderr, "it was not shadowed"
    assert done.stdout.split() == [str(prefix), str(prefix / "bin/python")]
    assert (build.version, environment.facts.full_version, environment.managed) == (
        "1.8.1",
        "1.8.0a0+abc",
        False,
    )
    assert snapshot(prefix) == before


def test_an_editable_torch_is_found(index, tmp_path):
    checkout = site_packages(make_venv(tmp_path / "checkout", "2.7.0a0+git1234567"))
    prefix = make_venv(tmp_path / "dev")
    (site_packages(prefix) / "easy-install.pth").write_text(f"{checkout}\n")
    provider = make_provider(prefix)
    assert evaluate(provider, None) == "2.7.0a0+git1234567"
    with provider.environment(provider.builds()[0]) as environment:
        assert checkout in environment.roots


def test_bad_environments(index, tmp_path):
    broken = make_venv(tmp_path / "broken", "2.0.0")
    (broken / "bin/python").unlink()
    (broken / "bin/python").symlink_to(tmp_path / "uninstalled")
    for env, message in {
        make_venv(tmp_path / "bare"): "has no torch",
        broken: "does not run as a Python",
        tmp_path: "neither a Python nor an environment",
        "nowhere": "no environment called 'nowhere'",
    }.items():
        with pytest.raises(UsageError, match=message):
            make_provider(env).select(None)

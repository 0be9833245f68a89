import errno
import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.builds import cached, evaluate, hold, make_provider, noise
from typer.testing import CliRunner

from repro.builds.cache.entries import Cache
from repro.builds.cache.layout import EntryRecord, Layout
from repro.builds.net.session import InstallSession
from repro.cli.envs import app
from repro.errors import UsageError
from repro.progress import Progress

MB = 10**6


@pytest.fixture
def releases(index):
    for version in ("2.0.0", "2.1.0", "2.1.1"):
        index.add_torch(version, files={"torch/big": bytes(4 * MB)}, requires=["shared"])
    index.add("shared", "1", {"shared.py": "", "shared.bin": noise(2 * MB)})


def versions(cache):
    return [name.split("-")[1].split("@")[0] for name in cached(cache) if name.startswith("pypi")]


def envs(*arguments, status=0):
    result = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == status
    return json.loads(result.stdout)


def test_the_least_recently_used_is_evicted(releases, cache, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "13MB")
    provider = make_provider()
    for version in ("2.0.0", "2.1.0", "2.0.0", "2.1.1"):
        evaluate(provider, version)
    assert versions(cache) == ["2.0.0", "2.1.1"]


def test_what_is_in_use_or_not_ours_is_never_removed(releases, cache, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "1")
    theirs = [cache / name / "file" for name in ("envs-v1/mine", "journals", "kernels")]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.touch()
    with hold("2.0.0") as other:
        other.stdout.readline()
        for version in ("2.1.0", "2.1.1"):
            assert evaluate(make_provider(), version, imports="torch, shared") == version
        assert versions(cache) == ["2.0.0", "2.1.1"]
        assert [row["in_use"] for row in envs("list")["environments"]] == [True, False]
        assert [row["version"] for row in envs("remove", "all", status=3)["kept"]] == ["2.0.0"]
    envs("prune", "--all")
    assert versions(cache) == []
    assert all(path.exists() for path in theirs)


def test_sizes_are_true_and_removal_frees_the_installers_copies(releases, cache):
    # One at a time, as two uv processes may each unpack a copy of their own.
    assert envs("install", "2.0.0", "--torch", "2.1", "--jobs", "1")["installs"] == 2
    listed = envs("list")
    on_disk = int(subprocess.check_output(["du", "-sk", cache]).split()[0]) * 1024
    assert listed["cache"]["bytes"] == pytest.approx(on_disk, abs=40_000)
    for row in listed["environments"]:
        assert (row["bytes"] // MB, row["own_bytes"] // MB) == (6, 4)
    assert [row["version"] for row in envs("list", "--torch", "all")["available"]] == ["2.1.0"]
    assert envs("remove", "2.1")["freed_bytes"] // MB == 4
    assert envs("remove", listed["environments"][0]["id"])["cache"]["bytes"] < MB


def test_a_swept_package_is_fetched_again(releases, index):
    index.add_torch("1.0.0")
    envs("install", "1.0.0,2.0.0")
    assert envs("remove", "2.0.0")["freed_bytes"] // MB == 6
    assert evaluate(make_provider(), "2.1.0", imports="torch, shared") == "2.1.0"


def test_pruning(releases, cache):
    old, damaged, _ = (row["path"] for row in envs("install", "all")["environments"])
    assert envs("prune")["removed"] == []
    os.utime(f"{old}/repro-record.json", (0, 0))
    os.remove(f"{damaged}/pyvenv.cfg")
    assert [row["version"] for row in envs("prune", "--older-than", "30")["removed"]] == ["2.0.0", "2.1.0"]
    assert [row["version"] for row in envs("prune", "--max-size", "5MB")["removed"]] == ["2.1.1"]


def test_the_tables(releases):
    shown = [
        CliRunner().invoke(app, command.split()).stdout for command in ("install 2.0", "list", "remove 2.0")
    ]
    assert "Installed 1 build" in shown[0]
    assert "6 MB" in shown[1]
    assert shown[2].startswith("Removed pypi-2.0.0")


@pytest.mark.parametrize("arguments", ["remove 2.0", "remove installed", "remove", "prune --max-size lots"])
def test_bad_input(index, arguments):
    with pytest.raises(UsageError):
        envs(*arguments.split())


def test_an_empty_cache(index):
    assert envs("list")["environments"] == envs("prune")["removed"] == []


def test_shared_bytecode_names_the_right_file_and_survives_damage(index, cache):
    for version in ("2.0.0", "2.0.1", "2.0.2"):
        index.add_torch(version, "def f(): pass")
    provider = make_provider()
    evaluate(provider, "2.0.0")
    compiled = set(cache.glob("installers/bytecode/*"))
    assert "pypi-2.0.1" in evaluate(provider, "2.0.1", "torch.f.__code__.co_filename")
    assert len(set(cache.glob("installers/bytecode/*")) - compiled) == 1, "only version.py differs"
    for path in compiled:
        path.write_bytes(path.read_bytes().replace(b"is_available", b"is_corrupted"))
    assert evaluate(provider, "2.0.2", "torch.cuda.is_available()") == "False"


@pytest.mark.parametrize("damage", ["", "[]", '{"record": {"kind": "python", "label": 3}, "own_bytes": 1}'])
def test_a_damaged_record_is_no_entry(tmp_path, damage):
    store = Layout(tmp_path)
    store.folder("one").mkdir(parents=True)
    store.seal("one", EntryRecord("python", "Python 3.7"))
    assert store.entry("one").record == EntryRecord("python", "Python 3.7")
    (store.folder("one") / "repro-record.json").write_text(damage)
    assert store.entry("one") is None


def test_a_retry_waits_for_an_install_that_took_its_room(cache):
    """The disk holds one entry. The second starts while the first is trying again, after an eviction."""
    shared, attempts = Cache(InstallSession(Progress()), cache), []
    retrying, second_is_in, retry_failed = (threading.Event() for _ in range(3))

    def fill(new_entry):
        if list(cache.glob("envs-v1/*/big")):
            raise OSError(errno.ENOSPC, "No space left on device")
        (new_entry.folder / "big").touch()
        return EntryRecord("packages", "big")

    def fill_late(new_entry):
        attempts.append(None)
        if len(attempts) == 2:
            retrying.set()
            assert second_is_in.wait(30)
            try:
                return fill(new_entry)
            finally:
                retry_failed.set()
        return fill(new_entry)

    def second():
        assert retrying.wait(30)
        with shared.provide("second", "second", fill):
            second_is_in.set()
            assert retry_failed.wait(30)
            time.sleep(0.2)

    with shared.provide("old", "old", fill):
        pass
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(second)
        with shared.provide("first", "first", fill_late) as entry:
            assert (entry.folder / "big").exists() and len(attempts) == 3
        beside.result()

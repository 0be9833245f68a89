"""Every fault here really happens, and ends in recovery or a clear error."""

import os
import shutil
import subprocess
import sys
import threading
import time

import pytest
from support.builds import cached, evaluate, hold, labels, make_provider, noise, wait_for

from repro.errors import InstallError, UnusableBuildError


def is_wheel(request, project="torch"):
    return request.path.startswith(f"/files/{project}-")


def first(times, act, when=is_wheel):
    """A fault that strikes so many times. `struck` lists when."""

    def fault(request):
        if when(request) and len(fault.struck) < times:
            fault.struck.append(time.monotonic())
            act(request)
            return True
        return False

    fault.struck = []
    return fault


def is_large(request):
    return is_wheel(request) and len(request.answer()[1]) > 1 << 20


def corrupt(request):
    status, body, headers = request.answer()
    middle = len(body) // 2
    request.send(status, body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :], headers)


@pytest.mark.parametrize("stage", ["download", "dependencies", "check"])
def test_killed_during_an_install(index, cache, tmp_path, stage):
    reached, release = tmp_path / "reached", tmp_path / "release"
    pause = f"import os, time\nopen({str(reached)!r}, 'w').close()\n"
    pause += f"while not os.path.exists({str(release)!r}): time.sleep(0.01)"
    index.add_torch("2.0.0", pause if stage == "check" else "", files={"torch/big": noise(3 << 20)})

    def wait(request):
        reached.touch()
        wait_for(release.exists)
        request.send(*request.answer())

    if stage != "check":
        index.fault = first(1, wait, is_large if stage == "download" else lambda r: is_wheel(r, "numpy"))
    with hold("2.0.0") as victim:
        wait_for(reached.exists)
        victim.kill()
    provider = make_provider()
    assert cached(cache), "it left something half-made"
    assert provider.install_cost(provider.find("2.0.0")) > 0
    release.touch()
    assert evaluate(provider, "2.0.0") == "2.0.0"
    assert len(cached(cache)) == 1


def test_two_processes_install_once(index):
    index.add_torch("2.0.0", "import time; time.sleep(0.5)")
    with hold("2.0.0") as one, hold("2.0.0") as other:
        assert sorted(int(process.stdout.readline()) for process in (one, other)) == [0, 1]


def test_a_full_disk(index, cache):
    index.add_torch("2.0.0", files={"torch/big": bytes(4 << 20)})
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)); "
    command = [
        sys.executable,
        "-c",
        limited + "from repro.cli import main; main()",
        "envs",
        "install",
        "2.0.0",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert done.stderr.splitlines()[-1].startswith("error: no room for torch 2.0.0 in ")
    assert cached(cache) == []
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"


@pytest.fixture
def small_disk(cache):
    cache.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", cache], capture_output=True
    ).returncode:
        pytest.skip("mounting a tmpfs is not allowed here")
    yield
    subprocess.run(["umount", "--lazy", cache], check=True)


def test_uv_running_out_of_room_is_recognised_at_any_width(index, cache, small_disk, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    index.add("helper", "1.0", {"big": bytes(20 << 20)})
    index.add_torch("2.0.0", requires=["helper"])
    with pytest.raises(InstallError, match=r"no room for torch 2\.0\.0"):
        evaluate(make_provider(), "2.0.0")


def test_a_search_larger_than_the_disk_evicts_as_it_goes(index, cache, small_disk):
    versions = ["2.0.0", "2.1.0", "2.2.0", "2.3.0"]
    for version in versions:
        index.add_torch(version, files={"torch/big": bytes(9 << 20)})
    index.add_torch("2.4.0", files={"torch/big": bytes(20 << 20)})
    provider, said = make_provider(), []
    threads = [threading.Thread(target=lambda v=v: said.append(evaluate(provider, v))) for v in versions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(said) == versions
    with pytest.raises(InstallError, match=r"no room for torch 2\.4\.0 .*No space left"):
        evaluate(provider, "2.4.0")
    assert cached(cache) == []


def test_dropped_connections_resume(index):
    wheel = index.add_torch("2.0.0", files={"torch/big": noise(6 << 20)})
    index.fault = first(100, lambda request: request.send(*request.answer(), only=600 << 10), is_large)
    assert evaluate(make_provider(full=True), "2.0.0") == "2.0.0"
    assert len(index.fault.struck) > 6
    assert index.sent_bytes < 1.5 * len(wheel.data)


def test_a_dropped_connection_starts_again_without_ranges(serve):
    index = serve(ranges=False)
    index.add_torch("2.0.0", files={"torch/big": noise(2 << 20)})
    index.fault = first(3, lambda request: request.send(*request.answer(), only=1 << 20))
    assert evaluate(make_provider(full=True), "2.0.0") == "2.0.0"


def test_a_stall(index, monkeypatch):
    monkeypatch.setenv("REPRO_HTTP_TIMEOUT", "0.5")
    index.add_torch("2.0.0", files={"torch/big": noise(2 << 20)})

    def stall(request):
        request.send(*request.answer(), only=1000)
        index.closing.wait()

    index.fault = first(1, stall, is_large)
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"
    assert index.fault.struck


def test_cancelling_ends_a_stalled_install(index, cache, monkeypatch):
    monkeypatch.setenv("REPRO_HTTP_TIMEOUT", "600")
    index.add_torch("2.0.0")
    provider = make_provider()
    index.fault = first(1, lambda request: (provider.cancel(), index.closing.wait()))
    with pytest.raises(InstallError, match="cancelled"):
        evaluate(provider, "2.0.0")
    assert cached(cache) == []


def test_a_busy_server_is_given_the_time_it_asks_for(index):
    index.add_torch("2.0.0")
    index.fault = first(2, lambda r: r.send(429, headers={"Retry-After": 2 - len(index.fault.struck)}), bool)
    assert labels(make_provider().builds()) == ["2.0.0"]
    assert index.fault.struck[1] - index.fault.struck[0] >= 1


def test_an_unavailable_server(index, cache):
    index.add_torch("2.0.0")
    index.fault = first(100, lambda request: request.send(503))
    provider = make_provider()
    with pytest.raises(InstallError, match="answered 503"):
        evaluate(provider, "2.0.0")
    assert (len(index.fault.struck), cached(cache)) == (6, [])
    index.fault = first(3, lambda request: request.send(503))
    assert evaluate(provider, "2.0.0") == "2.0.0"


@pytest.mark.parametrize(("bare", "message"), [(False, "SHA-256"), (True, "torch/big fails its checksum")])
def test_corrupt_bytes(serve, cache, bare, message):
    index = serve(bare=bare)
    index.add_torch("2.0.0", files={"torch/big": noise(2 << 20)})
    index.fault = first(100, corrupt, is_large)
    with pytest.raises(InstallError, match=f"corrupt .*{message}"):
        evaluate(make_provider(full=True), "2.0.0")
    assert cached(cache) == []
    index.fault = first(1, corrupt, is_large)
    assert evaluate(make_provider(full=True), "2.0.0") == "2.0.0"


def test_a_wheel_that_is_not_an_archive(index):
    index.add_torch("2.0.0").data = b"<html>Please log in</html>"
    with pytest.raises(InstallError, match="corrupt"):
        evaluate(make_provider(), "2.0.0")


@pytest.mark.parametrize(
    "name", ["../../../../../../escaped", "torch/../../../../../../../escaped", "{}/escaped"]
)
def test_a_member_that_leaves_its_folder(index, cache, tmp_path, name):
    index.add_torch("2.0.0", files={name.format(tmp_path): "x"})
    with pytest.raises(InstallError, match="leaves its folder"):
        evaluate(make_provider(), "2.0.0")
    assert (list(tmp_path.rglob("escaped")), cached(cache)) == ([], [])


def test_a_damaged_environment_is_installed_again(index, cache):
    index.add_torch("2.0.0", files={"torch/nn/rare.py": "", "torch/lib/libbig.so": noise(1 << 17)})
    evaluate(make_provider(), "2.0.0")
    (folder,) = cache.glob("envs-v1/*")
    (torch,) = folder.glob("lib/*/site-packages/torch")
    for damage in (
        (torch / "nn/rare.py").unlink,
        lambda: os.truncate(torch / "lib/libbig.so", 10),
        lambda: shutil.rmtree(folder / "bin"),
        lambda: (folder / "repro-record.json").write_text("{"),
    ):
        damage()
        provider = make_provider()
        assert evaluate(provider, "2.0.0", imports="torch.nn.rare") == "2.0.0"
        assert provider.notices == ["The cached torch 2.0.0 is damaged; installing it again"]


def test_a_warm_cache_works_offline(index, cache):
    index.add_torch("2.0.0")
    index.add_torch("2.1.0")
    index.add("helper", "1", {"helper.py": ""})
    evaluate(make_provider(), "2.0.0", requirements=["helper"])
    index.requests.clear()
    assert evaluate(make_provider(), "2.0.0", imports="torch, helper", requirements=["helper"]) == "2.0.0"
    assert index.requests == []

    index.stop()
    (listing,) = cache.glob("listings-v1/*")
    os.utime(listing, (0, 0))
    provider = make_provider()
    assert [provider.install_cost(build) for build in provider.builds()] == [0, 1]
    assert evaluate(provider, "2.0.0") == "2.0.0"
    with pytest.raises(InstallError, match=f"cannot download from {index.host} .*refused"):
        evaluate(provider, "2.1.0")
    listing.unlink()
    assert labels(make_provider().builds()) == ["2.0.0"]


def test_a_build_that_does_not_import_is_unusable_and_fetched_once(index, cache):
    index.add_torch("2.0.0", "raise ImportError('libfoo.so is missing')")
    provider, requests = make_provider(), []
    for _ in range(2):
        with pytest.raises(UnusableBuildError, match=r"libfoo\.so is missing"):
            evaluate(provider, "2.0.0")
        requests.append(len(index.requests))
    assert (requests[0], cached(cache)) == (requests[1], [])


def test_a_check_that_is_killed_says_nothing_about_the_build(index):
    index.add_torch("2.0.0", "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(InstallError, match="killed"):
        evaluate(make_provider(), "2.0.0")


def test_a_cache_that_cannot_be_a_folder(index, cache):
    index.add_torch("2.0.0")
    cache.write_text("")
    with pytest.raises(InstallError, match="REPRO_CACHE_DIR is a writable folder"):
        evaluate(make_provider(), "2.0.0")

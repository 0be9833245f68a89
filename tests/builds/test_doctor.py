import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import evaluate, make_provider
from support.guards import use_guard

from repro.builds import gpu
from repro.commands.doctor import diagnose
from repro.progress import Progress
from repro.running.workspace import guards


@pytest.fixture
def without_conda(monkeypatch):
    monkeypatch.setattr("repro.builds.pythons.conda.list_torch_packages", lambda *_: [])


def checks(index_url=None):
    return {check.topic: check for check in diagnose(index_url, Progress()).checks}


def test_the_command_shows_what_is_used_and_no_secret(serve, proxy, authority, cache, monkeypatch):
    index = serve(login="me:hunter2", tls=authority.tls)
    index.add_torch("2.0.0")
    proxy.login = "me:hunter3"
    monkeypatch.setenv("UV_DEFAULT_INDEX", proxy.hide(index.url))
    monkeypatch.setenv("PIP_PROXY", f"http://{proxy.login}@{proxy.host}")
    monkeypatch.setenv("PIP_CERT", str(authority.file))
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", f"https://{index.host}/t/hunter4-0123456789abcdef/conda-forge")
    command = [Path(sys.executable).with_name("repro"), "envs", "doctor"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for fact in (
        "has 1 of torch's builds",
        f"http://{proxy.host} for https",
        authority.file,
        cache,
        "Remedy: ",
    ):
        assert str(fact) in shown
    assert "hunter" not in shown
    assert not cache.exists()

    index.login = "me:changed"
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    problems = [check for check in json.loads(done.stdout)["checks"] if check["state"] == "problem"]
    assert (done.returncode, [check["topic"] for check in problems]) == (3, ["index"])
    assert "401" in problems[0]["found"]
    assert "keyring" in problems[0]["remedy"]
    assert "hunter" not in done.stdout


def test_each_failure_has_its_own_row_and_remedy(index, serve, cache, home, without_conda, monkeypatch):
    cache.write_text("")
    monkeypatch.setenv("PIP_CERT", str(home / "gone.pem"))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://{serve(login='me:secret').host}/simple")
    use_guard(monkeypatch, guards.Landlock())
    found = checks(serve().url)
    assert {topic: check.state for topic, check in found.items() if check.remedy} == {
        "index": "problem",
        "extra index": "warning",
        "certificates": "problem",
        "sandbox": "warning",
        "isolation": "warning",
        "disk": "problem",
    }
    assert found["usual index"].state == "ok"
    assert "REPRO_CACHE_DIR" in found["disk"].remedy


def test_a_hidden_gpu_and_an_environment_without_numpy(index, without_conda, monkeypatch):
    index.add_torch("2.0.0")
    evaluate(make_provider(), "2.0.0")
    monkeypatch.setattr(gpu, "driver", lambda: gpu.Driver(2, (12, 4)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    found = checks()
    assert (found["GPU"].found, found["GPU"].state) == ("2, with a driver for CUDA 12.4", "warning")
    assert "repro envs remove pypi-2.0.0" in found["cache"].remedy

import shutil
import sys

import pytest
from support.index import FakeIndex
from support.network import Authority, Proxy, machine_s_settings

from repro.builds.net import client as network
from repro.builds.sources import installed


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "caché with spaces"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user with no settings and no environments."""
    home = tmp_path / "home"
    home.mkdir()
    for name in machine_s_settings():
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(home / "xdg"))
    monkeypatch.chdir(home)
    installed.describe.cache_clear()
    return home


@pytest.fixture
def serve(home, cache, monkeypatch):
    """Starts an index. The first becomes the user's usual one."""
    started = []

    def start(**details):
        index = FakeIndex(**details).__enter__()
        if not started:
            for name, value in index.variables(cache).items():
                monkeypatch.setenv(name, value)
            monkeypatch.setenv("REPRO_CONDA_CHANNEL", f"http://{index.host}/no-channel")
        started.append(index)
        return index

    monkeypatch.setattr(network, "FIRST_PAUSE_SECONDS", 0.01)
    yield start
    for index in started:
        index.stop()


@pytest.fixture
def index(serve):
    return serve()


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def no_other_torch(tmp_path, monkeypatch):
    """Hides the environments outside the test's folder, this interpreter's among them."""
    discover = installed.discover
    monkeypatch.setattr(
        installed, "discover", lambda root: [b for b in discover(root) if str(tmp_path) in b.location]
    )


def pytest_runtest_setup(item):
    if item.path.name in ("test_slim.py", "test_real_releases.py") and sys.platform != "linux":
        pytest.skip("only Linux wheels carry CUDA")

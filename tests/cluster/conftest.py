import json
import os
import signal
import subprocess
import sys

import pytest
from support.cluster import Cluster, wait_until
from support.index import FakeIndex

from repro.cli import main

VERSIONS = ["2.0.0", "2.1.0", "2.2.0", "2.3.0"]


@pytest.fixture(scope="package")
def index():
    with FakeIndex() as index:
        for version in VERSIONS:
            index.add_torch(version, f"def answer(): return {41 if version == '2.2.0' else 42}")
        yield index


@pytest.fixture(scope="package")
def running_cluster(index, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), index.variables) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """With workers `a`, under a nanny as usual, and `b`. Those that a test killed are started again."""
    for name, option in (("a", "--nanny"), ("b", "--no-nanny")):
        if name not in running_cluster.processes:
            running_cluster.add(name, option, wait=False)
    wait_until(lambda: running_cluster.names() == {"a", "b"})
    yield running_cluster
    for name in set(running_cluster.processes) - {"scheduler", "a", "b"}:
        running_cluster.remove(name)


class Laptop:
    """The user's machine, with a folder and a cache of its own."""

    def __init__(self, folder, monkeypatch, capfd):
        self.folder, self._monkeypatch, self._capfd = folder, monkeypatch, capfd
        folder.mkdir()
        monkeypatch.chdir(folder)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "repro", *arguments],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status=0):
        try:
            stdout, stderr = process.communicate(timeout=120)
        finally:
            process.kill()
        return _outcome(process.returncode, stdout, stderr, status)

    def repro(self, *arguments, status=0):
        """In this process, which spares importing Dask each time."""
        with self._monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["repro", *arguments])
            patch.setattr(signal, "signal", lambda *_: None)
            main()
        return _outcome(ended.value.code, *self._capfd.readouterr(), status)


def _outcome(status, stdout, stderr, expected_status):
    """The JSON document, if there is one, and stderr."""
    assert status == expected_status, stderr
    assert "Traceback" not in stderr
    return json.loads(stdout) if stdout.startswith("{") else None, stderr


@pytest.fixture
def laptop(index, tmp_path, monkeypatch, capfd):
    for name, value in index.variables(tmp_path / "cache").items():
        monkeypatch.setenv(name, value)
    return Laptop(tmp_path.resolve() / "project", monkeypatch, capfd)

"""py-rattler against a channel on loopback, whose `python` is this interpreter in disguise."""

import hashlib
import io
import json
import shutil
import sys
import tarfile
from datetime import date, datetime, timezone
from pathlib import Path

import pytest
from support.builds import cached, evaluate, labels, make_provider, make_venv
from support.index import torch_files

from repro.builds.bubblewrap import fetched_bubblewrap
from repro.builds.cache import eviction
from repro.builds.cache.entries import Cache
from repro.builds.cache.layout import Layout
from repro.builds.net.session import InstallSession
from repro.builds.pythons import conda
from repro.builds.pythons.choosing import rank_pythons
from repro.errors import InstallError, NoAnswerError, UsageError
from repro.progress import Progress

MINOR = sys.version_info.minor
SITE = f"lib/python3.{MINOR}/site-packages"
PYTHON = Path(sys.executable).resolve()


class Channel:
    def __init__(self, index):
        self.archives, self.records = {}, {}
        index.fault = self.answer

    def add(self, name, version, build="0", files=None, depends=(), year=2020):
        files = files or {}
        timestamp = int(datetime(year, 6, 1, tzinfo=timezone.utc).timestamp() * 1000)
        record = {"name": name, "version": version, "build": build, "build_number": 0}
        record |= {"depends": list(depends), "timestamp": timestamp}
        paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"} for path in files]}
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:bz2") as archive:
            for path, text in {
                "info/index.json": json.dumps(record),
                "info/paths.json": json.dumps(paths),
                **files,
            }.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        filename = f"{name}-{version}-{build}.tar.bz2"
        self.archives[filename] = body = data.getvalue()
        self.records[filename] = record | {"size": len(body), "sha256": hashlib.sha256(body).hexdigest()}

    def answer(self, request):
        *_, subdir, name = request.path.split("/")
        if name == "repodata.json":
            packages = {} if subdir == "noarch" else self.records
            request.send(200, json.dumps({"info": {"subdir": subdir}, "packages": packages}).encode())
        elif name in self.archives:
            request.send(200, self.archives[name])
        else:
            return False
        return True


@pytest.fixture
def channel(index):
    channel = Channel(index)
    for name in ("setuptools", "packaging"):
        channel.add(name, "1")
    return channel


def test_releases_come_with_packages_of_their_own_time(index, channel):
    venv = {
        "bin/python": f'#!/bin/bash\nexec -a "$0" "{PYTHON}" "$@"\n',
        "pyvenv.cfg": f"home = {PYTHON.parent}\n",
    }
    channel.add("python", f"3.{MINOR}.0", files=venv)
    for version, year in (("1.19", 2020), ("2.0", 2024)):
        channel.add("numpy", version, files={f"{SITE}/numpy.py": f"V = '{version}'"}, year=year)
    for version, build in (
        ("1.7.1", "cpu"),
        ("1.8.0", "cuda112"),
        ("1.10.0", "cpu_mkl"),
        ("1.10.0", "cpu_generic"),
    ):
        files = {
            f"{SITE}/{name}": text for name, text in torch_files(f"{version}.post2", f"B = '{build}'").items()
        }
        channel.add("pytorch", version, f"{build}_py3{MINOR}h_0", files, ["python"], 2021)
    provider = make_provider(source="conda-forge")
    assert labels(provider.builds()) == ["1.7.1", "1.10.0"]
    said = evaluate(
        provider, "1.10", "torch.B, numpy.V, 'conda-forge' in os.environ['CONDA_PREFIX']", "torch, numpy, os"
    )
    assert said == "cpu_mkl 1.19 True"

    index.stop()
    provider = make_provider(source="conda-forge")
    assert evaluate(provider, "cached") == "1.10.0.post2"


def test_a_missing_python_is_fetched_and_kept_for_as_long_as_it_is_needed(index, channel, cache, monkeypatch):
    monkeypatch.setenv("REPRO_PYTHON_PATH", "")
    index.add_torch("2.0.0", tag=f"cp3{MINOR}-none-any")
    with pytest.raises(InstallError, match=rf"needs Python 3\.{MINOR}, which is not installed"):
        evaluate(make_provider(), "2.0.0")
    build = "h_0_cpython" if MINOR < 13 else f"h_0_cp3{MINOR}"
    channel.add("python", f"3.{MINOR}.0", build, {"bin/python": f'#!/bin/sh\nexec "{PYTHON}" "$@"\n'})
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"
    torch, python = cached(cache)
    assert list(eviction.evictions(Layout(cache), spare=torch)) == []
    assert list(eviction.evictions(Layout(cache))) == [torch, python]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("channel_alias: https://m/all/", "https://m/all/conda-forge"),
        ("channel_alias: https://no\ncustom_channels: {conda-forge: 'https://m'}", "https://m/conda-forge"),
        ("custom_channels:\n  conda-forge: https://m/conda-forge", "https://m/conda-forge"),
        ("custom_multichannels:\n  conda-forge: [https://m/cf]", "https://m/cf"),
        ("mirrored_channels:\n  conda-forge:\n    - https://m/${WHO}", "https://m/me"),
        ("channels: [defaults, conda-forge, 'https://m/conda-forge']", "https://m/conda-forge"),
        ("channels: [conda-forge]\ncustom_channels: 3", "conda-forge"),
        ("# nothing", "conda-forge"),
    ],
)
def test_the_mirror_in_condarc(home, monkeypatch, text, expected):
    monkeypatch.setenv("WHO", "me")
    (home / ".condarc").write_text(text)
    assert conda.channel() == expected


def test_a_broken_condarc_stops_only_what_needs_it(home):
    (home / ".condarc").write_text("channels: [")
    make_venv(home / ".venv", "1.2.3")
    assert "1.2.3" in [build.version for build in make_provider().installed]
    with pytest.raises(UsageError, match=r"\.condarc cannot be parsed"):
        make_provider(source="conda-forge").builds()


def test_a_mirror_is_reached_as_condarc_says(serve, proxy, authority, home, monkeypatch):
    mirror = serve(tls=authority.tls, login="me:hunter2")
    Channel(mirror).add("pytorch", "2.0.0", f"cpu_py3{MINOR}h_0")
    monkeypatch.delenv("REPRO_CONDA_CHANNEL")
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy.host}")

    def builds(*lines):
        (home / ".condarc").write_text("\n".join([f"channel_alias: {proxy.hide(mirror.url)}", *lines]))
        provider = make_provider(source="conda-forge")
        provider._session.seems_offline = True  # No retries.
        shutil.rmtree(provider._cache.store.root, ignore_errors=True)
        return [build.id for build in provider.builds()]

    with pytest.raises(InstallError, match=r"SOCKS.*proxy_servers"):
        builds()
    through = f"proxy_servers: {{https: 'http://{proxy.host}'}}"
    with pytest.raises(InstallError, match=r"https://127.*certificate.*REPRO_CONDA_CHANNEL") as caught:
        builds(through)
    assert "hunter" not in str(caught.value)
    for trust in (authority.copy_to(home / "certs", hashed=False), "false"):
        assert builds(through, f"ssl_verify: {trust}") == ["conda-forge-2.0.0"]


def test_a_python_of_the_release_s_own_time_is_preferred():
    settled, young = rank_pythons({8, 9, 10, 11}, date(2023, 5, 8))
    assert (settled[0], young) == (10, [11])
    assert rank_pythons({8, 9, 10, 11}, None) == (settled, young)
    assert rank_pythons({7}, date(2018, 12, 7)) == ([7], [])


def test_bubblewrap_is_fetched_once_and_only_if_new_enough(index, channel, cache):
    def fetch():
        with fetched_bubblewrap(Cache(InstallSession(Progress()), cache)) as program:
            return program.read_text()

    channel.add("bubblewrap", "0.10.0", files={"bin/bwrap": "old"})
    with pytest.raises(NoAnswerError, match="cannot provide bubblewrap"):
        fetch()
    channel.add("bubblewrap", "0.11.1", files={"bin/bwrap": "new"})
    shutil.rmtree(Layout(cache).conda_cache, ignore_errors=True)
    assert fetch() == "new"
    index.stop()
    assert fetch() == "new"

"""Indexes that want a login, and those that turn us away."""

import os
import subprocess

import pytest
from support.builds import cached, evaluate, make_provider
from uv import find_uv_bin

from repro.errors import InstallError, UsageError


@pytest.fixture
def private(serve, monkeypatch):
    """The usual index. Its URL is given without its login."""
    index = serve(login="me:p%40ss:word")
    index.add_torch("2.0.0", requires=["helper"])
    index.add("helper", "1", {"helper.py": ""})
    index.plain_url = f"http://{index.host}/simple/"
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.plain_url)
    return index


@pytest.fixture
def keyring(home, monkeypatch):
    """Makes a `keyring` command that answers just these arguments."""

    def install(arguments, answer):
        program = home / "bin/keyring"
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\n[ \"$*\" = '{arguments}' ] && printf '{answer}\\n'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    return install


def installs(**options):
    return evaluate(make_provider(**options), "2.0.0", imports="torch, helper") == "2.0.0"


def refuse(status, *projects):
    def fault(request):
        if refused := request.path.strip("/").rpartition("/")[2] in projects:
            request.send(status)
        return refused

    return fault


@pytest.mark.parametrize("place", ["variable", "file"])
def test_the_login_of_a_named_index(private, serve, home, monkeypatch, place):
    monkeypatch.setenv("UV_INDEX_OUR_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_CORP_PASSWORD", "p@ss:word")
    if place == "variable":
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"our-corp={private.plain_url}")
        assert installs()
    else:
        (home / "uv.toml").write_text(
            f'[[index]]\nname = "our.corp"\nurl = "{private.plain_url}"\nexplicit = true'
        )
        monkeypatch.setenv("UV_CONFIG_FILE", str(home / "uv.toml"))
        monkeypatch.delenv("UV_NO_CONFIG")
        monkeypatch.setenv("UV_DEFAULT_INDEX", serve().url)
        assert installs(index_url=private.plain_url)


def test_a_password_in_keyring(private, keyring, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me@{private.host}/simple/")
    keyring(f"get {private.host} me", "p@ss:word")
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", "disabled")
    with pytest.raises(InstallError, match="401"):
        installs()
    monkeypatch.delenv("PIP_KEYRING_PROVIDER")
    assert installs()


def test_a_whole_login_in_keyring_for_an_index_that_only_uv_asks(private, serve, keyring):
    keyring(f"get {private.plain_url} --mode creds", "me\\np@ss:word")
    chosen = serve(companions=False)
    chosen.add_torch("2.0.0", requires=["helper"])
    assert installs(index_url=chosen.url)


def test_a_login_in_uv_s_own_store(private):
    login = ["auth", "login", private.plain_url, "--username", "me", "--password", "p@ss:word", "--offline"]
    subprocess.run([find_uv_bin(), *login], check=True, capture_output=True)
    assert installs()


def test_netrc_serves_but_never_replaces_another_login(private, home, monkeypatch):
    (home / ".netrc").write_text("machine 127.0.0.1 login me password p@ss:word")
    assert installs()
    (home / ".netrc").write_text("default login anonymous password guest")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://{private.login}@{private.host}/moved/")
    private.fault = lambda request: (
        "moved" in request.path and not request.send(302, headers={"Location": "/simple/torch/"})
    )
    assert make_provider().find("2.0.0")


def test_a_login_does_not_follow_a_redirect_to_another_server(private, serve, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", private.url)
    other, sent = serve(), []
    other.add_torch("2.1.0")
    other.fault = lambda request: sent.append(request.headers["Authorization"])
    private.fault = lambda request: not request.send(302, headers={"Location": f"{other.url}torch/"})
    assert (make_provider().find("latest").version, sent) == ("2.1.0", [None])


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_not_a_missing_package(index, cache, status):
    index.add_torch("2.0.0")
    index.fault = refuse(status, "numpy")
    with pytest.raises(InstallError, match=f"answered {status}.*credentials"):
        evaluate(make_provider(), "2.0.0")
    assert cached(cache) == []


def test_an_index_that_refuses_only_uv(index, cache):
    index.add_torch("2.0.0")
    index.fault = lambda request: "uv/" in request.headers["User-Agent"] and refuse(401, "numpy")(request)
    with pytest.raises(InstallError, match="has numpy, but refused it to uv"):
        evaluate(make_provider(), "2.0.0")
    assert cached(cache) == []


def test_an_extra_index_that_refuses_is_named(index, serve, monkeypatch):
    index.add_torch("2.0.0")
    extra = serve(login="me:secret")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url.replace("secret", "expired"))
    with pytest.raises(InstallError, match=f"{extra.host} answered 401"):
        evaluate(make_provider(), "2.0.0", requirements=["inhouse"])


def test_a_bucket_says_403_of_what_it_lacks(index, serve):
    bucket = serve(bare=True, companions=False)
    bucket.add_torch("2.0.0", requires=["helper"])
    bucket.fault = refuse(403, "numpy", "setuptools", "packaging", "helper", "tpyo")
    index.add("helper", "1", {"helper.py": ""})
    assert installs(index_url=bucket.url)
    with pytest.raises(UsageError, match="no index has a package called 'tpyo'"):
        evaluate(make_provider(index_url=bucket.url), "2.0.0", requirements=["tpyo"])

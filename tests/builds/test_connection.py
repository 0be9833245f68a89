"""Proxies and certificates. An install takes our client for torch and uv for the rest, so it tries both."""

import email.utils
import time

import pytest
from support.builds import evaluate, labels, make_provider

from repro.builds.net.waiting import Retrier
from repro.errors import InstallError, UsageError


@pytest.fixture
def secure(serve, authority):
    index = serve(tls=authority.tls)
    index.add_torch("2.0.0")
    return index


@pytest.fixture
def uv_toml(home, serve, monkeypatch):
    def write(text):
        (home / "uv.toml").write_text(text)
        monkeypatch.setenv("UV_CONFIG_FILE", str(home / "uv.toml"))
        monkeypatch.delenv("UV_NO_CONFIG")

    return write


def installs():
    return evaluate(make_provider(), "2.0.0") == "2.0.0"


def test_pip_s_certificate_is_trusted(secure, authority, home, monkeypatch):
    with pytest.raises(InstallError, match=r"is not trusted.*SSL_CERT_FILE"):
        installs()
    monkeypatch.setenv("PIP_CERT", "ca.pem")
    with pytest.raises(InstallError, match="cannot read the certificate"):
        installs()
    (home / "ca.pem").write_bytes(authority.file.read_bytes())
    assert installs()


@pytest.mark.parametrize(
    ("variable", "hashed"), [("SSL_CERT_DIR", True), ("SSL_CERT_DIR", False), ("PIP_CERT", True)]
)
def test_a_folder_of_certificates(secure, authority, home, monkeypatch, variable, hashed):
    folder = authority.copy_to(home / "certs", hashed=hashed)
    monkeypatch.setenv(variable, folder if hashed else f"{home}/gone:{folder}")
    assert installs()


def test_the_system_s_store_counts_beside_a_named_bundle(secure, authority, home, monkeypatch):
    monkeypatch.setattr(
        "repro.network.connection.SYSTEM_CERTIFICATES", authority.copy_to(home / "etc", hashed=True)
    )
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", pytest.importorskip("certifi").where())
    assert installs()


def test_an_insecure_host_may_be_a_url(secure, uv_toml, monkeypatch):
    uv_toml(f'allow-insecure-host = ["http://{secure.host}", "127.0.0.1:1"]')
    with pytest.raises(InstallError, match="is not trusted"):
        installs()
    with monkeypatch.context() as patch:
        patch.setenv("PIP_TRUSTED_HOST", "127.0.0.1")
        assert labels(make_provider().builds()) == ["2.0.0"]
    monkeypatch.setenv("UV_INSECURE_HOST", f"https://{secure.host}")
    assert installs()


def test_a_trusted_host_s_redirect_is_still_verified(secure, serve, authority, monkeypatch):
    other = serve(tls=authority.tls)
    other.add_torch("2.0.0")
    secure.fault = lambda request: not request.send(302, headers={"Location": f"{other.url}torch/"})
    monkeypatch.setenv("PIP_TRUSTED_HOST", secure.host)
    with pytest.raises(InstallError, match="is not trusted"):
        make_provider().builds()


@pytest.mark.parametrize(
    ("variable", "scheme"), [("PIP_PROXY", ""), ("PIP_PROXY", "socks5h://"), ("ALL_PROXY", "socks://")]
)
def test_a_proxy(index, proxy, monkeypatch, variable, scheme):
    index.add_torch("2.0.0")
    monkeypatch.setenv("UV_DEFAULT_INDEX", proxy.hide(index.url))
    monkeypatch.setenv(variable, scheme + proxy.host)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name)
    assert installs()


@pytest.mark.parametrize("exception", [None, "127.0.0.0/8"])
def test_exceptions_hold_against_a_configured_proxy(index, proxy, uv_toml, monkeypatch, exception):
    index.add_torch("2.0.0")
    if exception:
        uv_toml(f'http-proxy = "http://{proxy.host}"\nno-proxy = ["{exception}"]')
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "elsewhere.invalid")
    else:
        monkeypatch.setenv("PIP_PROXY", f"http://{proxy.host}")
    assert installs()
    assert proxy.clients == 0


def test_a_proxy_that_fails_is_named_without_its_password(secure, proxy, monkeypatch):
    proxy.login = "me:secret"
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    monkeypatch.setenv("PIP_PROXY", f"me:expired@{proxy.host}")
    with pytest.raises(InstallError, match=f"407.*through the proxy http://{proxy.host}"):
        installs()
    monkeypatch.setenv("PIP_PROXY", "ftp://me:expired@127.0.0.1")
    with pytest.raises(UsageError, match=r"the proxy '127\.0\.0\.1' is not an address"):
        installs()


def test_a_busy_server_may_name_a_date(index, monkeypatch):
    index.add_torch("2.0.0")
    pauses, later = [], {"Retry-After": email.utils.formatdate(time.time() + 3600, usegmt=True)}
    monkeypatch.setattr(Retrier, "pause", lambda self, seconds=0: seconds and pauses.append(seconds))
    index.fault = lambda request: not pauses and not request.send(503, headers=later)
    assert labels(make_provider().builds()) == ["2.0.0"]
    assert pauses == [60], "the longest that is waited"

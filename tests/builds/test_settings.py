import shutil
import ssl
import subprocess

import pytest
from support.builds import evaluate, labels, make_provider

from repro.builds.net.settings import expand_index, load_settings
from repro.credentials import redact
from repro.errors import InstallError, UsageError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "at https://me:s3@host/simple, then http://tok@h:80/x",
            "at https://host/simple, then http://h:80/x",
        ),
        ("https://me:p@ss@host/", "https://host/"),
        ("https://me@corp.example:a/b@host/x", "https://host/x"),
        ("https://me:a/b@host/x", "https://host/x"),
        (
            "https://host/w.whl?X-Amz-Signature=abc&v=1&token=d",
            "https://host/w.whl?X-Amz-Signature=***&v=1&token=***",
        ),
        ("https://me:pw@host:8443/repo@main", "https://host:8443/repo@main"),
        ("git+https://host:8443/repo@main", None),
        ("mail me@host about https://host/a@b?page=2", None),
    ],
)
def test_redact(text, expected):
    assert redact(text) == (expected or text)


def test_short_names():
    paths = {
        name: expand_index(name).partition("/whl/")[2]
        for name in ("cpu", "cu126", "nightly", "nightly/cu128")
    }
    assert list(paths.values()) == ["cpu/", "cu126/", "nightly/cpu/", "nightly/cu128/"]
    for text in ("cuda", "ftp://host/", "me:secret@host/simple", "https://me:secret@host:port/"):
        with pytest.raises(UsageError, match="not a package index") as caught:
            expand_index(text)
        assert "secret" not in str(caught.value)


def test_which_setting_wins(home, monkeypatch):
    for tool in ("pip", "uv"):
        (home / ".config" / tool).mkdir(parents=True)
    (home / ".config/pip/pip.conf").write_text(
        "[global]\nindex_url = http://me:p%40@pip\nproxy = http://proxy\n"
    )
    assert (load_settings().index, load_settings().proxy) == ("http://me:p%40@pip/", "http://proxy")
    (home / ".config/uv/uv.toml").write_text('[[index]]\nurl = "http://uv"\ndefault = true\n')
    assert load_settings().index == "http://uv/"
    monkeypatch.setenv("PIP_INDEX_URL", "http://variable")
    assert load_settings().index == "http://variable/"
    assert "@" not in repr(load_settings())
    (home / ".config/pip/pip.conf").write_text("index-url")
    with pytest.raises(UsageError, match="cannot be parsed"):
        load_settings()


def test_credentials_are_used_and_never_kept_or_shown(serve, cache):
    serve(companions=False)
    private = serve(login="me:hunter%402", ranges=False)
    private.add_torch("2.0.0")
    private.add("helper", "1", {"helper.py": ""})
    provider = make_provider(index_url=private.url)
    assert evaluate(provider, "2.0.0", imports="torch, helper", requirements=["helper"]) == "2.0.0"
    assert "hunter" not in repr((provider.builds(), provider.notices))
    assert not [
        path
        for path in cache.rglob("*")
        if path.is_file() and not path.is_symlink() and b"hunter" in path.read_bytes()
    ]
    shutil.rmtree(cache)
    with pytest.raises(InstallError, match=r"401.*credentials") as caught:
        make_provider(index_url=private.url.replace("402", "403")).builds()
    assert "hunter" not in str(caught.value)


def test_pip_s_proxy_is_used_for_torch_and_its_dependencies(serve, monkeypatch):
    gone, proxy = serve(), serve()
    gone.stop()
    proxy.add_torch("2.0.0")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_PROXY", f"http://{proxy.host}")
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"
    assert f"{gone.url}numpy/" in [path for path, _ in proxy.requests]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_pip_s_certificate_is_trusted(serve, tmp_path, monkeypatch):
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for arguments in (
        "-keyout ca.key -out ca.pem -subj /CN=authority -addext keyUsage=keyCertSign",
        "-keyout host.key -out host.pem -subj /CN=host -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {arguments}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "host.pem", tmp_path / "host.key")
    serve(tls=tls).add_torch("2.0.0")
    with pytest.raises(InstallError, match="is not trusted"):
        make_provider().builds()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_TRUSTED_HOST", "127.0.0.1")
        assert labels(make_provider().builds()) == ["2.0.0"]
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "gone.pem"))
    with pytest.raises(InstallError, match="cannot read the certificate"):
        evaluate(make_provider(), "2.0.0")
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"

import shutil
from pathlib import Path

import pytest
from support.builds import evaluate, make_provider, make_venv

from repro.builds.net.settings import expand_index, load_settings
from repro.credentials import redact
from repro.errors import InstallError, UsageError
from repro.network.connection import load_connection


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
        ("https://host/t/ab-0123456789abcdef/conda-forge", "https://host/t/***/conda-forge"),
        ("https://host/t/a-topic/12", None),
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
    assert (load_settings().index, load_connection().proxies["https"]) == (
        "http://me:p%40@pip/",
        "http://proxy",
    )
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
        make_provider(index_url=private.url.replace("hunter%402", "hunter%403")).builds()
    assert "hunter" not in str(caught.value)


def test_a_user_with_no_home_needs_only_a_cache(index, monkeypatch):
    index.add_torch("2.0.0")
    monkeypatch.delenv("HOME")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    make_venv(Path(".venv").absolute(), "1.2.3")
    assert "1.2.3" in [build.version for build in make_provider().installed]
    assert evaluate(make_provider(), "2.0.0") == "2.0.0"
    monkeypatch.delenv("REPRO_CACHE_DIR")
    with pytest.raises(UsageError, match="set REPRO_CACHE_DIR"):
        make_provider()

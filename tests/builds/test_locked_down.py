"""A whole bisection on a company's machine."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UID = 54321


def test_a_stranger_with_a_read_only_home_bisects_through_a_proxy(serve, proxy, authority, home, tmp_path):
    """The index has a login and a private certificate, and only the proxy, with its own login, reaches it."""
    stranger = ["bwrap", "--unshare-user", "--uid", str(UID), "--gid", str(UID), "--dev-bind", "/", "/"]
    stranger += ["--ro-bind", home, home, "--chdir", tmp_path]
    if not shutil.which("bwrap") or subprocess.run([*stranger, "true"], capture_output=True).returncode:
        pytest.skip("needs bubblewrap to become another user")
    assert UID not in {user.pw_uid for user in pwd.getpwall()}
    index = serve(login="me:hunter2", tls=authority.tls)
    index.add("helper", "1", {"helper.py": ""})
    for version, answer in {"2.0.0": 42, "2.1.0": 42, "2.2.0": 41}.items():
        index.add_torch(version, f"import helper\nanswer = {answer}", requires=["helper"])
    proxy.login = "me:hunter3"
    url = proxy.hide(f"https://{index.host}/simple")
    for tool, name, text in [
        ("uv", "uv.toml", f'[[index]]\nname = "corp"\nurl = "{url}"\ndefault = true\n'),
        (
            "pip",
            "pip.conf",
            f"[global]\nproxy = {proxy.login}@{proxy.host}\nfind-links =\nextra-index-url =\n",
        ),
    ]:
        (home / ".config" / tool).mkdir(parents=True)
        (home / ".config" / tool / name).write_text(text)
    (tmp_path / "bug.py").write_text(
        f"import os, torch\nassert os.getuid() == {UID}\nassert not os.access({str(home)!r}, os.W_OK)\n"
        "import getpass\ngetpass.getuser()\nassert torch.answer == 42\n"
    )
    cache = tmp_path / "cache"
    variables = {
        "PATH": os.defpath,
        "HOME": str(home),
        "SSL_CERT_DIR": authority.copy_to(home / "certs", hashed=True),
        "UV_INDEX_CORP_USERNAME": "me",
        "UV_INDEX_CORP_PASSWORD": "hunter2",
    }

    def bisect():
        command = [
            *stranger,
            Path(sys.executable).with_name("repro"),
            "bisect",
            "bug.py",
            "--json",
            "--require-sandbox",
        ]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)

    refused = bisect()
    assert refused.returncode == 3, refused.stdout + refused.stderr
    assert "REPRO_CACHE_DIR" in refused.stdout
    variables["REPRO_CACHE_DIR"] = str(cache)
    done = bisect()
    assert done.returncode == 0, done.stdout + done.stderr
    (change,) = json.loads(done.stdout)["changes"]
    assert (change["kind"], change["before"], change["after"]) == ("introduced", "2.1.0", "2.2.0")
    assert "hunter" not in done.stdout + done.stderr
    files = [path for path in cache.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not [path for path in files if b"hunter" in path.read_bytes()]

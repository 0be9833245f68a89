import email.utils
import json
import os
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.network import Authority, Proxy, machine_s_settings

from repro.errors import NoAnswerError, UsageError
from repro.targets.load import load_target

URL = "https://github.com/pytorch/pytorch/issues/12"
ISSUE = {"title": "Wrong on torch 1.5", "body": "```\r\ntorch.ones(1)\r\n```"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        moved = (301, {"Location": "/repositories/1/issues/12"}, {})
        status, headers, body = moved if "/old-name/" in self.path else self.server.answer
        body = self.server.comments if "/comments?" in self.path else body
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api(monkeypatch):
    for name in machine_s_settings():
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer = [], (200, {}, ISSUE)
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("GITHUB_TOKEN", raising=False)
        monkeypatch.delenv("GH_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_an_issue_is_a_report(api):
    script = load_target(URL)
    assert (script.name, script.untrusted, script.version_hint) == (URL, True, "1.5.0")
    assert script.source == "import torch\n\nprint(torch.ones(1))\n"
    assert api.seen == [("/repos/pytorch/pytorch/issues/12", None)]


def test_the_comments_of_an_issue_are_read_too(api):
    api.answer = (200, {}, {"title": "Wrong on torch 1.5", "body": "It is wrong.\nVery.", "comments": 3})
    api.comments = [
        {"body": "```\ntorch.zeros(1)\n```", "user": {"type": "Bot"}},
        {"body": "```\n" + "a long log\n" * 6000 + "```", "user": None},
        {"body": ISSUE["body"], "user": {"type": "User"}},
    ]
    script = load_target(URL)
    assert (script.source, script.alternatives) == ("import torch\n\nprint(torch.ones(1))\n", ())
    assert script.version_hint == "1.5.0"


def test_a_comment_with_a_token(api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up\n")
    load_target(f"{URL}#issuecomment-345")
    assert api.seen == [("/repos/pytorch/pytorch/issues/comments/345", "Bearer made-up")]


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((404, {}, {}), UsageError, "set GITHUB_TOKEN if it is private"),
        ((410, {}, {}), UsageError, "was deleted"),
        ((429, {"Retry-After": "90"}, {}), NoAnswerError, "rate limit.*in 2 min.*GITHUB_TOKEN"),
        ((502, {}, {}), NoAnswerError, "HTTP 502"),
        ((200, {}, ["a"]), NoAnswerError, "did not answer with an issue"),
        ((200, {}, {"title": "Slow", "body": None}), UsageError, "holds no code"),
        ((200, {}, {"body": "x" * 1_000_000}), UsageError, "limit of 1 MB"),
    ],
)
def test_failures_are_explained(api, answer, error, message):
    api.answer = answer
    with pytest.raises(error, match=message):
        load_target(URL)


def test_the_rate_limit_says_when_it_ends(api):
    reset = str(int(time.time()) + 600)
    api.answer = (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, {})
    with pytest.raises(NoAnswerError, match="in 10 min"):
        load_target(URL)


def test_the_wait_may_be_a_date(api):
    api.answer = (429, {"Retry-After": email.utils.formatdate(time.time() + 600, usegmt=True)}, {})
    with pytest.raises(NoAnswerError, match="in 10 min"):
        load_target(URL)


@pytest.mark.parametrize(
    ("ending", "resource"),
    [
        ("#discussion_r345", "pulls/comments/345"),
        ("/files#r345", "pulls/comments/345"),
        ("#pullrequestreview-345", "pulls/12/reviews/345"),
        ("#issue-345", "issues/12"),
    ],
)
def test_a_link_into_a_pull_request(api, ending, resource):
    load_target(URL.replace("issues", "pull") + ending)
    assert api.seen == [(f"/repos/pytorch/pytorch/{resource}", None)]


@pytest.mark.parametrize("token", ["made-up", ""])
def test_netrc_s_default_is_never_sent(api, tmp_path, monkeypatch, token):
    (tmp_path / "netrc").write_text("default login anonymous password guest")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("GH_TOKEN", token)
    load_target(URL.replace("/pytorch/pytorch/", "/old-name/pytorch/"))
    assert [login for _, login in api.seen] == [f"Bearer {token}" if token else None] * 2


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_pip_s_proxy_and_certificate_are_used(api, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    api.socket = authority.tls.wrap_socket(api.socket, server_side=True)
    with Proxy() as proxy:
        monkeypatch.setenv("GITHUB_API_URL", proxy.hide(f"https://127.0.0.1:{api.server_port}"))
        monkeypatch.setenv("PIP_PROXY", proxy.host)
        monkeypatch.delenv("no_proxy")
        with pytest.raises(NoAnswerError, match=r"is not trusted.*SSL_CERT_FILE"):
            load_target(URL)
        monkeypatch.setenv("PIP_CERT", str(authority.file))
        assert load_target(URL).version_hint == "1.5.0"


def test_a_rejected_token_is_named_but_not_shown(api, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up")
    api.answer = (401, {}, {})
    with pytest.raises(UsageError, match="rejected the token in GH_TOKEN") as caught:
        load_target(URL)
    assert "made-up" not in str(caught.value)


@pytest.mark.parametrize("url", ["https://github.com/pytorch/pytorch", "https://other.invalid/a/b/issues/1"])
def test_other_addresses_are_not_fetched(api, url):
    with pytest.raises(UsageError, match="not a GitHub issue"):
        load_target(url)
    assert api.seen == []


def test_an_unknown_kind_of_comment_is_not_taken_for_the_issue(api):
    with pytest.raises(UsageError, match="a comment that cannot be fetched"):
        load_target(f"{URL}#discussion-diff-345")
    assert api.seen == []

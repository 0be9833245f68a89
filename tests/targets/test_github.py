import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from repro.errors import NoAnswerError, UsageError
from repro.targets.load import load_target

URL = "https://github.com/pytorch/pytorch/issues/12"
ISSUE = {"title": "Wrong on torch 1.5", "body": "```\r\ntorch.ones(1)\r\n```"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.answer
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api(monkeypatch):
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

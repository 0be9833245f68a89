"""Fetching an issue's text through GitHub's REST API."""

import json
import math
import os
import re
import time
from urllib.parse import urlsplit

import requests

from repro.errors import NoAnswerError, ReproError, UsageError
from repro.network.connection import load_connection
from repro.network.transport import TRUST_ADVICE, Transport, retry_after
from repro.targets.report.blocks import LINE_LIMIT
from repro.targets.report.threads import join_posts
from repro.text import SIZE_LIMIT, check_size, from_json

MOST_COMMENTS = 100

_PUBLIC_API = "https://api.github.com"
_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ISSUE_PATH = re.compile(r"/(\w[\w.-]*/(?!\.+/)[\w.-]+)/(?:issues|pull)/(\d+)(?:/.*)?", re.ASCII)
# How the `#...` of a link to one comment starts, and the API path of that kind of comment.
_COMMENTS = {
    "issuecomment-": "issues/comments/{comment}",
    "discussion_r": "pulls/comments/{comment}",
    "r": "pulls/comments/{comment}",
    "pullrequestreview-": "pulls/{issue}/reviews/{comment}",
    "commitcomment-": "comments/{comment}",
}
_TIMEOUT_SECONDS = 20
_FALLBACK = "or save the report as a file"


def fetch_issue(url: str) -> str:
    """Fetches an issue or pull request with its comments, or the one comment that the URL points at."""
    api = (os.environ.get("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")
    address = f"{api}/repos/{_resource(url, api)}"
    try:
        issue = json.loads(_get(address, url))
        title = f"# {issue['title']}\n\n" if "title" in issue else ""
        has_comments = "title" in issue and issue.get("comments")
        comments = (
            json.loads(_get(f"{address}/comments?per_page={MOST_COMMENTS}", url)) if has_comments else []
        )
        said = [one["body"] or "" for one in comments if (one.get("user") or {}).get("type") != "Bot"]
        posts = [from_json(post) for post in (title + (issue["body"] or ""), *said)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise NoAnswerError(
            f"GitHub's API did not answer with an issue. Check any proxy and GITHUB_API_URL, {_FALLBACK}."
        ) from error
    # Long logs in late comments must not put the whole thread over the limit.
    while len(posts) > 1 and (
        (thread := join_posts(posts)).count("\n") > LINE_LIMIT or len(thread) > SIZE_LIMIT
    ):
        posts.remove(max(posts[1:], key=len))
    return join_posts(posts)


def _get(address: str, url: str) -> bytes:
    variable = next((name for name in _TOKEN_VARIABLES if os.environ.get(name, "").strip()), None)
    headers = {"Accept": "application/vnd.github+json", "User-Agent": "torch-repro"}
    if variable:
        token = os.environ[variable].strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(f"{variable} holds characters that no token has. Correct it, or unset it.")
        headers["Authorization"] = f"Bearer {token}"
    http = Transport(load_connection())
    try:
        with http, http.get(address, headers=headers, timeout=_TIMEOUT_SECONDS, stream=True) as response:
            if not response.ok:
                raise _refusal(response, url, variable)
            body = b""
            for chunk in response.iter_content(SIZE_LIMIT):
                body += chunk
                check_size(len(body), url)
    except requests.RequestException as error:
        untrusted = isinstance(error, requests.exceptions.SSLError)
        advice = TRUST_ADVICE if untrusted else "check the connection"
        raise NoAnswerError(
            f"Cannot reach GitHub's API ({http.reason(address, error)}); {advice}, {_FALLBACK}."
        ) from error
    return body


def _resource(url: str, api: str) -> str:
    wrong = UsageError(
        f"{url} is not a GitHub issue. Give https://github.com/OWNER/REPO/issues/NUMBER, {_FALLBACK}."
    )
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        api_host = urlsplit(api).hostname or ""
    except ValueError as error:
        raise wrong from error
    issue = _ISSUE_PATH.fullmatch(parts.path)
    if not issue or parts.hostname not in ("github.com", "www.github.com", api_host.removeprefix("api.")):
        raise wrong
    comment = re.fullmatch(r"(\D+)(\d+)", parts.fragment, re.ASCII)
    if comment and comment[1] in _COMMENTS:
        return f"{issue[1]}/" + _COMMENTS[comment[1]].format(issue=issue[2], comment=comment[2])
    if re.search("comment|discussion|review", parts.fragment):
        raise UsageError(
            f"{url} points at a comment that cannot be fetched. Copy its link again, {_FALLBACK}."
        )
    return f"{issue[1]}/issues/{issue[2]}"


def _refusal(response: requests.Response, url: str, variable: str | None) -> ReproError:
    status, headers = response.status_code, response.headers
    exhausted = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers
    if status == 429 or (status == 403 and exhausted):
        advice = _FALLBACK if variable else "or set GITHUB_TOKEN for a higher limit"
        return NoAnswerError(f"GitHub's rate limit is used up. Try again {_when(response)}, {advice}.")
    if status == 401 and variable:
        return UsageError(f"GitHub rejected the token in {variable}. Renew it, or unset it.")
    if status in (401, 403, 404):
        advice = (
            f"that the token in {variable} may read it" if variable else "set GITHUB_TOKEN if it is private"
        )
        return UsageError(f"GitHub does not show {url} (HTTP {status}). Check the address, and {advice}.")
    if status == 410:
        return UsageError(f"{url} was deleted. Use a saved copy of the report.")
    return NoAnswerError(f"GitHub's API answered HTTP {status}. Try again later, {_FALLBACK}.")


def _when(response: requests.Response) -> str:
    seconds, reset = retry_after(response), response.headers.get("x-ratelimit-reset", "")
    if seconds is None and reset.isdecimal():
        seconds = int(reset) - int(time.time())
    return "later" if seconds is None else f"in {max(1, math.ceil(seconds / 60))} min"

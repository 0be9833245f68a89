"""Finds the user name and password for a package index, wherever pip or uv would look for them."""

import base64
import json
import os
import shutil
import subprocess
import sysconfig
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from requests.auth import HTTPBasicAuth
from requests.utils import get_netrc_auth
from uv import find_uv_bin

from repro.builds.net.settings import IndexSettings, Login

_HELPER_SECONDS = 60


class Logins:
    """Adds the right login to each request. It is used as the `auth` of a requests session."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        # Logins are kept per server, since an index's links to its own files often leave the login out.
        self._by_server: dict[str, Login] = {}
        self._stored: dict[str, Login | None] = {}
        self._lock = threading.Lock()

    def __call__(self, request: Any) -> Any:
        if login := self._known(request.url) or get_netrc_auth(request.url):
            return HTTPBasicAuth(*(part.encode() for part in login))(request)
        return request

    def into(self, url: str) -> str:
        """Returns the URL with its login inserted, to pass to uv. uv reads .netrc itself."""
        parts, login = urlsplit(url), self._known(url)
        if login is None:
            return url
        user = ":".join(quote(part, safe="") for part in login).removesuffix(":")
        return parts._replace(netloc=f"{user}@{host_of(url)}").geturl()

    def look_up(self, url: str) -> bool:
        """Returns whether .netrc, `uv auth login` or keyring has a login for this URL's server.

        Each server is searched only once, and later requests use the login that was found.
        """
        with self._lock:
            if _server(url) not in self._stored:
                user, password = self._known(url) or ("", "")
                self._stored[_server(url)] = None if password else next(self._in_stores(url, user), None)
            return self._stored[_server(url)] is not None

    def _known(self, url: str) -> Login | None:
        parts, server = urlsplit(url), _server(url)
        named = [
            login
            for index, login in self._settings.logins.items()
            if _server_and_path(url).startswith(_server_and_path(index))
        ]
        if parts.username is not None:
            named.insert(0, (unquote(parts.username), unquote(parts.password or "")))
        if named:
            self._by_server[server] = max(named, key=lambda login: bool(login[1]))
        login = self._by_server.get(server)
        return login if login and login[1] else self._stored.get(server) or login

    def _in_stores(self, page: str, user: str) -> Iterator[Login]:
        """Yields the stored logins for a page, in uv's order: .netrc, `uv auth login`, then keyring."""
        if user and (login := get_netrc_auth(page)) and login[0] == user:
            yield login
        helper = [find_uv_bin(), "auth", "helper", "--no-config", "--protocol", "bazel", "get"]
        if answer := _output(helper, json.dumps({"uri": self.into(page)})):
            for header in json.loads(answer)["headers"].get("Authorization", []):
                if header.startswith("Basic "):
                    name, _, password = base64.b64decode(header[6:]).decode().partition(":")
                    yield name, password
        path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        if self._settings.keyring and (keyring := shutil.which("keyring", path=path)):
            index = urljoin(_server_and_path(page), "..")
            for service in (index, index.rstrip("/"), host_of(page)):
                lines = _output(
                    [keyring, "get", service, *([user] if user else ["--mode", "creds"])]
                ).splitlines()
                if lines:
                    yield user or lines[0], lines[-1]


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _server(url: str) -> str:
    return f"{urlsplit(url).scheme}://{host_of(url).lower()}"


def _server_and_path(url: str) -> str:
    return _server(url) + urlsplit(url).path


def _output(command: list[str], given: str = "") -> str:
    """Returns a command's output, or "" if it fails. It gets no terminal, so it cannot prompt the user."""
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            text=True,
            timeout=_HELPER_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout

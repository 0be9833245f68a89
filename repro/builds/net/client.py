"""An HTTP client that uses the user's proxy and certificates, and retries only temporary failures."""

import os
import random
import ssl
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import requests
import urllib3

from repro.builds.net.logins import Logins, host_of
from repro.builds.net.settings import IndexSettings
from repro.builds.net.waiting import Retrier, in_background
from repro.credentials import redact
from repro.errors import InstallError, UsageError
from repro.network.connection import Connection
from repro.network.transport import TRUST_ADVICE, Transport, retry_after, root_cause

T = TypeVar("T")

_ATTEMPTS = 6
FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_ATTEMPTS_WHEN_SILENT = 3
_DEFAULT_TIMEOUT_SECONDS = 15
_BRIEF_TIMEOUT_SECONDS = 2
_CONNECT_SECONDS = 6
_GIVEN_UP_SECONDS = 60
_TEMPORARY_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_BAD_ANSWERS = (ConnectionResetError, ssl.SSLError)
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


class TemporaryError(Exception):
    """A failed request that is worth retrying, such as one answered with 503."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class NotFoundError(InstallError):
    """The server has no such page or file."""


class ForbiddenError(InstallError):
    """The server answered 403. Storage buckets, such as PyTorch's index, also do so for a missing page."""


class Client:
    def __init__(self, settings: IndexSettings, connection: Connection, retrier: Retrier) -> None:
        self._retrier = retrier
        self._http = Transport(connection)
        self._http.auth = self.logins = Logins(settings)
        self._given_up: dict[str, tuple[float, str]] = {}
        self.timeout = _timeout()

    def get(self, url: str, headers: Mapping[str, str], timeout: float) -> requests.Response:
        """Sends a GET request without retries, and returns the response with its body unread."""
        timeouts = (min(timeout, _CONNECT_SECONDS), timeout)
        send = partial(self._http.get, url, headers=headers, stream=True, timeout=timeouts)
        response = send()
        if response.status_code in (401, 403) and self.logins.look_up(response.url):
            response.close()
            response = send()
        if response.ok or response.status_code == 416:
            return response
        response.close()
        code, status = response.status_code, f"{response.status_code} {response.reason}"
        if code in _TEMPORARY_STATUSES:
            raise TemporaryError(f"it answered {status}", retry_after(response) or 0)
        if code == 407:
            raise InstallError(f"the proxy answered {status}; put your credentials in its URL")
        if code in (401, 403):
            raise (InstallError if code == 401 else ForbiddenError)(
                f"{host_of(response.url)} answered {status}; check the index's URL, and your credentials "
                "in it, in ~/.netrc, in keyring or in uv's settings"
            )
        kind = NotFoundError if code in (404, 410) else InstallError
        raise kind(f"{redact(url)} answered {status}; check the index's URL")

    def try_once(self, url: str, attempt: Callable[[float], T]) -> T:
        """Calls `attempt` once with a short timeout, for callers that have something to fall back on."""
        try:
            return self._retrier.result(in_background(partial(attempt, _BRIEF_TIMEOUT_SECONDS)))
        except (TemporaryError, *_NETWORK_ERRORS) as error:
            raise InstallError(f"cannot reach {host_of(url)} ({self._http.reason(url, error)})") from None

    def retrying(self, url: str, attempt: Callable[[float], T], done: Callable[[], int] = lambda: 0) -> T:
        """Calls `attempt(timeout)`, retrying temporary failures a limited number of times.

        `done()` returns the progress so far, such as bytes received. Any progress resets the failure count.
        """
        host = host_of(url)
        failures, timeout, furthest = 0, self.timeout, done()
        while True:
            until, message = self._given_up.get(host, (0, ""))
            if time.monotonic() < until:
                raise InstallError(message)
            try:
                return self._retrier.result(in_background(partial(attempt, timeout)))
            except (TemporaryError, *_NETWORK_ERRORS) as error:
                failures = 1 if done() > furthest else failures + 1
                furthest = max(furthest, done())
                cause = root_cause(error)
                reason = self._http.reason(url, error)
                if isinstance(cause, ssl.SSLCertVerificationError):
                    raise InstallError(f"cannot download from {host} ({reason}); {TRUST_ADVICE}") from None
                silent = isinstance(cause, OSError) and not isinstance(cause, _BAD_ANSWERS)
                stalled = isinstance(cause, TimeoutError) and not isinstance(error, requests.ConnectTimeout)
                if failures >= (_ATTEMPTS_WHEN_SILENT if silent else _ATTEMPTS):
                    message = f"cannot download from {host} ({reason}); check the network and try again"
                    if silent and not stalled:
                        self._retrier.seems_offline = True
                        self._given_up[host] = time.monotonic() + _GIVEN_UP_SECONDS, message
                    raise InstallError(message) from None
                if stalled:
                    # A caching mirror may be silent for as long as it takes to fetch the file itself.
                    timeout = min(2 * timeout, 4 * self.timeout)
                pause = FIRST_PAUSE_SECONDS * 2 ** (failures - 1) * random.uniform(1, 1.25)
                asked = error.retry_after if isinstance(error, TemporaryError) else 0
                self._retrier.pause(min(max(pause, asked), _LONGEST_PAUSE_SECONDS))


def _timeout() -> float:
    text = os.environ.get("REPRO_HTTP_TIMEOUT") or str(_DEFAULT_TIMEOUT_SECONDS)
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise UsageError(f"REPRO_HTTP_TIMEOUT is '{text}'; give a number of seconds")
    return float(text)

"""HTTP with the user's proxy and certificates, which retries what may pass and gives up on what will not."""

import os
import random
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import certifi
import requests
import urllib3
from requests.adapters import HTTPAdapter

from repro.builds.net.settings import Settings
from repro.builds.net.waiting import Patience, in_background
from repro.credentials import redact
from repro.errors import InstallError, UsageError

T = TypeVar("T")

_ATTEMPTS = 6
FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_ATTEMPTS_WHEN_SILENT = 3
_DEFAULT_TIMEOUT_SECONDS = 15
_BRIEF_TIMEOUT_SECONDS = 2
_CONNECT_SECONDS = 6
_CONNECTIONS = 32
_GIVEN_UP_SECONDS = 60
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_BAD_ANSWERS = (ConnectionResetError, ssl.SSLError)
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


class PassingError(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class NotFoundError(InstallError):
    """The server has no such page or file."""


class Client:
    def __init__(self, settings: Settings, patience: Patience) -> None:
        self._settings, self._patience = settings, patience
        self._http = requests.Session()
        self._http.mount("http://", HTTPAdapter(pool_maxsize=_CONNECTIONS))
        self._http.mount("https://", _SharedTrust(settings))
        self._logins: dict[str, tuple[str, str]] = {}
        self._given_up: dict[str, tuple[float, str]] = {}
        self.timeout = _timeout()

    def get(self, url: str, headers: Mapping[str, str], timeout: float) -> requests.Response:
        """One attempt. The body is left to be read."""
        parts, host = urlsplit(url), _host(url)
        if parts.username is not None:
            # An index's links to its own files often come without its login.
            self._logins[host] = unquote(parts.username), unquote(parts.password or "")
        proxy = self._settings.proxy
        response = self._http.get(
            url,
            headers=headers,
            auth=self._logins.get(host),
            proxies={"http": proxy, "https": proxy} if proxy else None,
            verify=not self._is_trusted(url),
            stream=True,
            timeout=(min(timeout, _CONNECT_SECONDS), timeout),
        )
        if response.ok or response.status_code == 416:
            return response
        response.close()
        status = f"{response.status_code} {response.reason}"
        if response.status_code in _PASSING_STATUSES:
            delay = response.headers.get("Retry-After", "")
            raise PassingError(f"it answered {status}", float(delay) if delay.isdecimal() else 0)
        if response.status_code in (401, 403, 407):
            raise InstallError(f"{host} answered {status}; check the index's URL and your credentials")
        kind = NotFoundError if response.status_code in (404, 410) else InstallError
        raise kind(f"{redact(url)} answered {status}; check the index's URL")

    def briefly(self, url: str, attempt: Callable[[float], T]) -> T:
        """One short try, for when there is something to fall back on."""
        try:
            return self._patience.result(in_background(partial(attempt, _BRIEF_TIMEOUT_SECONDS)))
        except (PassingError, *_NETWORK_ERRORS) as error:
            raise InstallError(f"cannot reach {_host(url)} ({_reason(error)})") from None

    def retrying(self, url: str, attempt: Callable[[float], T], done: Callable[[], int] = lambda: 0) -> T:
        """Call `attempt` with a time-out until it succeeds. Failures are forgiven while `done` grows."""
        host = _host(url)
        failures, timeout, furthest = 0, self.timeout, done()
        while True:
            until, message = self._given_up.get(host, (0, ""))
            if time.monotonic() < until:
                raise InstallError(message)
            try:
                return self._patience.result(in_background(partial(attempt, timeout)))
            except (PassingError, *_NETWORK_ERRORS) as error:
                failures = 1 if done() > furthest else failures + 1
                furthest = max(furthest, done())
                cause = _root_cause(error)
                if isinstance(cause, ssl.SSLCertVerificationError):
                    raise InstallError(
                        f"the certificate of {host} is not trusted ({cause.verify_message}); "
                        "name your authority's in pip's `cert` setting or SSL_CERT_FILE"
                    ) from None
                silent = isinstance(cause, OSError) and not isinstance(cause, _BAD_ANSWERS)
                stalled = isinstance(cause, TimeoutError) and not isinstance(error, requests.ConnectTimeout)
                if failures >= (_ATTEMPTS_WHEN_SILENT if silent else _ATTEMPTS):
                    message = (
                        f"cannot download from {host} ({_reason(error)}); check the network and try again"
                    )
                    if silent and not stalled:
                        self._patience.seems_offline = True
                        self._given_up[host] = time.monotonic() + _GIVEN_UP_SECONDS, message
                    raise InstallError(message) from None
                if stalled:
                    # A caching mirror may be silent for as long as it takes to fetch the file itself.
                    timeout = min(2 * timeout, 4 * self.timeout)
                pause = FIRST_PAUSE_SECONDS * 2 ** (failures - 1) * random.uniform(1, 1.25)
                asked = error.retry_after if isinstance(error, PassingError) else 0
                self._patience.pause(min(max(pause, asked), _LONGEST_PAUSE_SECONDS))

    def _is_trusted(self, url: str) -> bool:
        trusted = bool({_host(url), urlsplit(url).hostname} & set(self._settings.trusted_hosts))
        if trusted:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        return trusted


class _SharedTrust(HTTPAdapter):
    """Reads the certificate authorities once. requests would for each connection, at 50 ms a time."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS)
        self._settings = settings
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._lock = threading.Lock()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        with self._lock:
            if bool(verify) not in self._contexts:
                self._contexts[bool(verify)] = self._context(bool(verify))
        requirement = "CERT_REQUIRED" if verify else "CERT_NONE"
        return host, {"ssl_context": self._contexts[bool(verify)], "cert_reqs": requirement}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The context has it all."""

    def _context(self, verify: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = verify
        path = self._settings.certificate or ssl.get_default_verify_paths().cafile or certifi.where()
        try:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
            if self._settings.client_certificate:
                context.load_cert_chain(path := self._settings.client_certificate)
        except OSError as error:
            raise InstallError(
                f"cannot read the certificate {path} ({error.strerror}); correct that setting"
            ) from None
        return context


def _timeout() -> float:
    text = os.environ.get("REPRO_HTTP_TIMEOUT") or str(_DEFAULT_TIMEOUT_SECONDS)
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise UsageError(f"REPRO_HTTP_TIMEOUT is '{text}'; give a number of seconds")
    return float(text)


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _reason(error: Exception) -> str:
    cause = _root_cause(error)
    return redact(getattr(cause, "strerror", None) or str(cause) or type(cause).__name__)

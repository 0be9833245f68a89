"""A requests session that takes its proxy and certificates from the user's `Connection` settings."""

import contextlib
import ipaddress
import ssl
import threading
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from repro.credentials import redact
from repro.errors import InstallError
from repro.network.connection import Connection

TRUST_ADVICE = "add your authority to the system's store, or name it in pip's `cert` or SSL_CERT_FILE"
_CONNECTIONS = 32


class Transport(requests.Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        # Otherwise requests lets a `default` entry in .netrc replace any other login, and lets the
        # environment's proxies override our no_proxy.
        self.trust_env = False
        self.connection = connection
        adapter = _Adapter(connection)
        self.mount("http://", adapter)
        self.mount("https://", adapter)

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Adds the login of the host that a redirect leads to, if it has one."""
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
        if self.auth and "Authorization" not in prepared_request.headers:
            prepared_request.prepare_auth(self.auth)

    def reason(self, url: str, error: Exception) -> str:
        """Returns why a request failed, in a few words."""
        cause, proxy = root_cause(error), proxy_for(self.connection, url)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted: {cause.verify_message}"
        said = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        return redact(f"{said}, through the proxy {proxy}" if proxy else said)


def proxy_for(connection: Connection, url: str) -> str | None:
    parts = urlsplit(url)
    for exception in connection.no_proxy:
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(parts.hostname or "") in ipaddress.ip_network(exception, strict=False):
                return None
        if proxy_bypass_environment(parts.netloc.rpartition("@")[2], {"no": exception}):
            return None
    # The fallback is for macOS, which has system-wide proxy settings.
    return connection.proxies.get(parts.scheme) or get_environ_proxies(url).get(parts.scheme)


def retry_after(response: requests.Response) -> float | None:
    """Returns the seconds that a Retry-After header asks to wait, or None. The header may be a date."""
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return None


def root_cause(error: BaseException) -> BaseException:
    """Returns the innermost cause of an error. urllib3 passes some as an argument, without chaining."""
    causes = (error.__cause__, error.__context__, *error.args)
    return next((root_cause(cause) for cause in causes if isinstance(cause, BaseException)), error)


def tls_context(connection: Connection, *, verify: bool = True) -> ssl.SSLContext:
    """Returns an SSL context that, like pip's, trusts the platform's store and the user's certificates."""
    context = (truststore.SSLContext if verify else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = verify
    path, folders = connection.authorities()
    try:
        context.load_verify_locations(path)
        for path in folders:
            context.load_verify_locations(capath=path)
            # OpenSSL only finds files named by their hash (`*.0`). If there are none, load all, as uv does.
            for loose in () if any(Path(path).glob("*.0")) else Path(path).glob("*"):
                with contextlib.suppress(OSError):
                    context.load_verify_locations(loose)
        if connection.client_certificate:
            context.load_cert_chain(path := connection.client_certificate)
    except OSError as error:
        raise InstallError(
            f"cannot read the certificate {path} ({error.strerror}); correct that setting"
        ) from None
    return context


class _Adapter(HTTPAdapter):
    """Chooses the proxy and certificate checks for each request, so that a redirect gets its own."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS)
        self._connection = connection
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._lock = threading.Lock()

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        proxy, verify = (
            proxy_for(self._connection, request.url),
            not self._connection.skips_verifying(request.url),
        )
        if not verify:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        options |= {"proxies": {"all": proxy} if proxy else {}, "verify": verify}
        return super().send(request, *arguments, **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context(True)
        return super().proxy_manager_for(proxy, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "http":
            return host, {}
        return host, {"ssl_context": self._context(verify), "cert_reqs": "REQUIRED" if verify else "NONE"}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Does nothing, since the SSL context already holds the certificates."""

    def _context(self, verify: bool) -> ssl.SSLContext:
        with self._lock:
            if verify not in self._contexts:
                self._contexts[verify] = tls_context(self._connection, verify=verify)
            return self._contexts[verify]

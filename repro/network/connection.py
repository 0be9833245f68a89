"""Reads the user's proxy and trusted certificates from their pip, uv and environment settings."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from repro.errors import UsageError
from repro.network.tool_settings import pip_settings, uv_settings

# The system's certificates must be added explicitly. A Python from conda reads only its own bundle, and uv
# ignores them once SSL_CERT_FILE or SSL_CERT_DIR is set.
SYSTEM_CERTIFICATES = "/etc/ssl/certs"
_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


@dataclass(frozen=True)
class Connection:
    proxies: Mapping[str, str] = field(repr=False)
    """The proxy for each URL scheme."""
    no_proxy: tuple[str, ...]
    certificate: str | None
    """The path of a file or a folder of trusted certificates."""
    certificate_folders: tuple[str, ...]
    client_certificate: str | None
    trusted_hosts: tuple[str, ...]
    """Hosts whose certificates are not verified, each with or without a scheme and a port."""

    def authorities(self) -> tuple[str, list[str]]:
        """Returns the certificate file and folders that are trusted besides the platform's own store."""
        import certifi

        named = [*filter(None, [self.certificate]), *self.certificate_folders, SYSTEM_CERTIFICATES]
        folders = list(dict.fromkeys(filter(os.path.isdir, named)))
        return (
            self.certificate if self.certificate and self.certificate not in folders else certifi.where(),
            folders,
        )

    def skips_verifying(self, url: str) -> bool:
        asked = urlsplit(url)
        for host in self.trusted_hosts:
            trusted = urlsplit(host if "://" in host else f"//{host}")
            names = (f"{asked.hostname}:{asked.port or 443}", asked.hostname, "*")
            if trusted.scheme in ("", "https") and re.sub(r"[][]", "", trusted.netloc.lower()) in names:
                return True
        return False

    def variables(self) -> dict[str, str]:
        """Returns these settings as the environment variables that uv and py-rattler read."""
        variables = {f"{scheme}_proxy": proxy for scheme, proxy in self.proxies.items()}
        variables["no_proxy"] = ",".join(self.no_proxy)
        variables |= {name.upper(): value for name, value in variables.items()}
        if self.certificate or self.certificate_folders:
            file, folders = self.authorities()
            variables |= {"SSL_CERT_FILE": file, "SSL_CERT_DIR": os.pathsep.join(folders)}
        return variables | ({"SSL_CLIENT_CERT": self.client_certificate} if self.client_certificate else {})


def load_connection() -> Connection:
    variables, pip, uv = os.environ, pip_settings(), uv_settings()

    def either_case(name: str) -> str:
        return variables.get(name) or variables.get(name.upper(), "")

    proxies = {
        scheme: pip.get("proxy")
        or uv.get(f"{scheme}-proxy")
        or either_case(f"{scheme}_proxy")
        or either_case("all_proxy")
        for scheme in ("http", "https")
    }
    bundles = map(variables.get, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"))
    return Connection(
        proxies={scheme: proxy_url(proxy) for scheme, proxy in proxies.items() if proxy},
        no_proxy=(*either_case("no_proxy").replace(",", " ").split(), *uv.get("no-proxy", [])),
        certificate=_path(pip.get("cert") or next(filter(None, bundles), None)),
        certificate_folders=tuple(
            filter(None, map(_path, variables.get("SSL_CERT_DIR", "").split(os.pathsep)))
        ),
        client_certificate=_path(pip.get("client-cert") or variables.get("SSL_CLIENT_CERT")),
        trusted_hosts=(
            *variables.get("UV_INSECURE_HOST", "").split(),
            *uv.get("allow-insecure-host", []),
            *pip.get("trusted-host", "").split(),
        ),
    )


def proxy_url(text: str) -> str:
    """Returns a proxy setting as a full URL, accepting `socks://` with no version and a bare `host:port`."""
    url = (text if "://" in text else f"http://{text}").replace("socks://", "socks5://", 1)
    try:
        parts = urlsplit(url)
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    shown = text.rpartition("@")[2]
    raise UsageError(
        f"the proxy '{shown}' is not an address; write it like http://HOST:PORT or socks5://HOST:PORT"
    )


def _path(text: str | None) -> str | None:
    """Returns the path made absolute, since the installers run in another folder."""
    return os.path.abspath(os.path.expanduser(text)) if text else None

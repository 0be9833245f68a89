"""The user's pip and uv settings: which index to use, and how to reach it."""

import configparser
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from repro.credentials import redact
from repro.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PYTORCH_INDEXES = "https://download.pytorch.org/whl/"
_SHORT_NAME = re.compile(r"(?P<nightly>nightly[-/])?(?P<variant>cpu|cu\d{2,3})")


@dataclass(frozen=True)
class Settings:
    index: str | None = field(repr=False)
    """None stands for PyPI."""
    extra_indexes: tuple[str, ...] = field(repr=False)
    find_links: tuple[str, ...] = field(repr=False)
    proxy: str | None = field(repr=False)
    certificate: str | None
    client_certificate: str | None
    trusted_hosts: tuple[str, ...]

    def network_variables(self) -> dict[str, str]:
        """The proxy and certificates, as uv and py-rattler read them."""
        variables = {
            "SSL_CERT_FILE": self.certificate,
            "SSL_CLIENT_CERT": self.client_certificate,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), self.proxy),
        }
        return {name: value for name, value in variables.items() if value}


def load_settings() -> Settings:
    """Variables win over files, and uv's over pip's."""
    variables, pip, uv = os.environ, _pip_files(), _uv_files()

    def from_pip(name: str) -> str:
        return variables.get("PIP_" + name.upper().replace("-", "_")) or pip.get(name, "")

    def several(pip_name: str, uv_variable: str, uv_values: list[str]) -> tuple[str, ...]:
        return (*variables.get(uv_variable, "").split(), *uv_values, *from_pip(pip_name).split())

    uv_indexes = [index for index in uv.get("index", []) if not index.get("explicit")]
    uv_default = next((index["url"] for index in uv_indexes if index.get("default")), uv.get("index-url"))
    uv_extras = [index["url"] for index in uv_indexes if not index.get("default")]
    index = (
        _unnamed(variables.get("UV_DEFAULT_INDEX", ""))
        or variables.get("UV_INDEX_URL")
        or variables.get("PIP_INDEX_URL")
        or uv_default
        or pip.get("index-url")
    )
    certificate = (
        from_pip("cert")
        or variables.get("REQUESTS_CA_BUNDLE")
        or variables.get("SSL_CERT_FILE")
        or variables.get("CURL_CA_BUNDLE")
    )
    return Settings(
        index=expand_index(index) if index else None,
        extra_indexes=(
            *map(_unnamed, variables.get("UV_INDEX", "").split()),
            *several("extra-index-url", "UV_EXTRA_INDEX_URL", uv_extras + uv.get("extra-index-url", [])),
        ),
        find_links=several("find-links", "UV_FIND_LINKS", uv.get("find-links", [])),
        proxy=from_pip("proxy") or uv.get("https-proxy") or uv.get("http-proxy"),
        certificate=os.path.expanduser(certificate) if certificate else None,
        client_certificate=from_pip("client-cert") or variables.get("SSL_CLIENT_CERT"),
        trusted_hosts=several("trusted-host", "UV_INSECURE_HOST", uv.get("allow-insecure-host", [])),
    )


def expand_index(text: str) -> str:
    """The URL, ending in a slash, of an index given by URL, by folder or by a short name."""
    if short := _SHORT_NAME.fullmatch("nightly/cpu" if text == "nightly" else text):
        return f"{_PYTORCH_INDEXES}{'nightly/' if short['nightly'] else ''}{short['variant']}/"
    if "://" not in text and os.path.isdir(text):
        text = Path(text).resolve().as_uri()
    try:
        parts = urlsplit(text)
        valid = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname)
        valid = valid and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        shown = redact(text if "://" in text else f"://{text}").removeprefix("://")
        raise UsageError(
            f"'{shown}' is not a package index; give a URL, a folder, or a short name for one of "
            "PyTorch's: cpu, cu126, nightly, nightly/cu126"
        )
    return parts._replace(path=parts.path.rstrip("/") + "/").geturl()


def _unnamed(index: str) -> str:
    return re.sub(r"^[\w.-]+=", "", index)


def _config_folders() -> list[Path]:
    """The weakest first."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [*map(Path, shared), Path(own)]


def _pip_files() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return {}
    *shared, own = (folder / "pip/pip.conf" for folder in _config_folders())
    paths = [*shared, Path("/etc/pip.conf"), Path("/Library/Application Support/pip/pip.conf")]
    if not (chosen and os.path.exists(chosen)):
        paths += [
            Path.home() / ".pip/pip.conf",
            own,
            Path.home() / "Library/Application Support/pip/pip.conf",
        ]
    paths += [Path(os.environ.get("VIRTUAL_ENV") or sys.prefix, "pip.conf"), Path(chosen or os.devnull)]
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise UsageError(f"pip's settings in {path} cannot be parsed; correct that file") from None
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_files() -> dict[str, Any]:
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return {}
    chosen = os.environ.get("UV_CONFIG_FILE")
    usual = [folder / "uv/uv.toml" for folder in (Path("/etc"), *_config_folders())]
    merged: dict[str, Any] = {}
    for path in [Path(chosen)] if chosen else usual:
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError:
            continue
        except ValueError:
            raise UsageError(f"uv's settings in {path} cannot be parsed; correct that file") from None
        merged |= table | table.get("pip", {})
    return merged

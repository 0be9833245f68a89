"""Works out which package indexes the user's pip and uv would use."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from repro.credentials import redact
from repro.errors import UsageError
from repro.network.tool_settings import is_on, pip_settings, uv_settings

_PYTORCH_INDEXES = "https://download.pytorch.org/whl/"
_SHORT_NAME = re.compile(r"((?P<channel>nightly|test)[-/])?(?P<variant>cpu|cu\d{2,3})")

Login = tuple[str, str]


@dataclass(frozen=True, repr=False)
class IndexSettings:
    index: str | None
    """The URL of the main index, or None for PyPI."""
    extra_indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    """The `--find-links` locations as URLs. Here and in `extra_indexes`, missing folders are left out."""
    no_index: bool
    logins: Mapping[str, Login]
    """The logins of uv's named indexes, by URL."""
    keyring: bool


def load_settings() -> IndexSettings:
    """Reads pip's and uv's index settings. For the main index, variables win over files, then uv over pip."""
    variables, pip, uv = os.environ, pip_settings(), uv_settings()
    default = [_named(text) for text in [variables.get("UV_DEFAULT_INDEX")] if text]
    added = [_named(text) for text in variables.get("UV_INDEX", "").split()]
    in_files = [index for index in uv.get("index", []) if "url" in index]
    usable = [index for index in in_files if not index.get("explicit")]
    flat = [index for index in usable if index.get("format") == "flat"]
    simple = [index for index in usable if index not in flat]
    candidates = [
        *(index["url"] for index in default),
        *map(variables.get, ("UV_INDEX_URL", "PIP_INDEX_URL")),
        *(index["url"] for index in simple if index.get("default")),
        uv.get("index-url"),
        pip.get("index-url"),
    ]
    extras = [
        *(index["url"] for index in added + simple if not index.get("default")),
        *variables.get("UV_EXTRA_INDEX_URL", "").split(),
        *uv.get("extra-index-url", []),
        *pip.get("extra-index-url", "").split(),
    ]
    links = [
        *variables.get("UV_FIND_LINKS", "").split(","),
        *(index["url"] for index in flat),
        *uv.get("find-links", []),
        *pip.get("find-links", "").split(),
    ]
    keyring = (
        variables.get("UV_KEYRING_PROVIDER") or uv.get("keyring-provider") or pip.get("keyring-provider")
    )
    return IndexSettings(
        index=next(map(expand_index, filter(None, candidates)), None),
        extra_indexes=_urls(extras),
        find_links=_urls(links),
        no_index=bool(uv.get("no-index")) or is_on(pip.get("no-index", "")),
        logins={
            index["url"].rstrip("/") + "/": login
            for index in [*reversed(in_files), *added, *default]
            if any(login := _login(index.get("name") or ""))
        },
        keyring=keyring != "disabled",
    )


def has_candidates(index: str | None) -> bool:
    """Returns whether this is PyTorch's test index, which holds release candidates.

    A candidate there has the final release's version number, and replaces the previous candidate.
    """
    return (index or "").startswith(f"{_PYTORCH_INDEXES}test/")


def expand_index(text: str, *, cuda: bool = False) -> str:
    """Returns the URL, ending in a slash, of an index given as a URL, a folder or a name like `cu126`."""
    is_channel = text in ("nightly", "test")
    if cuda and is_channel:
        return f"{_PYTORCH_INDEXES}{text}/"  # This index has all CUDA versions, which change over time.
    if short := _SHORT_NAME.fullmatch(f"{text}/cpu" if is_channel else text):
        return _PYTORCH_INDEXES + "".join(f"{part}/" for part in short.group("channel", "variant") if part)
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
            "PyTorch's: cpu, cu126, nightly, nightly/cu126, test"
        )
    return parts._replace(path=parts.path.rstrip("/") + "/").geturl()


def _named(text: str) -> dict[str, str]:
    """Parses uv's `NAME=URL` or plain `URL` into the dictionary that uv.toml would give for the index."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", text)
    return {"name": named[1], "url": named[2]} if named else {"url": text}


def _login(name: str) -> Login:
    prefix = "UV_INDEX_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
    return os.environ.get(f"{prefix}_USERNAME", ""), os.environ.get(f"{prefix}_PASSWORD", "")


def _urls(places: list[str]) -> tuple[str, ...]:
    places = [os.path.expanduser(place.strip()) for place in places]
    urls = (
        place if "://" in place else Path(place).resolve().as_uri()
        for place in places
        if "://" in place or os.path.exists(place)
    )
    return tuple(dict.fromkeys(urls))

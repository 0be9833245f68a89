"""Reads the user's pip and uv settings from their environment variables and files."""

import configparser
import os
import sys
from pathlib import Path
from typing import Any

from repro.errors import UsageError
from repro.home import home_folder

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def is_on(text: str) -> bool:
    return text.lower() in ("1", "true", "t", "yes", "y", "on")


def pip_settings() -> dict[str, str]:
    """Returns pip's settings, keyed by the names of its flags. Variables win over files."""
    variables = {
        name[4:].lower(): value for name, value in os.environ.items() if name[:4] == "PIP_" and value
    }
    return {name.replace("_", "-"): value for name, value in [*_pip_files(), *variables.items()]}


def uv_settings() -> dict[str, Any]:
    """Returns the merged settings of the user's uv.toml files. Environment variables are not included.

    As in uv, lists are joined, starting with the file of highest priority.
    """
    if is_on(os.environ.get("UV_NO_CONFIG", "")):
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
        for name, value in [*table.items(), *table.get("pip", {}).items()]:
            merged[name] = [*value, *merged.get(name, [])] if isinstance(value, list) else value
    return merged


def _config_folders() -> list[Path]:
    """Returns the XDG configuration folders, lowest priority first."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    own = os.environ.get("XDG_CONFIG_HOME") or home_folder() / ".config"
    return [*map(Path, shared), Path(own)]


def _pip_files() -> list[tuple[str, str]]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    *shared, own = (folder / "pip/pip.conf" for folder in _config_folders())
    paths = [*shared, Path("/etc/pip.conf"), Path("/Library/Application Support/pip/pip.conf")]
    if not (chosen and os.path.exists(chosen)):
        home = home_folder()
        paths += [home / ".pip/pip.conf", own, home / "Library/Application Support/pip/pip.conf"]
    paths += [Path(os.environ.get("VIRTUAL_ENV") or sys.prefix, "pip.conf"), Path(chosen or os.devnull)]
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise UsageError(f"pip's settings in {path} cannot be parsed; correct that file") from None
    return [item for name in ("global", "install") if parser.has_section(name) for item in parser.items(name)]

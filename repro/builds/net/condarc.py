"""Reads the user's conda settings (`.condarc`), including their mirror of conda-forge."""

import os
from pathlib import Path
from typing import Any

from repro.errors import UsageError
from repro.home import home_folder

_NAME = "conda-forge"
_FILES = (".condarc", "condarc", ".mambarc")


def conda_settings(roots: list[Path]) -> dict[str, Any]:
    """Returns the merged settings from conda's search path, where later files win.

    `roots` are the folders of the conda installations.
    """
    home = home_folder()
    folders = [Path("/etc/conda"), Path("/var/lib/conda"), *reversed(roots)]
    folders += [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "conda"), home / ".conda", home]
    folders += map(Path, filter(None, [os.environ.get("CONDA_PREFIX")]))
    paths = [
        path
        for folder in folders
        for path in (*(folder / name for name in _FILES), *sorted(folder.glob("condarc.d/*.y*ml")))
    ]
    paths += map(Path, filter(None, map(os.environ.get, ("CONDARC", "MAMBARC"))))
    merged: dict[str, Any] = {}
    for path in filter(os.path.isfile, paths):
        for name, value in _read(path).items():
            earlier = merged.get(name)
            if isinstance(value, list) and isinstance(earlier, list):
                value = value + earlier
            elif isinstance(value, dict) and isinstance(earlier, dict):
                value = earlier | value
            merged[name] = value
    for name in ("channel_alias", "ssl_verify"):
        merged[name] = os.environ.get(f"CONDA_{name.upper()}") or merged.get(name)
    return merged


def texts(value: object) -> list[str]:
    """Returns the strings in a setting that is a string or a list, with `~` and variables expanded."""
    items = value if isinstance(value, list) else [value]
    return [os.path.expanduser(os.path.expandvars(item)) for item in items if isinstance(item, str)]


def conda_forge_channel(settings: dict[str, Any]) -> str:
    """Returns the URL of the user's mirror of conda-forge, or else the name "conda-forge"."""
    if chosen := os.environ.get("REPRO_CONDA_CHANNEL"):
        return chosen

    def under(bases: object) -> list[str]:
        return [f"{base.rstrip('/').removesuffix(f'/{_NAME}')}/{_NAME}" for base in texts(bases)]

    mirrors = [
        *texts(entry(settings, "mirrored_channels", _NAME)),
        *texts(entry(settings, "custom_multichannels", _NAME)),
        *under(entry(settings, "custom_channels", _NAME)),
        *(url for url in texts(settings.get("channels")) if url.rstrip("/").endswith(f"/{_NAME}")),
        *under(settings["channel_alias"]),
    ]
    return next((url for url in mirrors if "://" in url), _NAME)


def entry(settings: dict[str, Any], name: str, key: str) -> object:
    table = settings.get(name)
    return table.get(key) if isinstance(table, dict) else None


def _read(path: Path) -> dict[str, Any]:
    import yaml

    try:
        table = yaml.safe_load(path.read_bytes()) or {}
    except OSError:
        return {}
    except (yaml.YAMLError, ValueError):
        table = None
    if not isinstance(table, dict):
        raise UsageError(f"conda's settings in {path} cannot be parsed; correct that file")
    return table

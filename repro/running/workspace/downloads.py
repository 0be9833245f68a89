"""The Hugging Face and torch.hub download caches, which all runs share so that a model is fetched once."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from repro.builds.cache.location import cache_root
from repro.home import home_folder

FOLDER = "downloads-v1"
# For each library: the variable that moves its cache, the cache's usual name, and its download subfolders.
_LIBRARIES = (("HF_HOME", "huggingface", ("hub", "xet")), ("TORCH_HOME", "torch", ("hub",)))
_VARIABLES_OF_THE_HUB = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")
_HUB_ENTRY = re.compile(r"\w+s--.+|\.locks|version\w*\.txt|tmp\w{8}|CACHEDIR\.TAG|\.DS_Store")


@dataclass(frozen=True)
class Downloads:
    folders: tuple[Path, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()


def shared_downloads(own: Sequence[Path]) -> Downloads:
    """Returns the download caches that runs write to directly, and the variables that point at them.

    The user's existing caches are used, or else folders in repro's cache. To protect other files, it skips an
    HF_HOME or TORCH_HOME that contains the home folder or one of `own`, and a hub cache with unrelated files.
    """
    usual = Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"))
    variables = {
        name: path for name in _VARIABLES_OF_THE_HUB if (path := _path_in(name)) and _is_only_hub(path)
    }
    folders = list(variables.values())
    for variable, name, parts in _LIBRARIES:
        chosen = _path_in(variable)
        if chosen and any(
            folder.is_relative_to(chosen.resolve()) for folder in (*own, home_folder().resolve())
        ):
            continue
        if chosen or not os.path.isdir(usual / name):
            variables[variable] = chosen or cache_root() / FOLDER / name
        folders += [variables.get(variable, usual / name) / part for part in parts]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return Downloads(
        tuple(folder.resolve() for folder in folders if os.path.isdir(folder)),
        tuple((name, str(path)) for name, path in variables.items()),
    )


def _is_only_hub(folder: Path) -> bool:
    try:
        return all(map(_HUB_ENTRY.fullmatch, os.listdir(folder)))
    except OSError:
        return not os.path.exists(folder)


def _path_in(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None

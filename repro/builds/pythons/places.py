"""Where conda, pyenv, uv and the virtual environment managers keep their Pythons."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from repro.builds.net.condarc import conda_settings, texts
from repro.errors import UsageError
from repro.home import home_folder

_CONDA_NAMES = (
    *("miniconda3", "miniconda", "anaconda3", "anaconda", "miniforge3", "miniforge", "mambaforge"),
    *("micromamba", "conda", ".conda", ".mamba", ".local/share/mamba"),
)
_VENV_FOLDERS = (
    *(".virtualenvs", ".venvs", "venvs", ".local/share/virtualenvs"),
    *(".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"),
)


def python_installations() -> list[Path]:
    home = home_folder()
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    pyenv = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions"
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    return _children([pyenv, uv, home / ".asdf/installs/python", data / "mise/installs/python"])


def conda_roots() -> list[Path]:
    programs = [os.environ.get("CONDA_EXE"), shutil.which("conda"), shutil.which("mamba")]
    roots = [Path(program).resolve().parent.parent for program in programs if program]
    roots += _from_variables("MAMBA_ROOT_PREFIX", "CONDA_ROOT")
    roots += [
        parent / name
        for parent in (home_folder(), home_folder() / "opt", Path("/opt"))
        for name in _CONDA_NAMES
    ]
    return [root for root in roots if os.path.isdir(root / "conda-meta") or os.path.isdir(root / "envs")]


def conda_environments() -> list[Path]:
    roots = conda_roots()
    folders = [root / "envs" for root in roots] + _from_variables("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS")
    # Settings that cannot be read are reported when conda-forge is needed, not by every command.
    with contextlib.suppress(UsageError):
        folders += map(Path, texts(conda_settings(roots).get("envs_dirs")))
    registered = read_text(home_folder() / ".conda/environments.txt").splitlines()
    return [*roots, *_children(folders), *(Path(line.strip()) for line in registered if line.strip())]


def active_environments() -> list[Path]:
    return _from_variables("VIRTUAL_ENV", "CONDA_PREFIX")


def virtual_environments() -> list[Path]:
    """Returns the virtual environments found in the usual folders.

    Those are the current and home folders, each parent's `.venv`, and the folders of tools like tox and
    Poetry.
    """
    here = Path.cwd()
    folders = [here, here / ".tox", here / ".nox", home_folder(), *_from_variables("WORKON_HOME")]
    folders += [home_folder() / name for name in _VENV_FOLDERS]
    candidates = [*_children(folders), *(parent / ".venv" for parent in here.parents)]
    return [
        path
        for path in candidates
        if os.path.exists(path / "pyvenv.cfg") or os.path.isdir(path / "conda-meta")
    ]


def _from_variables(*names: str) -> list[Path]:
    return [Path(part) for name in names for part in os.environ.get(name, "").split(os.pathsep) if part]


def _children(folders: Iterable[Path]) -> list[Path]:
    children = []
    for folder in folders:
        try:
            children += sorted(Path(entry.path) for entry in os.scandir(folder) if entry.is_dir())
        except OSError:
            continue
    return children


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""

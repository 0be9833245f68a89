"""Works out the variables and folders needed to run the Python of a venv or conda environment."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from repro.builds.cache.layout import Entry
from repro.builds.model import Environment
from repro.builds.pythons.places import read_text
from repro.home import is_broad

_SYSTEM = (Path("/"), Path("/usr"))
_PYTHON = re.compile(r"python3[\d.]*t?")


def activation(prefix: Path) -> dict[str, str]:
    """Returns the variables that activating the environment would set, without running its scripts."""
    variables = {"PATH": os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()])}
    if os.path.isdir(prefix / "conda-meta"):
        variables["CONDA_PREFIX"] = str(prefix)
    elif os.path.exists(prefix / "pyvenv.cfg"):
        variables["VIRTUAL_ENV"] = str(prefix)
    return variables


def roots(interpreter: Path, *others: Path) -> tuple[Path, ...]:
    """Returns the installation folders that the interpreter needs, plus `others`, except `/` and `/usr`.

    For a venv, those are the venv itself and the Python installation that its `bin/python` links to.
    """
    pythons = [*_symlink_chain(interpreter), *_base_of_copy(interpreter)]
    folders = [*(path for python in pythons for path in _needed_by(python)), *others]
    return tuple(dict.fromkeys(folder for folder in folders if folder not in _SYSTEM))


def _needed_by(python: Path) -> list[Path]:
    """Returns the venv or installation that holds `python`, or only the file if it is in ~/bin or such."""
    prefix = python.parent.parent
    if not (os.path.exists(prefix / "pyvenv.cfg") or any(prefix.glob("lib*/python3*/os.py*"))):
        return [python]
    # Some container images keep the home folder inside the venv. The sandbox never shows a folder that holds
    # home, so the venv's parts are named one by one.
    if prefix not in _SYSTEM and is_broad(prefix.resolve()):
        return [path for name in ("bin", "lib", "lib64", "pyvenv.cfg") for path in prefix.glob(name)]
    return [prefix]


def _base_of_copy(interpreter: Path) -> list[Path]:
    """Returns the Python that a venv was made from, whose shared library a copied interpreter needs."""
    if interpreter.is_symlink():
        return []
    homes = re.findall(r"(?m)^home = (.+)", read_text(interpreter.parent.parent / "pyvenv.cfg"))
    pythons = (one for home in homes for one in Path(home).glob("python3*") if _PYTHON.fullmatch(one.name))
    return [step for python in pythons for step in _symlink_chain(python)]


def _symlink_chain(link: Path) -> Iterator[Path]:
    """Yields each path in a chain of symbolic links, and then the real path.

    The steps between matter: a Python from uv is reached through a linked folder for its minor version.
    """
    real = link.resolve()
    yield link
    while link.is_symlink() and link.exists():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        yield link
    yield real


def managed_environment(entry: Entry) -> Environment:
    """Returns the Environment of a torch build that repro installed in its cache."""
    build, facts = entry.record.build, entry.record.facts
    assert build and facts, "only entries with torch are environments"
    interpreter = entry.folder / "bin/python"
    # A conda Python would otherwise prefer a torch that `pip install --user` left in the home folder.
    variables = activation(entry.folder) | {"PYTHONNOUSERSITE": "1"}
    return Environment(build, facts, interpreter, True, roots(interpreter), variables)

"""Finds and describes the user's own environments. repro never imports from them or writes to them."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from repro.builds.cache.listings import fingerprint
from repro.builds.model import BuildFacts, Environment
from repro.builds.pythons import places
from repro.builds.pythons.prefixes import activation, roots
from repro.builds.versions import parse_version, release_number
from repro.errors import InstallError, UsageError
from repro.model.point import Build

_DESCRIBE = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import json, platform
try:
    from importlib.util import find_spec
    torch = getattr(find_spec("torch"), "origin", None)
except ImportError:
    torch = None
print("\\n" + json.dumps([platform.python_version(), sys.path, torch]))
"""
_DESCRIBE_SECONDS = 30


@dataclass(frozen=True)
class Installation:
    """What one of the user's interpreters has: its Python version, its import path and its torch."""

    python: str
    path: list[Path]
    """Where its Python looks for packages."""
    torch: Path
    full_version: str
    git_version: str | None


def discover(cache: Path) -> list[Build]:
    """Returns a build for every environment with torch that can be found, in order of discovery."""
    prefixes = [*places.active_environments(), *places.conda_environments()]
    prefixes += [*places.virtual_environments(), *places.python_installations()]
    interpreters = [
        Path(sys.executable),
        *(_interpreter(prefix) for prefix in prefixes if _may_have_torch(prefix)),
    ]
    on_path = shutil.which("python3")
    if on_path and "shims" not in on_path:
        interpreters.append(Path(on_path))
    builds = []
    for interpreter in {_identity(path): path for path in interpreters if path}.values():
        if cache not in interpreter.parent.resolve().parents:
            try:
                builds.append(_build(interpreter))
            except UsageError:
                continue
    return builds


def named(text: str) -> Build:
    """Returns the build of the environment that `text` names, by its name, path or interpreter."""
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if os.path.isfile(path) and os.access(path, os.X_OK):
        return _build(path)
    if text and (interpreter := _interpreter(path)):
        return _build(interpreter)
    known = [*places.active_environments(), *places.conda_environments(), *places.virtual_environments()]
    known = [prefix for prefix in (*known, *places.python_installations()) if _interpreter(prefix)]
    matches = {
        _identity(found): found for p in known if text in (p.name, _name(p)) and (found := _interpreter(p))
    }
    if len(matches) > 1:
        both = " and ".join(str(path.parent.parent) for path in matches.values())
        raise UsageError(f"several environments are called '{text}': {both}; give the path of one")
    if matches:
        return _build(matches.popitem()[1])
    if text.startswith("python") and (program := shutil.which(text)):
        return _build(Path(program))
    if os.path.exists(path):
        raise UsageError(
            f"'{text}' is neither a Python nor an environment with bin/python; give one of those"
        )
    import difflib

    close = difflib.get_close_matches(text, [_name(prefix) for prefix in known], n=1)
    advice = f"did you mean '{close[0]}'?" if close else "give its path, or see `repro envs list`"
    raise UsageError(f"there is no environment called '{text}'; {advice}")


def is_called(build: Build, text: str) -> bool:
    """Returns whether the build is in a user's environment whose name, folder or interpreter is `text`."""
    if not build.location:
        return False
    interpreter, path = Path(build.location), Path(os.path.abspath(os.path.expanduser(text)))
    prefix = interpreter.parent.parent
    given = path if os.path.isfile(path) else _interpreter(path)
    return text in (prefix.name, _name(prefix)) or bool(given and _identity(given) == _identity(interpreter))


def environment(build: Build) -> Environment:
    interpreter = Path(build.location or "")
    try:
        found = describe(interpreter)
    except UsageError as error:
        raise InstallError(str(error)) from None
    numpy = distributions(found.path).get("numpy")
    facts = BuildFacts(found.full_version, found.python, numpy, False, found.git_version)
    folders = roots(interpreter, found.torch.parent, *found.path)
    return Environment(build, facts, interpreter, False, folders, activation(interpreter.parent.parent))


@functools.cache
def describe(interpreter: Path) -> Installation:
    """Asks an interpreter for its version, its path and its torch, without importing torch.

    With editable installs, only that Python knows where torch is.
    """
    try:
        said = subprocess.run(
            [interpreter, "-EBc", _DESCRIBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DESCRIBE_SECONDS,
            check=True,
            cwd="/",
        )
        python, path, origin = json.loads(said.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise UsageError(
            f"{interpreter} does not run as a Python; repair that environment, or name another"
        ) from None
    if tuple(map(int, python.split(".")[:2])) < (3, 7):
        raise UsageError(f"{interpreter} is Python {python}, and 3.7 is the oldest supported; name another")
    folders = [Path(folder) for folder in path if os.path.isdir(folder)]
    if not origin or not origin.endswith(".py"):
        raise UsageError(f"{interpreter} has no torch; install it there, or fetch a release with --torch")
    torch = Path(origin).parent
    stated = dict(
        re.findall(r"^(\w+)[^=\n]*= *['\"](.*)['\"]", places.read_text(torch / "version.py"), re.MULTILINE)
    )
    version = stated.get("__version__") or distributions(folders).get("torch")
    if not version or not parse_version(version):
        raise UsageError(
            f"the torch in {torch} does not state a valid version; reinstall it, or name another"
        )
    return Installation(python, folders, torch, version, stated.get("git_version"))


def distributions(folders: list[Path]) -> dict[str, str]:
    """Returns each package's version by canonical name, read from the names of metadata folders alone."""
    versions = {}
    for folder in reversed(folders):
        for path in folder.glob("*-info"):
            named = re.fullmatch(r"(\w[\w.]*?)-(\d[^-]*)(-py.*)?\.(dist|egg)-info", path.name)
            if named and parse_version(named[2]):
                versions[re.sub(r"[-_.]+", "-", named[1]).lower()] = named[2]
    return versions


def _build(interpreter: Path) -> Build:
    found = describe(interpreter)
    version = parse_version(found.full_version)
    assert version, "describe checks it"
    number, prefix = release_number(version), interpreter.parent.parent
    # conda-forge's older builds call themselves 1.7.0a0, whichever release they are.
    for record in prefix.glob("conda-meta/pytorch-[0-9]*.json"):
        packaged = parse_version(record.name.split("-")[1])
        if packaged and found.torch.is_relative_to(prefix) and packaged.release[:2] == version.release[:2]:
            number = release_number(packaged) if version.pre or version.post else number
    build_id = f"installed-{fingerprint(*_identity(interpreter))}"
    return Build(
        build_id, number, "installed", f"{number} ({_name(prefix)})", version.local or "", str(interpreter)
    )


def _identity(interpreter: Path) -> tuple[str, str]:
    """Returns a key that identifies an interpreter's environment.

    A venv's python, python3 and python3.11 share a key. Two venvs that link to one Python do not.
    """
    folder = interpreter.parent.resolve()
    return str(folder), "" if os.path.exists(folder.parent / "pyvenv.cfg") else interpreter.resolve().name


def _name(prefix: Path) -> str:
    if os.path.isdir(prefix / "condabin"):
        return "base"
    return (
        f"{prefix.parent.name}/{prefix.name}" if prefix.name.lstrip(".") in ("venv", "env") else prefix.name
    )


def _interpreter(prefix: Path) -> Path | None:
    paths = (Path(os.path.abspath(prefix), "bin", name) for name in ("python", "python3"))
    return next((path for path in paths if os.path.lexists(path)), None)


def _may_have_torch(prefix: Path) -> bool:
    """Guesses from file names whether an environment has torch, to avoid starting every Python found."""
    try:
        if re.search(r"site-packages *= *true", places.read_text(prefix / "pyvenv.cfg")):
            return True
        names = [name for folder in prefix.glob("lib/python3*/site-packages") for name in os.listdir(folder)]
    except OSError:
        return False
    return any(re.fullmatch(r"(__editable__\.)?torch([-.].*)?", name) for name in names)

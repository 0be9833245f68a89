"""Builds PyTorch commits with the user's `--build` command, and keeps each build in its own environment."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from repro.builds.model import BuildFacts, Environment
from repro.builds.net.session import last_line
from repro.builds.pythons.prefixes import activation, roots
from repro.builds.pythons.smoke import isolated
from repro.errors import InstallError, UnusableBuildError
from repro.history.repository import CHECKOUT_VARIABLES
from repro.history.submodules import update_submodules
from repro.model.point import Build

_LOG_TAIL_BYTES = 20_000
_LOG_TAIL_LINES = 12
# Environment variables that would make pip or uv install somewhere other than our virtual environment.
_REDIRECTS = re.compile(
    r"PIP_(?:USER|TARGET|PREFIX|ROOT|PYTHON)|UV_(?:PYTHON|SYSTEM_PYTHON|PROJECT_ENVIRONMENT)"
)
_SITE_FOLDERS = """
import json, site
print(json.dumps(site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])))
"""
_TORCH_FOLDERS = """
import importlib.util, json
spec = importlib.util.find_spec("torch")
print(json.dumps(list(spec.submodule_search_locations or []) if spec and spec.origin else []))
"""
_FACTS = """
import json, platform, sys, torch
numpy = getattr(sys.modules.get("numpy"), "__version__", None)
git_version = getattr(getattr(torch, "version", None), "git_version", None)
version = str(getattr(torch, "__version__", ""))
print("\\n" + json.dumps([version, platform.python_version(), numpy, git_version]))
"""


class Builder:
    """Builds commits with the user's command. It is not thread-safe.

    All commits share one git worktree and one virtual environment, so builds are incremental. Each result is
    then copied to an environment of its own, since the next build overwrites both.
    """

    def __init__(
        self, folder: Path, tree: Path, users_git: Path, command: str, stop: threading.Event
    ) -> None:
        self._folder, self.tree, self._command, self._stop = folder, tree, command, stop
        self._users_git = users_git
        self._prefix = folder / "building"
        self._python = shutil.which("python") or shutil.which("python3") or sys.executable
        self.log = folder / "build.log"
        # The build may use what the user has installed, such as NumPy and CMake, but cannot change it.
        self._users_packages = [Path(path) for path in self._ask(self._python, _SITE_FOLDERS)]
        self._site = self._make_environment(self._prefix)
        self._provide_pip()

    def build(self, build: Build) -> Environment:
        """Builds the commit that is checked out. Raises UnusableBuildError if no importable torch results."""
        for stale in [self._site / "torch", *self._site.glob("torch-*")]:
            shutil.rmtree(stale, ignore_errors=True)
        update_submodules(
            self.tree, self._users_git, partial(self._run, failure="its submodules could not be had")
        )
        self._run(self._command, "the build failed")
        prefix = self._folder / build.version
        self._keep(self._make_environment(prefix))
        interpreter = prefix / "bin/python"
        try:
            version, python, numpy, git_version = self._ask(interpreter, _FACTS)
        except InstallError as error:
            raise UnusableBuildError(f"it built, but torch does not import: {error}") from None
        if re.fullmatch(r"[0-9a-f]{40}", git_version or "") and git_version != build.version:
            raise UnusableBuildError(f"the command installed commit {git_version[:10]}, not this one")
        facts = BuildFacts(version, python, numpy, False, build.version)
        readable = roots(interpreter, *filter(Path.is_dir, self._users_packages))
        # `managed` is False, or repro would write bytecode among the user's packages.
        return Environment(build, facts, interpreter, False, readable, activation(prefix))

    def _keep(self, site: Path) -> None:
        """Copies the build just made into `site`, the site-packages of this commit's own environment.

        That includes the files that an editable or in-place build left in the source tree.
        """
        folders = self._built_torch()
        _copy(self._site, site)
        for folder in folders:
            if folder.parent != self._site:
                for package in (folder, folder.parent / "functorch", folder.parent / "torchgen"):
                    if package.is_dir():
                        _copy(package, site / package.name)
                for extension in folder.parent.glob("*.so"):
                    shutil.copy(extension, site)

    def _built_torch(self) -> list[Path]:
        for place in (self._prefix, self.tree):
            found = [Path(path) for path in self._ask(self._prefix / "bin/python", _TORCH_FOLDERS, place)]
            if ours := [path for path in found if path.is_relative_to(self._folder)]:
                return ours
        raise UnusableBuildError("the command succeeded, but left no torch in its environment or in the tree")

    def _make_environment(self, prefix: Path) -> Path:
        """Makes a virtual environment that can see the user's packages, and returns its site-packages."""
        self._ask(self._python, f"import venv; venv.create({str(prefix)!r}, symlinks=True); print('null')")
        site = next(prefix.glob("lib/python*/site-packages"))
        # Python reads .pth files in order of name. `~` sorts last, so an editable install of the built torch
        # wins over a torch that the user has.
        (site / "~users-packages.pth").write_text("".join(f"{path}\n" for path in self._users_packages))
        return site

    def _provide_pip(self) -> None:
        """Adds `pip` scripts to the build's venv, so that the build command cannot run the user's own pip.

        That pip would install into the user's Python.
        """
        python = self._prefix / "bin/python"
        if not any((folder / "pip").is_dir() for folder in self._users_packages):
            with suppress(InstallError):
                self._ask(python, "import ensurepip; ensurepip.bootstrap(); print('null')")
        for name in ("pip", "pip3", self._site.parent.name.replace("python", "pip")):
            launcher = python.with_name(name)
            launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -m pip "$@"\n')
            launcher.chmod(0o755)

    def _ask(self, python: Path | str, code: str, place: Path | None = None) -> Any:
        variables = isolated({"PYTHONDONTWRITEBYTECODE": "1"})
        del variables["PYTHONNOUSERSITE"]
        done = subprocess.run(
            [python, "-c", code],
            cwd=place or self._folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise InstallError(last_line(done.stderr) or f"{python} ended with status {done.returncode}")
        return json.loads(last_line(done.stdout))

    def _run(self, command: str, failure: str) -> None:
        variables = {
            name: value
            # uv would otherwise reuse its cached build of the tree, even after the tree has changed.
            for name, value in isolated({**activation(self._prefix), "UV_NO_CACHE": "1"}).items()
            if name not in CHECKOUT_VARIABLES and not _REDIRECTS.fullmatch(name)
        }
        with self.log.open("w+b") as log:
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=self.tree,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                while process.poll() is None:
                    if self._stop.wait(0.05):
                        raise InstallError("the build was cancelled")
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            log.seek(max(0, log.tell() - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip().splitlines()[-_LOG_TAIL_LINES:]
        if any("No space left on device" in line for line in tail):
            raise InstallError(f"The build ran out of room in {self._folder}. Move REPRO_CACHE_DIR.")
        if process.returncode:
            last = f": {tail[-1].strip()}" if tail else ""
            raise UnusableBuildError("\n".join([f"{failure} (status {process.returncode}){last}", *tail]))


def _copy(source: Path, destination: Path) -> None:
    # Editable installs point back to the tree through these files.
    ignore = shutil.ignore_patterns("*.pth", "*.egg-link", "__pycache__")
    shutil.copytree(source, destination, ignore=ignore, ignore_dangling_symlinks=True, dirs_exist_ok=True)

"""Turns `--with` and `-r` into the packages to install beside each torch."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from repro.builds.model import BuildOptions, Environment
from repro.builds.provider import Provider
from repro.commands.options import ClusterOptions, Installing
from repro.errors import UsageError
from repro.progress import Progress

_WITH_EXTRAS = re.compile(r"(?P<path>.*?)(?P<extras>\[[\w,. -]*\])?", re.DOTALL)


@dataclass(frozen=True)
class Packages:
    build_options: BuildOptions
    own: tuple[str, ...]
    """The names by which the user's own projects are imported."""
    declared: dict[str, SpecifierSet]
    """The versions of torch that each of the user's projects requires."""


def added_packages(options: Installing, progress: Progress, device: str | None = None) -> Packages:
    texts = list(options.with_)
    for text in texts:
        _refuse_file(text)
    own: list[str] = []
    declared = {}
    bare = BuildOptions(options.source, options.index_url, options.full, device)

    def some_torch() -> AbstractContextManager[Environment]:
        """Returns an environment to build a project in, with the last torch that `--torch` selects.

        The default is the latest release. The command will probably install that torch anyway.
        """
        provider = Provider(bare, progress)
        return provider.environment(provider.select(getattr(options, "torch", None) or "latest")[-1])

    for file in options.requirements:
        from repro.builds.pythons.requirements import read_requirements

        texts += read_requirements(file)
    for number, text in enumerate(texts):
        parts = _WITH_EXTRAS.fullmatch(text)
        assert parts is not None
        if _is_project(parts["path"]):
            if isinstance(options, ClusterOptions) and options.cluster:
                raise UsageError("A project's folder cannot be installed on a cluster. Give a wheel's URL.")
            from repro.running.project import build_project

            project = build_project(Path(parts["path"]).expanduser().resolve(), progress, some_torch)
            texts[number] = f"{project.name}{parts['extras'] or ''} @ {project.wheel.as_uri()}"
            own += project.packages
            extras = re.findall(r"[\w.-]+", parts["extras"] or "")
            if (versions := project.declared_torch(extras)) is not None:
                declared[project.name] = versions
    return Packages(replace(bare, requirements=tuple(dict.fromkeys(texts))), tuple(own), declared)


def _refuse_file(text: str) -> None:
    """Raises UsageError if a value of `--with` is a file other than a wheel.

    It would be installed as a package of that name, and anyone could publish one called `requirements.txt`.
    """
    if Path(text).suffix not in ("", ".whl") and os.path.isfile(os.path.expanduser(text)):
        raise UsageError(
            f"--with takes a package, a wheel or a project's folder, but {text} is another kind of file. "
            "Pass a requirements file with -r."
        )


def _is_project(text: str) -> bool:
    """Returns whether the text is a project folder's path. As in pip, a bare name always means a package."""
    is_path = text.startswith((".", "~", os.sep)) or (os.sep in text and os.path.isdir(text))
    return is_path and not text.endswith(".whl")

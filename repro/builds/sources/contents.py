"""Finds the packages that are installed in an environment, and their folders."""

from pathlib import Path

from repro.builds.model import Environment
from repro.builds.sources import installed


def packages_of(environment: Environment) -> dict[str, str]:
    """Returns each package's version by canonical name. Added packages override the environment's own."""
    added = [root for root in environment.roots if root.parent.name.startswith("packages-")]
    return installed.distributions([*reversed(added), *own_path(environment)])


def torch_folder(environment: Environment) -> Path:
    if not environment.managed:
        return installed.describe(environment.interpreter).torch
    return own_path(environment)[0] / "torch"


def own_path(environment: Environment) -> list[Path]:
    """Returns the folders where the environment's Python finds packages, without those that repro added."""
    if not environment.managed:
        return installed.describe(environment.interpreter).path
    minor = environment.facts.python.split(".")[1]
    return [environment.interpreter.parent.parent / f"lib/python3.{minor}/site-packages"]

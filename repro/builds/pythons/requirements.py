"""Parses the requirements for extra packages that users install with torch, as with `--with`."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.credentials import redact
from repro.errors import UsageError
from repro.text import MEGABYTE, read_text

# Generous, because a lock file lists every wheel's hash.
_SIZE_LIMIT = 100 * MEGABYTE
FOLLOW_TORCH = ("torch", "torchvision", "torchaudio", "torchtext")
# From these versions on, not every torch release has a matching release of the package.
_FITS_LATER_TORCH = {"torchvision": (0, 29), "torchaudio": (2, 11)}


def read_requirements(path: Path, _including: tuple[Path, ...] = ()) -> list[str]:
    """Returns the requirements of a pip file and its includes. Options other than -r and -e are ignored."""
    if path.resolve() in _including:
        raise UsageError(f"{path} includes itself; remove that -r line")
    text = read_text(path, _SIZE_LIMIT, exact=False)
    requirements = []
    for raw in re.sub(r"\\\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        line = re.sub(r"\$\{(\w+)\}", lambda variable: os.environ.get(variable[1], variable[0]), line)
        if included := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
            requirements += read_requirements(path.parent / included[1], (*_including, path.resolve()))
        elif editable := re.fullmatch(r"(?:-e|--editable)[= ]*(.+)", line):
            if "://" in editable[1]:
                raise UsageError(f"{path} has an editable install from a URL; write it as 'name @ URL'")
            requirements.append(os.path.join(path.parent.absolute(), editable[1]))
        elif line.startswith(".") and not line.endswith(".whl"):
            requirements.append(os.path.join(path.parent.absolute(), line))
        elif line and not line.startswith("-"):
            requirements.append(_unpinned(line))
    return requirements


def is_met(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(requirement.name)
    is_plain = not (requirement.url or requirement.extras)
    return bool(version and is_plain and requirement.specifier.contains(version, prereleases=True))


def parse_requirement(text: str) -> Requirement:
    """Parses a requirement, or a wheel's path or URL, into a Requirement with a canonical name."""
    full = text = text.strip()
    if wheel := re.fullmatch(r"(?!\S+\s*@\s*\w+:)(?:.*/)?([^/-]+)-[^/]+\.whl", text):
        path = Path(text).expanduser()
        if "://" not in text and not os.path.isfile(path):
            raise UsageError(f"the wheel {text} does not exist; check the path")
        full = f"{wheel[1]} @ {text if '://' in text else path.resolve().as_uri()}"
    try:
        requirement = Requirement(full)
    except InvalidRequirement:
        raise UsageError(
            f"'{redact(text)}' is not a requirement; give 'einops>=0.6', 'name @ URL' or a wheel's path"
        ) from None
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def for_any_torch(requirement: Requirement) -> Requirement:
    """Unpins torch and the packages tied to it, such as torchvision, since a pin allows only one torch."""
    if canonicalize_name(requirement.name) not in FOLLOW_TORCH:
        return requirement
    freed = copy(requirement)
    freed.specifier = SpecifierSet()
    return freed


def matching_torch(torch: str, asked: Sequence[Requirement], present: Mapping[str, str]) -> list[str]:
    """Returns version constraints that keep torchvision and torchaudio compatible with this torch.

    They are needed because some releases of those packages do not declare which torch they require.
    """
    version = Version(torch)
    if version.major not in (1, 2):
        return []
    minor, first = version.minor, ".dev0" if version.is_prerelease else ""
    vision, audio = ((0, minor + 1), (0, minor)) if version.major == 1 else ((0, minor + 15), (2, minor))
    limits = []
    for name, series in (("torchvision", vision), ("torchaudio", audio)):
        own = [one for one in asked if one.name == name]
        if name in present or any(one.url for one in own):
            continue
        oldest, newest = min(series, _FITS_LATER_TORCH[name]), series
        if version.release < (1, 4):  # Their version numbers did not yet follow torch's.
            oldest, newest = (0, 0), (0, 4)
        if any(map(is_pinned, own)):
            oldest = (0, 0)
        limits.append(f"{name}>={oldest[0]}.{oldest[1]}{first},<{newest[0]}.{newest[1] + 1}")
    return limits


def is_pinned(requirement: Requirement) -> bool:
    return any(one.operator == "==" for one in requirement.specifier)


def _unpinned(line: str) -> str:
    with suppress(InvalidRequirement):
        if (freed := for_any_torch(pinned := Requirement(line))) is not pinned:
            return str(freed)
    return line

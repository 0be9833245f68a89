"""Parses torch's version numbers, and gives the dates of nightlies and of Python releases."""

import re
from datetime import date, datetime

from packaging.version import InvalidVersion, Version

OLDEST_TORCH = Version("1.0.0.dev0")
OLDEST_PYTHON = 7


def release_number(version: Version) -> str:
    """Strips the post-release and local tag: `2.1.2.post104` gives `2.1.2`. A nightly keeps its date."""
    return re.sub(r"\.post\d+", "", version.public)


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def nightly_date(version: Version) -> date | None:
    try:
        return datetime.strptime(str(version.dev), "%Y%m%d").date()
    except ValueError:
        return None


def python_date(minor: int) -> date:
    """Returns roughly when Python 3.`minor` was released. From 3.8 on, that is always in October."""
    return date(2018, 6, 27) if minor <= 7 else date(2011 + minor, 10, 1)


def is_never_slim(version: str) -> bool:
    """Returns whether this release keeps CPU and CUDA code in one library, so both must be downloaded."""
    return version.startswith(("1.2.", "1.3.", "1.4."))

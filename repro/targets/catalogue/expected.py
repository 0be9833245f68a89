"""Reads the ranges of bad releases in a documented bug's issue.toml, and compares results with them."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from repro.targets.model import Reproducer

if TYPE_CHECKING:  # `repro list` starts sooner without it.
    from repro.model.results import Check


def parse_releases(text: str) -> list[SpecifierSet]:
    """Read `all`, `none`, or version ranges joined by `or`. Raises InvalidSpecifier."""
    if text == "none":
        return []
    if text == "all":
        return [SpecifierSet()]
    ranges = [SpecifierSet(part) for part in text.split(" or ")]
    if not all(ranges) or "===" in text:
        raise InvalidSpecifier(text)
    return ranges


def expects_bug(releases: str, version: str) -> bool | None:
    """Whether `version` lies in `releases`, such as `>=1.3,<1.6`. None if that cannot be told.

    A commit gives None, unless `releases` is `all` or `none`. So does a 1.6.0 nightly in this example, since
    it may date from before or after the fix.
    """
    try:
        parsed = Version(version)
    except InvalidVersion:
        return {"all": True, "none": False}.get(releases)
    candidates = [Version(parsed.base_version)]
    if parsed.is_prerelease:
        candidates.append(_just_before(parsed))
    ranges = parse_releases(releases)
    answers = {any(candidate in span for span in ranges) for candidate in candidates}
    return answers.pop() if len(answers) == 1 else None


def union(ranges: Sequence[str]) -> str:
    """Merges version ranges into as few as possible: `>=1.3,<1.6` and `>=1.5` give `>=1.3`."""
    named = sorted(
        {end for text in ranges for span in parse_releases(text) for one in span for end in _ends(one)}
    )
    # The result can change only at a version that an input names, so cut all versions into stretches there.
    # Each is (a version inside it, the bound if a range starts with it, the bound if a range ends with it).
    stretches = [("0", "", f"<{named[0]}" if named else "")]
    for version, following in zip_longest(named, named[1:]):
        just_after = f"{version.major}.{version.minor}.{version.micro}.1"
        stretches.append((version.base_version, f">={version}", f"<={version}"))
        stretches.append((just_after, f">{version}", f"<{following}" if following else ""))
    parts = []
    for is_bad, group in groupby(stretches, lambda one: any(expects_bug(text, one[0]) for text in ranges)):
        if is_bad:
            span = list(group)
            start, stop = span[0][1], span[-1][2]
            is_one = stop == start.replace(">=", "<=") != ""
            parts.append(f"=={stop[2:]}" if is_one else ",".join(filter(None, (start, stop))) or "all")
    return " or ".join(parts) or "none"


def _ends(bound: Specifier) -> list[Version]:
    """Returns a specifier's boundary versions: [1.5] for `>=1.5`, and [1.5, 1.6] for `==1.5.*`."""
    version = Version(bound.version.removesuffix(".*"))
    if not bound.version.endswith(".*") and bound.operator != "~=":
        return [version]
    *kept, last = version.release[:-1] if bound.operator == "~=" else version.release
    return [version, Version(".".join(map(str, [*kept, last + 1])))]


def disagreements(reproducer: Reproducer, version: str, checks: Sequence["Check"]) -> list[str]:
    """Returns a message for each check whose result on `version` is not the one that issue.toml expects.

    Only checks that ran without the fixes, and at the default size, are compared.
    """
    lines = []
    for check in checks:
        releases = reproducer.expected.get(check.name, {}).get(check.device)
        decides = check.implementation == "stock" and check.size == reproducer.default_size
        if releases is None or not decides or check.skipped is not None:
            continue
        expected = expects_bug(releases, version)
        if expected is None or expected == check.failed:
            continue
        if check.crashed is not None:
            seen = f"crashed ({check.crashed})"
        else:
            seen = (
                f"is {check.in_words}"
                if check.measures
                else f"has {check.errors:,} errors in {check.total:,}"
            )
        lines.append(
            f"{check.name} on {check.device} {seen}, but should {'fail' if expected else 'pass'} "
            f"on {version} (expected bad: {releases})"
        )
    return lines


def _just_before(version: Version) -> Version:
    """Returns a version just below `version` and above every earlier release: 1.5.999 for 1.6.0."""
    parts = list(version.release)
    while len(parts) > 1 and parts[-1] == 0:
        parts.pop()
    return Version(".".join(map(str, [*parts[:-1], max(parts[-1] - 1, 0), 999])))

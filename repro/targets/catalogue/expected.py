"""The releases in which an entry says that its bug shows, and the results that contradict it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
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
    """None where the ranges cannot say: for a commit, or a nightly on its way to a release that changes."""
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


def widest(ranges: Sequence[str]) -> list[str]:
    """The ranges that no other one covers. Two can differ only at or beside a version that they name."""
    named = {
        Version(s.version.removesuffix(".*"))
        for text in ranges
        for span in parse_releases(text)
        for s in span
    }
    probes = {
        probe for v in named for probe in (str(_just_before(v)), v.base_version, f"{v.base_version}.0.1")
    }
    probes.add("0")
    covered = {text: {probe for probe in probes if expects_bug(text, probe)} for text in ranges}
    return [text for text, own in covered.items() if not any(own < other for other in covered.values())]


def disagreements(reproducer: Reproducer, version: str, checks: Sequence["Check"]) -> list[str]:
    """One line for each stock check at the default size that went otherwise than `expected` says."""
    lines = []
    for check in checks:
        releases = reproducer.expected.get(check.name, {}).get(check.device)
        decides = check.implementation == "stock" and check.size == reproducer.default_size
        if releases is None or not decides or check.skipped is not None:
            continue
        expected = expects_bug(releases, version)
        if expected is None or expected == check.failed:
            continue
        seen = (
            f"crashed ({check.crashed})"
            if check.crashed is not None
            else f"has {check.errors:,} errors in {check.total:,}"
        )
        lines.append(
            f"{check.name} on {check.device} {seen}, but should {'fail' if expected else 'pass'} "
            f"on {version} (expected bad: {releases})"
        )
    return lines


def _just_before(version: Version) -> Version:
    """A number above every earlier release: 1.5.999 for 1.6.0."""
    parts = list(version.release)
    while len(parts) > 1 and parts[-1] == 0:
        parts.pop()
    return Version(".".join(map(str, [*parts[:-1], max(parts[-1] - 1, 0), 999])))

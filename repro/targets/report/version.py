"""Finds which release the reporter used."""

import re
from collections.abc import Collection

from packaging.version import Version

_NUMBER = r"v?([0-2]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
_TORCH = r"(?<![\w/-])(?:py)?torch"
# The most trustworthy first.
_STATED = [
    rf"{_TORCH} version(?: \(e\.g\.[^)\n]*\))?[*` ]*:[*`'\" ]*{_NUMBER}",
    rf"^\W*(?:pip3?|conda)\] +(?:py)?torch(?:==| +\(?){_NUMBER}",
    rf"torch\.__version__\)?\s+(?:Out ?\[\d+\]: |[#=] ?)?['\"]?{_NUMBER}",
]
_MENTIONED = [
    rf"{_TORCH}(?:[ _-]?(?:version|nightly|release))?(?: is)?[-=:*`'\"( ]{{0,6}}{_NUMBER}",
    rf"(?<![\w.=-]){_NUMBER}(?:\+(?:cu\d|cpu|rocm)|a0\+|\.dev20\d{{6}})",
    r"\b(?:on|in|to|since|with|using|(?:in|on|with) version) `?v?([12]\.\d{1,2}\.\d)(?!\d)",
    r"^\W*versions?\W*\n\s*[^\n\d]{0,40}([12]\.\d{1,2}\.\d)(?!\d)",
]
_ANY_RELEASE = re.compile(
    r"(?i)(?:^|(?<=[;,.] )|(?:torch|version|\b(?:on|in|with|for|until))[ =`]+)"
    r"v?([12]\.\d{1,2}(?:\.\d)?)(?!\d)"
)
_UPGRADE = re.compile(r"(?i)\b(?:regress\w+|upgrad\w+|no longer|used to|behaviou?r change\w*|bc.break\w*)\b")
_CLAUSE_END = re.compile(r"(?i)[,;]|\. |\n|\b(?:but|and|while|whereas|however)\b")
_PRAISE = re.compile(r"(?i)\b(?:work(?:s|ed|ing)?|fine|ok|correct(?:ly)?|pass(?:es|ed))\b")
_NAMED = r"`?(?:(?:py)?torch(?: |==))?(?:version )?`?v?[12]\.\d{1,2}(?:\.\d{1,2})?(?!\d)`?"
_BAD = r"(?:wrong|incorrect|broken|fails|regression|(?:does not|doesn't) work)\b"
# "is wrong on 2.0.1 and 2.1.", or a clause that starts like "2.0.1 gives a wrong sum".
_BLAME = re.compile(
    rf"(?im)\b{_BAD}(?: (?:result|output|value|answer)s?)? (?:in|on|with) "
    rf"{_NAMED}(?: and {_NAMED}(?![ .]?\w))?"
    rf"|(?:^|(?<=[.,;] )|(?<=\bbut )){_NAMED} (?:(?:is|gives|returns|prints) (?:an? |the )?)?{_BAD}"
)
_DENIAL = re.compile(r"(?i)\b(?:not|no|never|nothing|neither|nor|if|whether)\b|n't\b")
_COMPLAINT = re.compile(r"(?i)\b(?:not|no|never|stop\w*|fail\w*)\b|n't\b")


def version_hint(text: str, besides: Collection[str] = ()) -> str | None:
    """Returns the reporter's release, if named: `1.8.0a0+c058f15` gives 1.8.0, and `1.7` gives 1.7.0.

    A release in `besides` counts only in a line such as "PyTorch version: 1.7", and not in a sentence.
    """
    for pattern in _STATED + _MENTIONED:
        matches = re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)
        ignored = set() if pattern in _STATED else set(map(Version, besides))
        numbers = [
            one[1] for one in matches if not (_is_said_to_work(text, one) or Version(one[1]) in ignored)
        ]
        if numbers:
            number = max(numbers, key=Version) if _UPGRADE.search(text) else numbers[0]
            return number if number.count(".") == 2 else f"{number}.0"
    return None


def is_of_a_nightly(text: str) -> bool:
    """Whether the reporter ran a pre-release build, such as a nightly, `1.8.0a0` or a release candidate."""
    number = re.escape((version_hint(text) or "").removesuffix(".0"))
    return bool(
        re.search(
            rf"{number}(?:\.0)?(?:a0|\.?dev|\.?rc\d|\W*(?:nightly|master|main))|nightly[ (]*{number}", text
        )
    )


def release_numbers_in(words: str) -> list[str]:
    """Returns every number in the words that could be a release, such as 1.5 or 2.0.1."""
    return re.findall(r"(?<![\d.])[12]\.\d{1,2}(?:\.\d{1,2})?(?!\d)", words)


def releases_called_wrong(prose: str) -> list[str]:
    """Returns the releases that a sentence blames outright, as in "it is wrong on 2.0.1"."""
    return [
        release
        for match in _BLAME.finditer(prose)
        if not _DENIAL.search(_clause_before(prose, match))
        for release in release_numbers_in(match[0])
    ]


def first_release_in(words: str) -> str | None:
    """Returns the first release that the words name. A number such as that in `p=1.5` is not one."""
    if found := _ANY_RELEASE.search(words):
        return found[1]
    return next((one for one in release_numbers_in(words) if one.count(".") == 2), None)


def version_that_worked(prose: str) -> str | None:
    """Returns the newest release that is said to be free of the bug, if any."""
    praised = [match[1] for match in _ANY_RELEASE.finditer(prose) if _is_said_to_work(prose, match)]
    named = sorted({match[1] for match in _ANY_RELEASE.finditer(prose)}, key=Version)
    series = {Version(one).release[:2] for one in named}
    is_an_upgrade = len(named) == len(series) == 2 and _UPGRADE.search(prose)
    return max(praised, key=Version, default=named[0] if is_an_upgrade else None)


def _clause_before(text: str, match: re.Match[str]) -> str:
    return _CLAUSE_END.split(text[max(0, match.start() - 80) : match.start()])[-1]


def _is_said_to_work(text: str, match: re.Match[str]) -> bool:
    after = _CLAUSE_END.split(text[match.end() : match.end() + 80])[0]
    clause = f"{_clause_before(text, match)} {after}"
    return bool(_PRAISE.search(clause)) and not _COMPLAINT.search(clause)

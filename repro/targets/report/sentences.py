"""Recognises what a report's sentences complain of, such as an error, a hang or a wrong result."""

import re
from collections.abc import Iterator, Sequence

from repro.targets.report.complaints import errors_in
from repro.targets.report.statements import BlockContents

NOT_PROSE = re.compile(r"(?i)environment|versions|system info")
QUOTE_REACH = 100

_AN_ERROR = r"(?:an? |the |any )?(?:(?!no |not |without )\w+ ){0,3}`?\w*(?:error|exception)"
_EXPECT = r"(?<!not )(?<!n't )expect(?:s|ed|ing)?"
_SHOULD_RAISE = re.compile(
    rf"(?i)\b(?:should|must|ought to|{_EXPECT}(?: (?!not )\w+){{0,3}} to)"
    r"(?: also| probably| instead| either)? "
    r"(?:(?:raise|throw)(?! no\b)|error\b|fail\b|reject|be rejected"
    rf"|(?:give|produce|report|result in) {_AN_ERROR})|\b{_EXPECT}:? {_AN_ERROR}"
    r"|(?<!no )\b(?:error|exception) should be (?:raised|thrown)|\bsilently accept"
    r"|(?:\bnot|n't) (?:raise|throw|error|fail)\b[^.\n]{0,30}"
    r"\b(?:but|when|(?:al)?though) (?:it )?(?:should|must)\b(?! not)"
    r"|\b(?:missing|lacks?|lacking|no) (?:\w+ ){0,2}(?:validation|error checking)"
)
_DOES_NOT_RAISE = re.compile(
    rf"(?i)(?<!should )(?<!should)(?<!must )(?:\bnot|n't|fails to|without) "
    rf"(?:rais|throw|report)\w* {_AN_ERROR}|\bno (?:error|exception) is (?:raised|thrown)"
)
_RAISES = re.compile(
    r"(?i)\b(?:\w*error\w*|exceptions?|rais\w+|throw\w*|fail\w*|crash\w*|hang\w*|freez\w+|breaks?)\b"
)
_DIFFERS = re.compile(
    r"(?i)\b(?:inconsisten\w+|mismatch\w*|differ\w*|discrepan\w+|diverg\w+|same|equal|identical|match\w*)\b"
)
DISAGREE = re.compile(
    r"(?i)\b(?:inconsisten\w+|(?:mis|un)match\w*|discrepan\w+|diverg\w+|disagree\w*|wrong\w*|incorrect\w*"
    r"|corrupt\w*"
    r"|(?<!should )(?<!should be )differ(?:s|ent|ently|ence)?)\b"
    r"|(?:\bnot|n't|should(?: be| give| return)?) (?:the same|equal|match|agree|consistent|identical)"
)
FAILS = re.compile(
    r"(?i)(?<!numerical )(?<!relative )(?<!rounding )(?<!precision )(?<!large )(?:error|exception)s?\b"
    r"|\b(?:rais(?:es|ed|ing)|throw\w*|crash\w*|fail(?:s|ed|ure|ing)?|graph break\w*|unsupported|unable"
    r"|invalid|breaks?)\b"
    r"|(?:\bnot|n't) (?:support|implement)|\bcan(?:not|'t) "
)
WRONG_RESULT = re.compile(
    r"(?i)\b(?:wrong\w*|incorrect\w*|nans?|inaccura\w+|silent\w*|mismatch\w*|corrupt\w*|garbage)\b"
)
TYPES = re.compile(
    r"(?i)type|shape|dim|size|grad|scalar|squeez|promot|cast|\b(?:u?int|float|long|double|bool)"
)
HANG = re.compile(
    r"(?i)\b(?:hang(?:s|ing)?|freez\w+|deadlock\w*|(?:infinite|endless) loop|never (?:returns|ends))\b"
)
WANTS_CLEAN_ERROR = re.compile(
    r"(?i)\b(?:confusing|misleading|unclear|cryptic|obscure|unhelpful|uninformative|better|clearer|proper"
    r"|informative|helpful|meaningful|wrong|incorrect|bad|improve\w*) (?:\w+ )?(?:error|exception)"
    r"|\berror messages?\b[^.\n]{0,80}\b(?:confusing|misleading|unclear|wrong|incorrect|improved|typo)"
)


def sentence_with(pattern: re.Pattern[str], prose: str) -> str:
    """Returns the first sentence that matches the pattern, for quoting, or "" if there is none."""
    found = pattern.search(prose)
    if found is None:
        return ""
    before = re.split(r"(?<=[.!?])\s+|\n", prose[max(0, found.start() - QUOTE_REACH) : found.start()])[-1]
    after = re.split(r"(?<=[.!?])\s+|\n", prose[found.end() : found.end() + QUOTE_REACH])[0]
    return f"{before}{found[0]}{after}".strip("#* \n")


def sentence_expecting_error(readings: Sequence[BlockContents]) -> str:
    """Returns the sentence that says the code should raise an error, or "".

    "It does not raise an error" counts only if no error is pasted. Otherwise it describes a case that works.
    """
    has_an_error = any(errors_in(one.block.text, is_prose=one.block.language is None) for one in readings)
    complaints = prose_of([one for one in readings if "expect" not in one.block.heading.lower()])
    said = "" if has_an_error else sentence_with(_DOES_NOT_RAISE, complaints)
    return sentence_with(_SHOULD_RAISE, prose_of(readings)) or said


def compares_results(readings: Sequence[BlockContents]) -> bool:
    """Whether the report's prose or comments compare results, with words such as "differ" or "equal"."""
    return bool(_DIFFERS.search("\n".join([prose_of(readings), *_comments(readings)])))


def speaks_of_an_error(words: str) -> bool:
    return bool(_RAISES.search(words))


def wants_an_error(words: str) -> bool:
    return bool(_SHOULD_RAISE.search(words))


def prose_of(readings: Sequence[BlockContents]) -> str:
    return "\n".join(_prose(readings))


def _comments(readings: Sequence[BlockContents]) -> Iterator[str]:
    for reading in (reading for reading in readings if reading.is_used):
        yield from re.findall(r"# .*", reading.block.text)


def _prose(readings: Sequence[BlockContents]) -> Iterator[str]:
    """Yields the lines of the title and the sentences, without the code that stands among them."""
    for reading in readings:
        if reading.block.language is None and not NOT_PROSE.search(reading.block.heading):
            code = {
                line.strip() for one in reading.statements if reading.is_code for line in one.text.split("\n")
            }
            yield from (line for line in reading.block.text.split("\n") if line.strip() not in code)

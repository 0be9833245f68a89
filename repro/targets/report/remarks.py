"""Finds the actual and the expected values in a comment or a sentence, such as "gives 3, should be 4"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from repro.model.claims import Shown

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_OPENS = re.compile(
    r"(?<![\w.)\]])(?:(?:torch\.|np\.)?(?:[tT]ensor|array|Size)\(|[\[(](?=[-\d\[(]|tensor|nan|inf|True|False|b?'))"
)
_SCALAR = re.compile(
    rf"(?<![\w.=(\[#/-])(?:{_NUMBER}|-?(?i:nan|inf)s?|True|False|None|torch\.(?:b?float|u?int|complex|bool)\d*)"
    r"(?![\w(%/-]|\.\d)"
)
_VALUE = re.compile(f"(?P<opens>{_OPENS.pattern})|{_SCALAR.pattern}")
_EXPECTS = (
    r"should|expect\w*|supposed to|ought to|must be|want\w*"
    r"|(?:correct|right|true) (?:\w+ )?(?:is|would be)|correct:"
)
_SEES = (
    r"gives?|got|gets?|getting|returns?|returned|prints?|outputs?|produces?|yields?|results?|see"
    r"|actual\w*|becomes?|[-=]+>|(?:is|are|was)(?=[ :`]*$)"
)
_CUE = re.compile(
    rf"(?i)(?<!\w)(?:(?P<expects>{_EXPECTS})|(?P<other>instead of|rather than|not|n't)"
    rf"|(?P<turn>but|however|whereas)|{_SEES})(?!\w)"
)
_BLAME = re.compile(
    r"(?i)\b(?:wrong\w*|incorrect\w*|bug\w*|bad|unexpected\w*|broken|garb\w+"
    r"|not (?:ok|correct|right|expected))\b|\?\?|!!|❌"
)
_PRAISE = re.compile(r"(?i)\b(?:correct\w*|as expected|ok|fine|good|works?|worked)\b|✅")
_ASIDE = re.compile(r"(?i) +(?:<[-=]+|←|//|\(?(?:here |this |it )?(?:should|expected|wrong|incorrect)\b)")
_COPULAS = ("is", "are", "was")
_LINKING_WORDS = 4
"""The most words between a word such as "returns" and its value. Half as many if that is a bare number."""


def read_remark(text: str) -> list[Shown]:
    """Returns the values in a comment or sentence, each marked as actual or expected by the words before it.

    "gives 3, should be 4" has one of each. A value with no such words counts only if it starts the text.
    """
    shown: list[Shown] = []
    position, expected = 0, None
    for start, end in values_in(text):
        before, value = text[position:start], text[start:end]
        # "If keepdim is True" and "when the size is 0" are about inputs.
        is_scalar = not _OPENS.match(value)
        cues = [cue for cue in _CUE.finditer(before) if not (is_scalar and cue[0].lower() in _COPULAS)]
        expected = _is_expected(cues, expected)
        is_bare_number = bool(re.fullmatch(_NUMBER, value))
        gap = len(re.findall(r"\w+", before[cues[-1].end() :] if cues else before))
        # "3 channels" is no output, but "3 WRONG" is.
        counts_something = (
            is_bare_number and re.match(r"\.? +[A-Za-z]", text[end:]) and judgement_in(text) is None
        )
        if not (cues or shown or gap or counts_something):
            shown.append(Shown(value))
        elif (
            cues
            and expected is not None
            and gap <= (_LINKING_WORDS // 2 if is_bare_number else _LINKING_WORDS)
        ):
            shown.append(Shown(value, expected))
        elif shown and not cues and re.fullmatch(r"[ ,]*", before):
            shown[-1] = replace(shown[-1], text=shown[-1].text + before + value)
        position = end
    blamed = True if any(one.expected for one in shown) else judgement_in(text)
    return [one if one.expected else replace(one, blamed=blamed) for one in shown]


def split_remark(line: str) -> tuple[str, str]:
    """Splits a line into the output, and the remark that the author wrote beside it."""
    output, _, remark = line.partition(" # ")
    start, end = next(values_in(line), (1, 0))
    if remark or line[:start].strip() or not _ASIDE.match(line, end):
        return output, remark
    return line[:end], line[end:]


def judgement_in(text: str) -> bool | None:
    """Returns True if the text calls something wrong, False if it calls it right, and otherwise None."""
    return True if _BLAME.search(text) else False if _PRAISE.search(text) else None


def announces_expectation(text: str) -> bool | None:
    """Returns True if the text introduces expected output, False for actual output, and None if unclear."""
    last = re.split(r"(?<=[.!?]) +", text.strip())[-1]
    role = _is_expected(
        [cue for cue in _CUE.finditer(last) if not cue["other"] and cue[0] not in _COPULAS], None
    )
    judged = judgement_in(last)
    return False if judged else role or (True if judged is False else role)


def values_in(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each printed value in the text."""
    position = 0
    while found := _VALUE.search(text, position):
        position = _closing(text, found.end()) if found["opens"] else found.end()
        yield found.start(), position


def _closing(text: str, position: int) -> int:
    depth = 1
    while depth and position < len(text):
        depth += (text[position] in "([") - (text[position] in ")]")
        position += 1
    return position


def _is_expected(cues: list[re.Match[str]], previous: bool | None) -> bool | None:
    """Returns True if the words before a value mark it as expected, False as actual, and None if unclear.

    `cues` are words such as "should" and "got". In "should return 1", "return" does not cancel "should".
    """
    role, expecting = previous, False
    for cue in cues:
        if cue["other"]:
            role = None if role is None else not role
        elif cue["expects"]:
            role = expecting = True
        elif cue["turn"] or not expecting or cue[0].lower().startswith(("actual", "got")):
            role = expecting = False
    return role

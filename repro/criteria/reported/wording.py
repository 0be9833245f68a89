"""Whether a message is the one that a report pastes."""

import re
from functools import lru_cache

from repro.criteria.likeness import is_raised_by_library, words_of
from repro.criteria.obstacles import obstacle_in
from repro.model.claims import Complaint
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle

# Wording drifts between releases, and a paste may be cut short or run on into a sentence.
SHARED_WORDS = 0.7
# A message with fewer words than this matches only together with the error's class.
DISTINCTIVE_WORDS = 3
# This many matching words in a row are a quotation, and no coincidence.
QUOTED_WORDS = 6

_BOILERPLATE = re.compile(
    r"(?i)INTERNAL ASSERT FAILED|please report a bug to PyTorch|please report an enhancement.*"
)
_GENERIC_CLASSES = {"RuntimeError", "Exception"}
_COMMON_WORDS = {"tensor", "tensors", "input", "torch", "expected", "must", "with", "error", "that", "this"}


@lru_cache(maxsize=4096)
def is_in(complaint: Complaint, text: str, *, needs_class: bool = True) -> bool:
    """Whether `text` has the pasted error or warning, in nearly the same words, on one line or two."""
    lines = text.split("\n")
    names, words = _content(complaint.message)
    if not words:
        # The complaint's message may be all numbers, as a KeyError's is.
        return needs_class and _has_bare_class(complaint.name, [re.sub(r"\d", "", line) for line in lines])
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if len(words) < DISTINCTIVE_WORDS and needs_class and complaint.name not in line:
            continue
        said_names, said = _content(re.sub(r"^[\w.]+(?:Error|Exception|Unsupported): ", "", line))
        with_next = said | _content(following)[1]
        is_whole = len(words & with_next) >= SHARED_WORDS * len(words) and names <= said_names | with_next
        is_start = (
            len(said) >= DISTINCTIVE_WORDS
            and said <= words
            and len(said) >= 0.4 * len(words)
            and said_names <= names | words
        )
        if words & said and (is_whole or is_start):
            return True
    return False


def resembles(complaint: Complaint, run: Observation) -> bool:
    """Whether the run's error could be the pasted one, as another device or release words it."""
    words, said = (_content(message)[1] - _COMMON_WORDS for message in (complaint.message, run.message))
    return complaint.name == run.name and len(words & said) >= max(DISTINCTIVE_WORDS, len(words) / 2)


def is_quoted(message: str, words: str) -> bool:
    """Whether several consecutive words of the message's first line appear in a report's `words`."""
    said = re.findall(r"[a-z_]+", _BOILERPLATE.sub("", message.strip().partition("\n")[0]).lower())[:40]
    stretches = (
        " ".join(said[start : start + QUOTED_WORDS]) for start in range(len(said) - QUOTED_WORDS + 1)
    )
    return any(stretch in words for stretch in stretches)


def is_rewording(known: Observation, other: Observation) -> bool:
    """Whether both runs fail at the same statement, with similar errors."""
    if not (is_raised_by_library(known) and is_raised_by_library(other)):
        return False
    if (known.line, known.top_line) != (other.line, other.top_line):
        return False
    if obstacle_in(other) not in (None, Obstacle.UNSUPPORTED):
        return False
    shared = _content(known.message)[1] & _content(other.message)[1] - _COMMON_WORDS
    return known.name == other.name not in _GENERIC_CLASSES or any(len(word) > 3 for word in shared)


def _has_bare_class(name: str, lines: list[str]) -> bool:
    """Whether a line is just the error class `name`, with no message.

    An AssertionError matches even with a message, since that depends on the values that were compared.
    """
    is_an_assertion = name == "AssertionError" and lines[0].startswith(name)
    return is_an_assertion or any(re.fullmatch(rf"[\w.]*\b{name}(?::\W*)?", line) for line in lines)


def _content(message: str) -> tuple[set[str], set[str]]:
    names, words = words_of(re.sub("(?i)cuda", "cpu", _BOILERPLATE.sub("", message[:1000])))
    return {name.lower() for name in names}, words

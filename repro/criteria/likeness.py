"""What kind of failure a run had, and whether two runs failed in the same way."""

import re
from functools import lru_cache

from repro.criteria.masking import mask_message
from repro.model.observation import Observation

_QUOTED = re.compile(r"(?<!\w)(['\"`])([^'\"`\s]+)\1")
_FILLER = {"a", "an", "and", "at", "be", "but", "for", "got", "in", "is", "of", "path", "the", "to"}
_CORRUPTION = {"SIGSEGV", "SIGABRT", "SIGBUS"}


def is_crash(run: Observation) -> bool:
    return run.outcome in ("signal", "timeout", "memory")


def is_raised_by_library(run: Observation) -> bool:
    """Whether the run raised an error that did not come from the script's own checks."""
    return run.outcome == "exception" and not run.deliberate


def same_failure(one: Observation, other: Observation) -> bool:
    if one.outcome != other.outcome:
        return False
    if one.outcome in ("timeout", "memory"):
        return True  # The line at which a loop was stopped is arbitrary.
    if one.outcome == "signal" and {one.name, other.name} <= _CORRUPTION:
        # A damaged heap is noticed later, wherever the allocator next looks.
        return "SIGABRT" in (one.name, other.name) or _same_line(one, other)
    if not _same_line(one, other):
        return False
    if one.outcome in ("signal", "exit"):
        return one.name == other.name and _same_message(one.message, other.message, same_class=True)
    if one.deliberate and other.deliberate and one.name == other.name == "AssertionError":
        # The message holds whatever values the script found, so only its names can be compared.
        return _names_agree(one.message, other.message)
    return _same_message(one.message, other.message, same_class=one.name == other.name)


def _same_line(one: Observation, other: Observation) -> bool:
    known = None not in (one.line, other.line)
    return not known or (one.line, one.top_line) == (other.line, other.top_line)


@lru_cache(maxsize=4096)
def _names_agree(one: str, other: str) -> bool:
    names, other_names = words_of(one)[0], words_of(other)[0]
    return not (names and other_names and names.isdisjoint(other_names))


@lru_cache(maxsize=4096)
def _same_message(one: str, other: str, *, same_class: bool) -> bool:
    """Whether two messages describe the same error, going by their quoted names and shared words.

    Releases reword an error, and may change its class, but they keep quoted names such as 'dim'.
    """
    (names, words), (other_names, other_words) = words_of(one), words_of(other)
    if names and other_names:
        if names == other_names and same_class:
            return True
        if not (names <= other_names or other_names <= names):
            return False
    if not words or not other_words:
        return same_class and words == other_words
    shared = len(words & other_words) / min(len(words), len(other_words))
    return shared >= (0.6 if same_class else 0.8)


def words_of(message: str) -> tuple[set[str], set[str]]:
    """Returns the quoted names and the significant words at the start of a message.

    Any C++ stack or list of overloads is left out.
    """
    start = mask_message(" ".join(message.strip().split("\n")[:2]).partition("Exception raised from")[0])
    names = {name for _, name in _QUOTED.findall(start)} - {"#", "<path>"}
    return names, set(re.findall(r"[a-z_]\w*", start.lower())) - _FILLER

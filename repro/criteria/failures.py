"""What kind of failure a run had, and whether two runs failed in the same way."""

import re
from enum import Enum
from functools import lru_cache

from repro.criteria.masking import mask_message
from repro.model.observation import Observation


class Obstacle(Enum):
    """Why a run may not have got as far as the bug."""

    ENVIRONMENT = "environment"
    """A broken build, no GPU, a skipped test."""
    MISTAKE = "mistake"
    """What no release can help: syntax, an undefined name, a missing file or package."""
    ABSENT = "absent"
    """A module, function or attribute that this release lacks."""
    UNSUPPORTED = "unsupported"
    """An argument or dtype that this release does not take."""


_NO_GPU = re.compile(
    r"no NVIDIA driver|not compiled with CUDA|without ATen_cuda|No CUDA GPUs|no CUDA-capable device"
    r"|driver (?:version is insufficient|on your system is too old)|no kernel image is available"
    r"|invalid device (?:ordinal|function)|cuda\.is_available\(\) is False|Cannot initialize CUDA"
    r"|not linked with support for|Cannot access accelerator|cuda runtime error \((?:30|35|38|100)\)"
    r"|(?:CUDA|GPU) (?:device )?(?:is )?(?:required|not available)|(?:requires|needs) (?:a )?(?:CUDA|GPU)"
    r"|No working C\+\+ compiler|Python [\d.]+\+? (?:is )?not (?:yet )?supported|not supported on Python",
    re.IGNORECASE,
)
_ASSERTS_GPU = re.compile(r"assert torch\.cuda\.is_available\(\)")
_UNSUPPORTED = re.compile(
    r"not (?:yet |currently )?(?:been )?(?:implemented|supported|available|enabled|compiled|built)"
    r"|(?:does|do)(?: not|n't) (?:yet |currently )?support|unsupported|only support"
    r"|(?:can|currently) only (?:be |calculate |support)|only Tensors of floating point|Could not run '"
    r"|unknown (?:builtin op|type name|backend|\w+ mode)|no such operator|not a valid (?:value|device)"
    r"|(?:has been|was|is now) removed|no longer supported|is only implemented"
    r"|Could(?: not|n't) (?:infer dtype|find an? operator)"
    r"|unexpected keyword|invalid (?:keyword|combination of arguments)|takes (?:no|\w+|from \d+ to \d+) "
    r"(?:positional |keyword )?arguments?|missing \d+ required|argument .* must be .*, (?:not|but found)"
    r"|Expected (?:object of (?:scalar )?type|one of cpu)|expected (?:type|backend|device|dtype) .* but got"
    r"|can't convert np\.ndarray of type|type not found|No function is registered",
    re.IGNORECASE,
)
# Old releases refuse newer dtypes, shapes and options in these words, but so do real regressions.
_REFUSAL = re.compile(
    r"scalar type|dtype|\b(?:must|should) be\b|expected .* to be|\bonly\b|complex|dimensional|\b\d-?D\b",
    re.IGNORECASE,
)
# torch reports its own bugs so, whatever words follow.
_INTERNAL = re.compile(r"INTERNAL ASSERT|please report a bug", re.IGNORECASE)
_QUOTED = re.compile(r"(?<!\w)(['\"`])([^'\"`\s]+)\1")
_FILLER = {"a", "an", "and", "at", "be", "but", "for", "got", "in", "is", "of", "path", "the", "to"}
_CORRUPTION = {"SIGSEGV", "SIGABRT", "SIGBUS"}


def obstacle_in(run: Observation) -> Obstacle | None:
    if run.outcome in ("broken", "skipped"):
        return Obstacle.ENVIRONMENT
    if run.outcome != "exception":
        return None
    if run.deliberate and _ASSERTS_GPU.search(run.traceback):
        return Obstacle.ENVIRONMENT
    return _obstacle(run.name, run.message, run.in_script, run.deliberate)


@lru_cache(maxsize=1024)
def _obstacle(name: str, message: str, in_script: bool, deliberate: bool) -> Obstacle | None:
    if _NO_GPU.search(message):
        return Obstacle.ENVIRONMENT
    if name in ("SyntaxError", "IndentationError", "TabError", "FileNotFoundError"):
        return Obstacle.MISTAKE
    if in_script and name in ("NameError", "UnboundLocalError", "EOFError"):
        return Obstacle.MISTAKE
    if name == "ModuleNotFoundError" and "torch." not in message:
        return Obstacle.MISTAKE
    if name in ("ImportError", "ModuleNotFoundError"):
        return Obstacle.ABSENT
    if "'NoneType'" in message:
        return None  # Something came back as None, which is a result.
    if name.endswith("AttributeError") and "attribute" in message:
        return Obstacle.ABSENT if in_script or message.startswith("module ") else None
    if (deliberate and name == "AssertionError") or _INTERNAL.search(message):
        return None
    if name == "NotImplementedError" or (name == "TypeError" and in_script and not deliberate):
        return Obstacle.UNSUPPORTED
    return Obstacle.UNSUPPORTED if _UNSUPPORTED.search(message[:500]) else None


def is_real_failure(run: Observation) -> bool:
    return not run.passed and obstacle_in(run) is None


def looks_missing(run: Observation) -> bool:
    return obstacle_in(run) in (Obstacle.ABSENT, Obstacle.UNSUPPORTED)


def is_refusal(run: Observation) -> bool:
    """An error that means "not yet" in the oldest builds, though it would be a bug after one that passes."""
    plain = is_raised_by_library(run) and not _INTERNAL.search(run.message)
    return plain and bool(_REFUSAL.search(run.message[:300]))


def is_crash(run: Observation) -> bool:
    return run.outcome in ("signal", "timeout", "memory")


def is_raised_by_library(run: Observation) -> bool:
    """An error that the script was not looking for, unlike its own assertions."""
    return run.outcome == "exception" and not run.deliberate


def same_failure(one: Observation, other: Observation) -> bool:
    if one.outcome != other.outcome:
        return False
    if one.outcome in ("timeout", "memory"):
        return True  # Where a loop happens to be stopped says nothing.
    if one.outcome == "signal" and {one.name, other.name} <= _CORRUPTION:
        # A damaged heap is noticed later, wherever the allocator next looks.
        return "SIGABRT" in (one.name, other.name) or _same_line(one, other)
    if not _same_line(one, other):
        return False
    if one.outcome in ("signal", "exit"):
        return one.name == other.name and _same_message(one.message, other.message, same_class=True)
    if one.deliberate and other.deliberate and one.name == other.name == "AssertionError":
        # The message holds whatever values the script found, so only its names can be compared.
        names, other_names = _content(one.message)[0], _content(other.message)[0]
        return not (names and other_names and names.isdisjoint(other_names))
    return _same_message(one.message, other.message, same_class=one.name == other.name)


def _same_line(one: Observation, other: Observation) -> bool:
    known = None not in (one.line, other.line)
    return not known or (one.line, one.top_line) == (other.line, other.top_line)


@lru_cache(maxsize=4096)
def _same_message(one: str, other: str, *, same_class: bool) -> bool:
    """Wording drifts between releases, and so at times does the class. What is quoted does not."""
    (names, words), (other_names, other_words) = _content(one), _content(other)
    if names and other_names:
        if names == other_names and same_class:
            return True
        if not (names <= other_names or other_names <= names):
            return False
    if not words or not other_words:
        return same_class and words == other_words
    shared = len(words & other_words) / min(len(words), len(other_words))
    return shared >= (0.6 if same_class else 0.8)


def _content(message: str) -> tuple[set[str], set[str]]:
    """The quoted names and the telling words at the start, before any C++ stack or list of overloads."""
    start = mask_message(" ".join(message.strip().split("\n")[:2]).partition("Exception raised from")[0])
    names = {name for _, name in _QUOTED.findall(start)} - {"#", "<path>"}
    return names, set(re.findall(r"[a-z_]\w*", start.lower())) - _FILLER

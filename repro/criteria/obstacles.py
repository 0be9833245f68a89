"""Whether a run was stopped by something other than a bug."""

import re
from functools import lru_cache

from repro.criteria.likeness import is_raised_by_library
from repro.criteria.phrases import Meaning, says
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle

_ASSERTS_GPU = re.compile(r"assert torch\.cuda\.is_available\(\)")
_ASKS_FOR_VERSION = re.compile(
    r"\b(needs?|requires?) (at least )?(py)?torch ?(version )?([<>=]=? ?|v)?\d"
    r"|torch ?(version )?([<>=]=? ?|v)?\d[\d.+]*( or \w+)? (is )?(required|is needed)"
    r"|torch (version )?([\w.+]+ )?is too old",
    re.IGNORECASE,
)
_ASSERTS_VERSION = re.compile(r"assert [^,\n]*(version|hasattr)", re.IGNORECASE)
# Dynamo raises `Unsupported` for code that it cannot trace.
_REFUSING_CLASSES = ("NotImplementedError", "Unsupported")


def obstacle_in(run: Observation) -> Obstacle | None:
    if run.outcome in ("broken", "skipped"):
        return Obstacle.ENVIRONMENT
    if run.outcome == "exit" and says(run.message or _last_line(run), Meaning.ENVIRONMENT):
        return Obstacle.ENVIRONMENT
    if _asks_for_version(run):
        return Obstacle.UNSUPPORTED
    if run.outcome != "exception":
        return None
    if run.deliberate and _ASSERTS_GPU.search(run.traceback):
        return Obstacle.ENVIRONMENT
    return _obstacle(run.name, run.message, run.in_script, run.deliberate)


def _asks_for_version(run: Observation) -> bool:
    """Whether the script's own version check stopped the run.

    An assertion on a result is no version check, even if its message names the release with the fix.
    """
    if run.outcome == "exit":
        return bool(_ASKS_FOR_VERSION.search(run.message or _last_line(run)))
    may_check_version = run.deliberate and (
        run.name != "AssertionError" or _ASSERTS_VERSION.search(run.traceback)
    )
    return bool(may_check_version and _ASKS_FOR_VERSION.search(run.message))


def _last_line(run: Observation) -> str:
    return (run.logged or run.stdout).strip().rpartition("\n")[2]


@lru_cache(maxsize=4096)
def _obstacle(name: str, message: str, in_script: bool, deliberate: bool) -> Obstacle | None:
    if says(message, Meaning.ENVIRONMENT):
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
    if (deliberate and name == "AssertionError") or says(message, Meaning.INTERNAL):
        return None
    if name in _REFUSING_CLASSES or (name == "TypeError" and in_script and not deliberate):
        return Obstacle.UNSUPPORTED
    return Obstacle.UNSUPPORTED if says(message, Meaning.UNSUPPORTED) else None


def is_real_failure(run: Observation) -> bool:
    return not run.passed and obstacle_in(run) is None


def looks_missing(run: Observation) -> bool:
    return obstacle_in(run) in (Obstacle.ABSENT, Obstacle.UNSUPPORTED)


def is_refusal(run: Observation) -> bool:
    """Whether the run's error rejects an input, as in "input must have 3 dimensions".

    Such an error may mean a feature that is not added yet, or a regression if an older build passes.
    """
    plain = is_raised_by_library(run) and not says(run.message, Meaning.INTERNAL)
    return plain and says(run.message, Meaning.REFUSAL)

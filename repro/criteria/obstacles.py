"""Whether a run was stopped by something other than a bug."""

import re
from functools import lru_cache

from repro.criteria.failures import is_raised_by_library
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle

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

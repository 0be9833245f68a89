"""Recognises reports of slowness or high memory use, whose runs must be measured to be judged."""

import re
from collections.abc import Sequence
from dataclasses import replace

from repro.model.claims import Claim
from repro.targets.report.sentences import sentence_with
from repro.targets.syntax import parse

_CODE = re.compile(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)|`[^`\n]+`")
_SLOW = re.compile(
    r"(?i)\b(?:slow(?:er|ly|s|ed|ness|down)?\b(?![ -]path)|perf(?:ormance)? (?:regress|degrad|drop|issue)"
    r"|(?:poor|bad|worse) perf|(?:takes?|took|taking) (?:\w+ ){0,3}(?:longer|too long|forever)"
    r"|speed (?:regress|drop)|\d ?(?:x|times) faster)"
)
_LEAKS = re.compile(
    r"(?i)\b(?:(?:memory|mem|v?ram) leak|leak(?:s|ing|ed)? (?:\w+ )?(?:memory|v?ram)|"
    r"(?:high|excessive|huge) (?:gpu |cuda )?memory"
    r"|(?:memory|v?ram|rss)(?: \w+){0,3} (?:grow|increas|balloon|explo|blow)"
    r"|(?:more|too much) (?:gpu |cuda )?(?:memory|v?ram)\b|memory (?:is )?(?:not|never) (?:freed|released))"
)
_READS_A_CLOCK = re.compile(r"\b(?:timeit|perf_counter\w*|time\(\)|benchmark\.Timer)")
_READS_GPU_MEMORY = r"(?:max_)?memory_(?:allocated|reserved|cached|summary)|mem_get_info"
_READS_MEMORY = re.compile(rf"\b(?:psutil|getrusage|tracemalloc|memory_profiler|{_READS_GPU_MEMORY})\b")
_ON_THE_HOST = re.compile(r"(?i)\b(?:(?:cpu|host|system|pinned) mem|ram\b|rss\b)")
_ON_THE_GPU = re.compile(r"(?i)\b(?:(?:cuda|gpu|device) (?:mem|ram)|vram)")
_TIMEIT = re.compile(r"%timeit +(?:-[nrp] ?\d+ +|-[qo] +)*([^\n`]+)")
_TIME = re.compile(r"(?<!%)%time +([^\n`]+)")
_TIMED_ONCE = "_start = timeit.default_timer(); {}; _took = timeit.default_timer() - _start"
# The better of two tries, since the first also pays for whatever is set up once.
_TIMED = "print('timeit: %.4g s per loop' % min(s / n for n, s in map(timeit.Timer.autorange, [{}] * 2)))"


def cost_claim(text: str, source: str, others: Sequence[Claim]) -> Claim | None:
    """Returns the report's complaint about time or memory, or None. `others` are its other complaints.

    The title counts most, since further down slowness is often only a side remark.
    """
    prose = _CODE.sub(" ", text).strip()
    title, says_more = (
        prose.partition("\n")[0],
        any(one.kind != "output" or one.calls_a_value_wrong for one in others),
    )
    if said := sentence_with(_LEAKS, title):
        return _leak(said, prose, source)
    if said := sentence_with(_SLOW, title):
        return Claim("time", said)
    if said := sentence_with(_LEAKS, prose):
        return replace(_leak(said, prose, source), in_passing=says_more and not _READS_MEMORY.search(source))
    clock = _READS_A_CLOCK.search(source) or re.search("%time", text)
    said = sentence_with(_SLOW, prose)
    if said or clock:
        return Claim(
            "time", said or (clock[0] if clock else ""), in_passing=says_more and not (said and clock)
        )
    return None


def _leak(said: str, prose: str, source: str) -> Claim:
    """Returns a memory claim for the sentence `said`. It measures GPU memory if the report is about that."""
    on_gpu = _ON_THE_GPU.search(said) or (
        not _ON_THE_HOST.search(prose) and (_ON_THE_GPU.search(prose) or re.search(_READS_GPU_MEMORY, source))
    )
    return Claim("memory", said, metric="gpu-memory" if on_gpu else "")


def without_measurements(claims: Sequence[Claim], text: str, source: str) -> list[Claim]:
    """If the script measures its own time or memory, drops the claims that may be about those numbers.

    It drops claims that the report only hints at, and pasted output that is not marked as wrong or expected.
    """
    if not (_READS_A_CLOCK.search(source) or _READS_MEMORY.search(source) or "%time" in text):
        return list(claims)
    explicit = (one for one in claims if not one.in_passing)
    return [one for one in explicit if one.kind != "output" or one.calls_a_value_wrong]


def with_timeit_as_python(text: str) -> str:
    text = _TIME.sub(lambda magic: _TIMED_ONCE.format(magic[1].partition(" #")[0].strip(" ;")), text)
    return _TIMEIT.sub(_as_call, text)


def _as_call(magic: re.Match[str]) -> str:
    """Rewrites a `%timeit` line as a call of `timeit`.

    The statement becomes a lambda rather than a string if possible, so that later steps can add its imports
    and move it to the CPU.
    """
    statement = magic[1].partition(" #")[0].strip()
    if parse(f"lambda: ({statement})"):
        return _TIMED.format(f"timeit.Timer(lambda: ({statement}))")
    return _TIMED.format(f"timeit.Timer({statement!r}, globals=globals())")

"""Reports that complain of time or memory, and so are judged by a metric."""

import re
from dataclasses import replace

from repro.model.traits import PER_LOOP
from repro.targets.model import Script
from repro.targets.report import read_report
from repro.targets.syntax import parse

_CODE = re.compile(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)|`[^`\n]+`")
_SLOW = re.compile(
    r"(?i)\b(?:slow(?:er|ly|s|ed|ness|down)?\b(?![ -]path)|perf(?:ormance)? (?:regress|degrad|drop|issue)"
    r"|(?:poor|bad|worse) perf|(?:takes?|took|taking) (?:\w+ ){0,3}(?:longer|too long|forever)"
    r"|speed (?:regress|drop)|\d ?(?:x|times) faster)"
)
_LEAKS = re.compile(
    r"(?i)\b(?:(?:memory|mem|ram) leak|leak(?:s|ing|ed)? (?:\w+ )?(?:memory|ram)|"
    r"(?:high|excessive|huge) memory|(?:memory|ram|rss)(?: \w+){0,3} (?:grow|increas|balloon|explo|blow)"
    r"|(?:more|too much) (?:memory|ram)\b|memory (?:is )?(?:not|never) (?:freed|released))"
)
_READS_A_CLOCK = re.compile(r"\b(?:timeit|perf_counter\w*|time\(\)|benchmark\.Timer)")
_READS_MEMORY = re.compile(r"\b(?:psutil|getrusage|tracemalloc|memory_profiler)\b")
_TIMEIT = re.compile(r"%timeit +(?:-[nrp] ?\d+ +|-[qo] +)*([^\n`]+)")
# The better of two tries, since the first also pays for whatever is set up once.
_TIMED = "print('timeit: %.4g s per loop' % min(s / n for n, s in map(timeit.Timer.autorange, [{}] * 2)))"


def with_metric(script: Script, text: str, *, to_cpu: bool) -> Script:
    metric = _complaint(script, text)
    is_notebook = text.lstrip().startswith("{")
    if metric != "time" or is_notebook or not _TIMEIT.search(text):
        return replace(script, metric=metric)
    # One call is often too short to time, which is why its author looped it.
    timed = read_report(_TIMEIT.sub(_as_call, text), script.name, to_cpu=to_cpu)
    if "timeit.Timer.autorange" not in timed.source:
        return replace(script, metric=metric)
    return replace(timed, edits=(*timed.edits, "wrote %timeit as Python"), metric=PER_LOOP)


def _complaint(script: Script, text: str) -> str | None:
    """A title says what the report is about. Further down, slowness is often only mentioned."""
    prose = _CODE.sub(" ", text).strip()
    title, claims = prose.partition("\n")[0], script.claims
    if _LEAKS.search(title):
        return "memory"
    if claims and (claims.errors or claims.crash):
        return None
    if _SLOW.search(title):
        return "time"
    if _LEAKS.search(prose) and (_READS_MEMORY.search(script.source) or not _has_other_complaint(script)):
        return "memory"
    is_timed = _READS_A_CLOCK.search(script.source) or "%time" in text
    if is_timed and _SLOW.search(prose):
        return "time"
    return "time" if (is_timed or _SLOW.search(prose)) and not _has_other_complaint(script) else None


def _has_other_complaint(script: Script) -> bool:
    claims = script.claims
    if claims is None:
        return False
    is_wrong = (
        claims.disagree or claims.should_raise or any(one.blamed or one.expected for one in claims.shown)
    )
    return bool(is_wrong or claims.raises or claims.warning or "assert" in script.source)


def _as_call(magic: re.Match[str]) -> str:
    """As code where it can be, so that its names are imported and its device is changed like any other's."""
    statement = magic[1].partition(" #")[0].strip()
    if parse(f"lambda: ({statement})"):
        return _TIMED.format(f"timeit.Timer(lambda: ({statement}))")
    return _TIMED.format(f"timeit.Timer({statement!r}, globals=globals())")

"""Finds, for each inaccurate operator call, the cause, the effect on the script's output, and a remedy."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import msgspec

from repro.auditing.steps import Growth, Inaccurate, Remedy, Script, StepLog, Steps
from repro.criteria.behaviour import behaviour_of
from repro.criteria.diffs import short_diff
from repro.criteria.lines import output_gap
from repro.model.audit import Cast, Effect, ErrorAtSize, Inaccuracy
from repro.model.explanations import AGREEMENTS, SharedFault
from repro.model.observation import Observation
from repro.progress import Progress
from repro.targets.model import Reproducer

MOST_EXPLAINED = 100
MOST_RERUNS = 5
"""At most this many call sites have their effect on the output measured. Each reruns the user's code."""


def worst_calls(checked: StepLog) -> list[Inaccurate]:
    """Returns the worst forward and backward call at each call site, the most inaccurate site first.

    At one site the forward call comes first, since a wrong result may well cause the wrong gradient.
    """
    by_error = sorted(checked.all(Inaccurate), key=lambda one: one.error)
    worst = {(_site(one), one.backward): one for one in by_error}
    at_site = {_site(one): one.error for one in by_error}
    return sorted(worst.values(), key=lambda one: (-at_site[_site(one)], _site(one), one.backward))


def shared_faults(older: StepLog, newer: StepLog) -> tuple[SharedFault, ...]:
    """Returns the operator calls that the audit found inaccurate on both builds of torch."""
    errors = {(_site(one), one.backward): one.error for one in worst_calls(older)}
    return tuple(
        SharedFault(
            operator=one.operator,
            pass_="backward" if one.backward else "forward",
            dtype=one.dtype,
            file=one.file or None,
            line=one.line or None,
            errors=(errors[_site(one), one.backward], one.error),
        )
        for one in worst_calls(newer)
        if (_site(one), one.backward) in errors
    )


def findings(
    checked: StepLog, steps: Steps, entries: Iterable[Reproducer], progress: Progress
) -> tuple[Inaccuracy, ...]:
    calls, found = worst_calls(checked), []
    with progress.task("Explaining", len(calls)) as advance:
        for place, call in enumerate(calls):
            finding = _finding(call)
            found.append(_explained(finding, call, steps, entries) if place < MOST_EXPLAINED else finding)
            advance(1)
    with progress.task("Running in higher precision"):
        effects = dict(_effects(calls, checked.run, steps))
    return tuple(
        replace(one, effect=effects.get(_site(call))) for one, call in zip(found, calls, strict=True)
    )


def _finding(call: Inaccurate) -> Inaccuracy:
    return Inaccuracy(
        operator=call.operator,
        pass_="backward" if call.backward else "forward",
        dtype=call.dtype,
        file=call.file or None,
        line=call.line or None,
        module=call.module or None,
        shapes=call.shapes,
        output=call.output,
        error=call.error,
        allowed=call.allowed,
        elements=call.elements,
        total=call.total,
        not_finite=call.not_finite,
    )


def _site(call: Inaccurate) -> tuple[str, str, str, int]:
    return call.operator, call.dtype, call.file, call.line


def _explained(
    finding: Inaccuracy, call: Inaccurate, steps: Steps, entries: Iterable[Reproducer]
) -> Inaccuracy:
    log = steps.run_without_target("explaining", saved=call.saved, output=call.output)
    entry = _entry(call, entries)
    if remedy := log.first(Remedy):
        cast = Cast(inputs=remedy.casts, error=remedy.error) if remedy.casts else None
        finding = replace(finding, cast=cast, has_fix=bool(entry) and remedy.fix)
    if growth := log.first(Growth):
        curve = tuple(ErrorAtSize(**msgspec.structs.asdict(one)) for one in growth.curve)
        finding = replace(
            finding, depends_on=growth.causes, size=growth.size, size_name=growth.size_name, curve=curve
        )
    script = log.first(Script)
    source = script and _with_size_parameter(script.source, finding)
    if source and steps.try_script(source).name == "AssertionError":
        finding = replace(finding, script=source)
    return replace(finding, entry=entry, explained=remedy is not None and not steps.stopped)


def _with_size_parameter(source: str, finding: Inaccuracy) -> str:
    """Turns the size that the error grows with into a parameter, as in `def compute(cast, size=4096)`.

    A script that embeds the recorded bytes or strides is returned unchanged, as those fit only one size.
    """
    if "size" not in finding.depends_on or (finding.size or 0) < 16 or re.search("zlib|as_strided", source):
        return source
    number = re.compile(rf"(?<![\w.:']){finding.size}(?![\w.])")
    lines = (number.sub("size", line) if line.startswith(" ") else line for line in source.splitlines(True))
    return "".join(lines).replace("def compute(cast):", f"def compute(cast, size={finding.size}):")


def _entry(call: Inaccurate, entries: Iterable[Reproducer]) -> str | None:
    for entry in entries:
        if entry.covers and entry.covers.includes(call.operator, call.dtype, gives_nan=bool(call.not_finite)):
            return entry.name
    return None


def _effects(
    calls: Sequence[Inaccurate], audited: Observation, steps: Steps
) -> Iterator[tuple[tuple[str, str, str, int], Effect]]:
    # Where a site's forward and backward calls are both wrong, only the forward one is tried.
    sites = [(site, next(alike)) for site, alike in groupby(calls, _site)][:MOST_RERUNS]
    before, why = behaviour_of(audited), None
    if not before:
        why = "the target prints nothing"
    elif sites and output_gap(before, behaviour_of(_with_float64(None, steps))):
        why = "two runs of the target differ anyway"
    for site, call in sites:
        effect = Effect(output="unknown", why=why) if why else _effect(audited, _with_float64(call, steps))
        yield site, Effect(output="unknown", why=steps.stopped) if steps.stopped else effect


def _with_float64(call: Inaccurate | None, steps: Steps) -> Observation:
    fields = ("operator", "file", "line", "dtype", "dtypes", "backward") if call else ()
    return steps.run_with_target("widening", **{name: getattr(call, name) for name in fields}).run


def _effect(audited: Observation, widened: Observation) -> Effect:
    if audited.passed and not widened.passed and not widened.deliberate:
        return Effect(output="unknown", why=f"with it in float64, the target fails: {widened.headline}")
    before, after = behaviour_of(audited), behaviour_of(widened)
    gap = output_gap(before, after)
    return Effect(output=AGREEMENTS[gap], diff=short_diff(before, after) if gap else ())

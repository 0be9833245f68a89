"""Prints the result of `repro audit`: the inaccurate operators, and how to mend each."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from repro.model.audit import AuditResult, CompiledCall, Effect, Inaccuracy
from repro.model.shares import share
from repro.render.audit import cause_sentence, error_sentence, how_wrong, place_of
from repro.render.terminal.console import plain
from repro.render.terminal.sections import diff_lines, show_notes, show_section, show_unchecked
from repro.render.text import counted

LISTED = 5
MOST_SIZES = 8
WIDEST_SCRIPT = 200

_CASTS = {"contiguous": ".contiguous()", "float32": ".float()", "float64": ".double()"}
_EFFECTS = {
    "different": "It reaches the target's output. With this operator alone in float64:",
    "rounding": "It barely reaches the target's output. With this operator alone in float64:",
    "same": "With this operator alone in float64, the target prints the same.",
}


def show_audit(console: Console, result: AuditResult, *, is_saved: bool) -> None:
    console.print(plain(result.summary, "bold"), soft_wrap=True)
    for rank, finding in enumerate(result.findings[:LISTED], 1):
        earlier = result.findings[rank - 2] if rank > 1 else None
        follows = bool(earlier and _site(earlier) == _site(finding))
        lines = [plain(error_sentence(finding))] if follows else _finding_lines(finding, rank)
        show_section(console, f"{rank}. {finding.name}, {finding.dtype}", lines)
    if rest := result.findings[LISTED:]:
        lines = (
            plain(f"{one.name}, {one.dtype}: {how_wrong(one)}  ") + plain(place_of(one), "dim")
            for one in rest
        )
        show_section(console, f"And {len(rest)} more:", lines)
    if result.compiled:
        show_section(console, "Compiled against eager:", map(_compiled_line, result.compiled))
    show_unchecked(console, result.unchecked)
    console.print()
    show_notes(console, result.notes)
    console.print(plain(_extent(result, is_saved), "dim"), soft_wrap=True)


def _site(finding: Inaccuracy) -> object:
    return finding.operator, finding.dtype, finding.file, finding.line


def _finding_lines(finding: Inaccuracy, rank: int) -> Iterator[Text]:
    shapes = ", ".join(f"{name} {list(shape)}" for name, shape in list(finding.shapes.items())[:3])
    where = ", in module ".join(filter(None, (place_of(finding), finding.module)))
    yield plain(where) + plain(f"{'  ' * bool(where)}{shapes}", "dim")
    yield plain(error_sentence(finding))
    if cause := cause_sentence(finding):
        yield plain(cause)
    if "size" in finding.depends_on:
        yield from _curve_lines(finding)
    if finding.effect:
        yield from _effect_lines(finding.effect)
    if not finding.explained:
        return
    yield plain(_remedy(finding))
    if finding.script and rank == 1 and max(map(len, finding.script.splitlines())) <= WIDEST_SCRIPT:
        yield Text()
        yield from (plain(line, "cyan") for line in finding.script.splitlines())
    elif not finding.script:
        yield plain("No short script shows it alone.", "dim")


def _curve_lines(finding: Inaccuracy) -> Iterator[Text]:
    yield plain(f"{'size':>14}  {'error':>7}  {'allowed':>7}", "dim")
    for one in finding.curve[-MOST_SIZES:]:
        line = plain(f"{one.size:>14,}  {share(one.error):>7}  {share(one.allowed):>7}")
        yield line + plain("  yours" if one.size == finding.size else "", "bold")


def _effect_lines(effect: Effect) -> Iterator[Text]:
    yield plain(_EFFECTS.get(effect.output, f"Whether it matters is not known, as {effect.why}."))
    yield from (Text("  ") + line for line in diff_lines(effect.diff))


def _remedy(finding: Inaccuracy) -> str:
    if finding.has_fix:
        known = f"It is the catalogue's {finding.entry}"
        return f"{known}, whose fix mends this call: use `with repro.fixes.patched():`."
    known = f"It may be related to the catalogue's {finding.entry}. " if finding.entry else ""
    if not finding.cast:
        return f"{known}No cast that was tried mends it."
    casts = "".join(_CASTS[name] for name in finding.cast.inputs)
    back = " and cast the result back" if finding.cast.inputs != ("contiguous",) else ""
    return f"{known}To mend it, call {casts} on its inputs{back}. That leaves {share(finding.cast.error)}."


def _compiled_line(call: CompiledCall) -> Text:
    style = {"wrong": "bold red", "unknown": "yellow"}.get(call.verdict, "green")
    parts = [f"from the backend {call.backend} on"] if call.backend else []
    if call.why:
        parts.append(call.why)
    elif call.verdict != "same" and call.eager_error is not None and call.compiled_error is not None:
        errors = f"{share(call.compiled_error)} compiled and {share(call.eager_error)} in eager"
        parts.append(f"{call.output} of call {call.call} is off float64 by {errors}")
    gradients = f", {counted(call.gradients_checked, 'gradient')}" if call.gradients_checked else ""
    extent = f"  {counted(call.calls_checked, 'call')}{gradients}" if call.calls_checked else ""
    detail = "".join(f", {part}" for part in parts)
    return plain(f"{place_of(call)}: ") + plain(call.verdict, style) + plain(detail) + plain(extent, "dim")


def _extent(result: AuditResult, is_saved: bool) -> str:
    checked = (
        f"{result.calls_checked:,} {'was' if result.calls_checked == 1 else 'were'} checked against float64"
    )
    backward = f", and {result.gradients_checked:,} backward too" if result.gradients_checked else ""
    extent = f"Of {counted(result.calls_made, 'call')} on torch {result.build.label}, {checked}{backward}."
    if not any(one.script for one in result.findings):
        return extent
    saved = "" if is_saved else " --out DIR saves the findings' scripts and pictures."
    return f"{extent}{saved} `repro bisect` on a finding's script names the release that brought it."

"""Prints the result of `repro diff`: the operators whose results differ between two torch builds."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from repro.model.explanations import DiffResult, Finding, Parting, SharedFault
from repro.model.shares import share
from repro.render.terminal.console import plain
from repro.render.terminal.sections import LISTED, diff_lines, show_notes, show_section, show_unchecked
from repro.render.text import counted, excerpt

LISTED_PARTINGS = 3
WIDEST_SCRIPT = 600

_KINDS = {"error": "an error", "value": "another value", "random": "another random stream"}


def show_diff(console: Console, result: DiffResult, *, is_saved: bool = False) -> None:
    console.print(plain(result.summary, "bold"), soft_wrap=True)
    older, newer = (build.label for build in result.builds)
    serious = [finding for finding in result.findings if finding.kind != "rounding"]
    shown = next(filter(_has_short_script, serious), None)
    for rank, finding in enumerate(serious[:LISTED], 1):
        heading = f"{rank}. {_name(finding)}: {_KINDS[finding.kind]}"
        show_section(console, heading, _finding_lines(finding, with_script=finding is shown))
    if rest := serious[LISTED:]:
        show_section(console, f"And {len(rest)} more:", [plain(", ".join(map(_name, rest)))])
    if result.wrong_on_both:
        show_section(console, "Wrong on both builds:", _shared_lines(result))
    if slight := result.findings[len(serious) :]:
        show_section(console, "Only rounding, by a relative error of up to:", _rounding_lines(slight, older))
    if result.diff:
        heading = (
            f"The target's own runs, {older} to {newer}{' (only rounding)' * (result.runs == 'rounding')}:"
        )
        show_section(console, heading, diff_lines(result.diff))
    if result.runs == "different" and not serious:
        for parting in result.partings[:LISTED_PARTINGS]:
            heading = f"torch's own code makes other calls under {_place(parting) or 'the target'}:"
            show_section(console, heading, _parting_lines(parting))
    if result.suspects:
        lines = (plain(f"{one.sha[:10]} {one.subject}") for one in result.suspects)
        show_section(console, f"The likeliest commits behind {result.findings[0].operator}:", lines)
    show_unchecked(console, result.unchecked)
    console.print()
    show_notes(console, result.notes)
    console.print(plain(_extent(result, is_saved), "dim"), soft_wrap=True)


def _has_short_script(finding: Finding) -> bool:
    return finding.script is not None and max(map(len, finding.script.splitlines())) <= WIDEST_SCRIPT


def _finding_lines(finding: Finding, *, with_script: bool) -> Iterator[Text]:
    if where := ", in ".join(filter(None, (_place(finding), finding.module))):
        yield plain(where)
    yield plain(finding.detail)
    if not (finding.script and finding.prints):
        yield plain("no short script shows it alone", "dim")
    elif with_script:
        yield Text()
        yield from (plain(line, "cyan") for line in finding.script.splitlines())
        yield from (plain(f"# {build}: {excerpt(text, 1)}", "cyan") for build, text in finding.prints.items())


def _shared_lines(result: DiffResult) -> Iterator[Text]:
    for one in result.wrong_on_both[:LISTED]:
        errors = " and ".join(dict.fromkeys(map(share, one.errors)))
        yield plain(f"{_name(one)}, {one.dtype}: off by {errors}  ") + plain(_place(one), "dim")
    yield plain("`repro audit` says why, whether it matters, and what mends it.", "dim")


def _rounding_lines(findings: tuple[Finding, ...], older: str) -> Iterator[Text]:
    width = max(len(_name(one)) for one in findings[:LISTED])
    for one in findings[:LISTED]:
        noise = (
            f"{one.times_noise:.2g}\N{MULTIPLICATION SIGN} the noise of {older}" if one.times_noise else ""
        )
        line = plain(f"{_name(one):{width}}  {one.relative_error or 0:<7.2g}  {noise:<{len(older) + 20}}  ")
        yield line + plain(_place(one), "dim")
    if any(one.pass_ == "backward" for one in findings[:LISTED]):
        yield plain("A gradient is that for a made-up upstream gradient.", "dim")
    if findings[LISTED:]:
        yield plain(f"and {len(findings) - LISTED} more, which --json lists", "dim")


def _parting_lines(parting: Parting) -> Iterator[Text]:
    for step in parting.steps:
        line = plain(f"{step.build}: {excerpt(step.call or 'no further call', 1, 160)}")
        yield line + plain(f"  as call {step.turn} from {step.function}" if step.function else "", "dim")


def _extent(result: DiffResult, is_saved: bool) -> str:
    same = "The target's own two runs agree. " if result.runs == "same" and not result.prints_nothing else ""
    scripts = sum(bool(finding.script) for finding in result.findings)
    return (
        f"{same}Of {counted(result.calls_made, 'call')} on the two builds, "
        f"a sample of {result.calls_checked:,} was replayed on both."
        + (f" --out DIR saves {counted(scripts, 'script')}." if scripts and not is_saved else "")
    )


def _name(finding: Finding | SharedFault) -> str:
    return finding.operator + (" (gradient)" if finding.pass_ == "backward" else "")


def _place(one: Finding | Parting | SharedFault) -> str:
    return f"{one.file}:{one.line}" if one.file else ""

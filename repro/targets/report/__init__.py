"""Turning a bug report into a script, with a record of every edit."""

from collections.abc import Sequence

from repro.errors import UsageError
from repro.targets.model import Script
from repro.targets.report.blocks import inline_blocks, split_report
from repro.targets.report.claims import Placed, read_claims
from repro.targets.report.complaints import crash_in, errors_in
from repro.targets.report.cpu import move_to_cpu
from repro.targets.report.display import make_observable
from repro.targets.report.fragments import go_past_errors, supply_names
from repro.targets.report.names import missing_imports, third_party_packages
from repro.targets.report.selection import read_blocks, select_code
from repro.targets.report.sentences import prose_of
from repro.targets.report.statements import Statement
from repro.targets.report.transcript import reported_error
from repro.targets.report.version import version_hint


def read_report(text: str, name: str, *, to_cpu: bool = False) -> Script:
    """The code in a report: Markdown, plain text, a notebook's JSON, or just Python."""
    subject = "Standard input" if name == "-" else name
    report = split_report(text, subject)
    readings = read_blocks(report.blocks)
    statements, edits = select_code(readings)
    if not statements:
        statements, edits = select_code(read_blocks(inline_blocks(report.text)))
    if not statements:
        raise UsageError(
            f"{subject} holds no code to run. Ask the reporter for a Python script that shows the bug."
        )
    if to_cpu:
        statements = move_to_cpu(statements, edits)
    fails = bool(errors_in(report.text, is_prose=True) or crash_in(report.text))
    speaks = any(reading.block.language is None and reading.output for reading in readings)
    statements = make_observable(statements, edits, needs_a_value=speaks and not fails)
    statements = go_past_errors(statements, prose_of(readings), edits)
    statements = supply_names(statements, edits, for_an_error=fails)
    source, placed = _assemble(statements, missing_imports(statements, edits))
    return Script(
        name=name,
        source=source,
        untrusted=True,
        version_hint=version_hint(report.text),
        edits=tuple(dict.fromkeys(edits)),
        packages=third_party_packages(statements),
        reported_error=reported_error(report.text),
        claims=read_claims(readings, placed, source),
    )


def _assemble(statements: Sequence[Statement], imports: Sequence[str]) -> tuple[str, list[Placed]]:
    # These must stay first, even where they came from a later block.
    futures = [statement for statement in statements if statement.text.startswith("from __future__")]
    source = "".join(f"{line}\n" for line in [*(future.text for future in futures), *imports])
    placed: list[Placed] = []
    for statement in (statement for statement in statements if statement not in futures):
        preamble = statement.preamble
        if not placed:
            gap = source and not (preamble + statement.text).lstrip().startswith(("import ", "from "))
            preamble = "\n" * bool(gap) + preamble.lstrip("\n")
        first = source.count("\n") + preamble.count("\n") + 1
        placed.append((statement, (first, first + statement.text.count("\n"))))
        source += f"{preamble}{statement.text}\n{statement.postscript}"
    return source, placed

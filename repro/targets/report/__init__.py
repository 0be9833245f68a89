"""Turning a bug report into a script, with a record of every edit."""

from repro.errors import UsageError
from repro.targets.model import Script
from repro.targets.report.blocks import inline_blocks, split_report
from repro.targets.report.cpu import move_to_cpu
from repro.targets.report.display import make_observable
from repro.targets.report.names import missing_imports, third_party_packages
from repro.targets.report.selection import select_code
from repro.targets.report.transcript import reported_error
from repro.targets.report.version import version_hint


def read_report(text: str, name: str, *, to_cpu: bool = False) -> Script:
    """The code in a report: Markdown, plain text, a notebook's JSON, or just Python."""
    subject = "Standard input" if name == "-" else name
    report = split_report(text, subject)
    statements, edits = select_code(report.blocks)
    if not statements:
        statements, edits = select_code(inline_blocks(report.text))
    if not statements:
        raise UsageError(
            f"{subject} holds no code to run. Ask the reporter for a Python script that shows the bug."
        )
    if to_cpu:
        statements = move_to_cpu(statements, edits)
    statements = make_observable(statements, edits)
    imports = missing_imports(statements, edits)

    # These must stay first, even where they came from a later block.
    futures = [statement.text for statement in statements if statement.text.startswith("from __future__")]
    body = "".join(
        f"{statement.preamble}{statement.text}\n" for statement in statements if statement.text not in futures
    )
    header = "".join(f"{line}\n" for line in [*futures, *imports])
    gap = "\n" if header and not body.lstrip().startswith(("import ", "from ")) else ""
    return Script(
        name=name,
        source=header + gap + body.lstrip("\n"),
        untrusted=True,
        version_hint=version_hint(report.text),
        edits=tuple(dict.fromkeys(edits)),
        packages=third_party_packages(statements),
        reported_error=reported_error(report.text),
    )

"""`repro read`: turns a bug report into a case, which is its script with a header that says what is wrong.

It runs nothing, so the user can check and correct the case first.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from repro.commands import saving
from repro.commands.declaring import Options, option
from repro.errors import UsageError
from repro.model.results import ClaimOutcome, ReadResult
from repro.targets.load import load_target
from repro.targets.model import Script


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReadOptions(Options):
    out: Path | None = option("Write the case to this file, which must be new.", "FILE")
    script: int = option("Which of a thread's scripts to take.", "N", 1, within=(1, 100))
    device: Literal["cpu", "cuda"] | None = option("With cpu, the code is moved from the GPU to the CPU.")


def read(reference: str, options: ReadOptions) -> ReadResult:
    from repro.targets.case import case_text

    target = load_target(reference, device=options.device)
    if not isinstance(target, Script) or target.claims is None:
        raise UsageError(f"{reference} is not a report. Give a report's file, its GitHub URL, or -.")
    scripts = (target, *target.alternatives)
    if options.script > len(scripts):
        raise UsageError(f"{reference} has no script {options.script}. It has {len(scripts)}.")
    script = scripts[options.script - 1]
    result = ReadResult(
        target=target.name,
        case=case_text(script),
        scripts=len(scripts),
        edits=script.edits,
        claims=tuple(
            ClaimOutcome.of(claim, "not checked") for claim in (script.claims or target.claims).offered
        ),
    )
    if file := options.out:
        if os.path.lexists(file):
            raise UsageError(f"{file} is already there, and may hold your corrections. Choose another --out.")
        if file.suffix != ".py":
            raise UsageError(f"A case is a Python script. End --out {file} with .py.")
        saving.prepare(file.parent)
        with saving.writing(file.parent):
            file.write_text(result.case, "utf-8")
    return result

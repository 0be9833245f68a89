"""Sentences about an inaccurate operator that `repro audit` found, for the terminal and for pictures."""

from repro.model.audit import CompiledCall, Inaccuracy
from repro.model.shares import share
from repro.render.text import counted

_CAUSES = {
    "layout": "the layout (it goes away on contiguous inputs)",
    "values": "the values (it goes away on normal ones around 0)",
}


def how_wrong(finding: Inaccuracy) -> str:
    if finding.not_finite:
        return f"NaN or infinite in {counted(finding.not_finite, 'element')}"
    return f"off by {share(finding.error)}" + _extent(finding)


def error_sentence(finding: Inaccuracy) -> str:
    if finding.pass_ == "backward":
        subject = f"The gradient of its {finding.output}"
    else:
        subject = f"Its {'updated ' * (not finding.output.startswith('result'))}{finding.output}"
    if finding.not_finite:
        return f"{subject} is {how_wrong(finding)} of {finding.total:,}, where float64 is finite."
    return f"{subject} is {how_wrong(finding)}, where its inputs allow {share(finding.allowed)}."


def cause_sentence(finding: Inaccuracy) -> str | None:
    others = " and on ".join(_CAUSES[cause] for cause in finding.depends_on if cause != "size")
    if "size" in finding.depends_on:
        return f"It grows with {finding.size_name}" + (f", and depends on {others}" if others else "") + "."
    if others:
        return f"It depends on {others}" + (", and not on the size" if finding.curve else "") + "."
    return "It is as large at the smaller sizes that were tried." if finding.curve else None


def place_of(one: Inaccuracy | CompiledCall) -> str:
    """Returns where the call was made, such as "train.py:12", or "" if that is not known."""
    return f"{one.file}:{one.line}" if one.file else ""


def _extent(finding: Inaccuracy) -> str:
    return (
        f" in {finding.elements:,} of its {finding.total:,} elements"
        if finding.elements < finding.total
        else ""
    )

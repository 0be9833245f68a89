"""Fills in page.md, which gives docs/accuracy.md."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rows import DTYPES, TIMES_ALLOWED, Finding, first_wrong_size, rows

from repro.model.shares import share


def write_page(measured: dict[str, Any], path: Path) -> None:
    findings, cases = measured["findings"], measured["cases"]
    faulty = {one["case"] for one in findings}
    confirmed = sum(map(_is_confirmed, findings))
    text = (
        Path(__file__)
        .with_suffix(".md")
        .read_text("utf-8")
        .format(
            cases=len(cases),
            torch=measured["torch"],
            faulty=len(faulty),
            findings=len(findings),
            confirmed="all of them" if confirmed == len(findings) else confirmed,
            times=TIMES_ALLOWED,
            table="\n".join(_lines(findings)),
            sound="; ".join(case for case in cases if case not in faulty),
            unchecked="; ".join(case for case, about in cases.items() if about["unchecked"]) or "none",
            processor=measured["machine"]["processor"],
        )
    )
    path.write_text(text, "utf-8")


def _lines(findings: list[Finding]) -> Iterator[str]:
    for name, by_dtype in rows(findings).items():
        for one in (by_dtype[dtype] for dtype in DTYPES if dtype in by_dtype):
            size = first_wrong_size(one)
            cells = [
                name,
                one["dtype"],
                "not finite" if one["not_finite"] else share(one["error"]),
                share(one["allowed"]),
                _against_numpy(one),
                f"{size:,} (`{one['size_name']}`)" if size and "size" in one["depends_on"] else "",
                _since(one["history"]),
            ]
            yield f"| {' | '.join(cells)} |"


def _is_confirmed(finding: Finding) -> bool:
    return bool((finding["numpy_error"] or 0) >= min(finding["error"] / 2, 1))


def _against_numpy(finding: Finding) -> str:
    if not _is_confirmed(finding):
        return "**not confirmed**"
    return "not finite" if finding["not_finite"] else share(finding["numpy_error"])


def _since(history: dict[str, Any] | None) -> str:
    if history is None or history["status"] not in ("always", "changed"):
        return "unknown"
    if not history["changes"]:
        return str(history.get("needs") or "1.0.0")
    last = history["changes"][-1]
    earlier = ", and in some before" if len(history["changes"]) > 1 else ""
    return f"**{last['after']}**{earlier}" if last["kind"] == "introduced" else str(last["after"])

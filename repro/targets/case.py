"""Reads and writes cases: scripts whose `# /// script` header (PEP 723) says what the bug is.

docs/cases.md describes the format.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import tomli_w

from repro.errors import UsageError
from repro.model.claims import Claim, ClaimKind, Claims, Complaint, Shown
from repro.targets.model import Script
from repro.targets.report.shown import code_facts
from repro.targets.syntax import parse
from repro.targets.tests import is_check

SCHEMA = 1

_CLASS_AND_MESSAGE = re.compile(r"(?:[\w.]+\.)?([A-Z]\w+)(?:: (.*))?", re.DOTALL)


class _Table(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Value(_Table):
    text: str
    statement: str = ""
    occurrence: int = 1
    fine: bool = False
    in_passing: bool = False
    instead_of: str = ""
    on_gpu: bool = False


_Values = str | list[str | _Value]


class _Claim(_Table):
    kind: ClaimKind
    text: str | list[str] = []
    wrong: _Values = []
    right: _Values = []
    seen: _Values = []
    statement: str = ""
    repeats: bool = False
    wants_clean_error: bool = False
    called_wrong: bool = False
    types_matter: bool = False
    compares_results: bool = False
    gpu_names: list[str] = []
    metric: str = ""
    in_passing: bool = False
    quote: str = ""
    words: str = ""


class _Case(_Table):
    schema: int
    untrusted: bool = False
    seen_on: str | None = None
    seen_on_nightly: bool = False
    worked_on: str | None = None
    checks: int = 0
    claims: list[_Claim] = []


def as_case(script: Script, table: object, block: str) -> Script:
    """Returns the script with what its header says filled in: what the bug is, and where it was seen.

    `table` is the parsed `[tool.repro]`, and `block` is the text of the whole `# /// script` header.
    """
    if isinstance(table, dict) and table.get("schema", SCHEMA) != SCHEMA:
        raise UsageError(f"{script.name} is a case of schema {table['schema']!r}. This repro reads {SCHEMA}.")
    try:
        case = msgspec.convert(table, _Case)
    except msgspec.ValidationError as error:
        raise UsageError(f"[tool.repro] in {script.name} is invalid: {error}. Correct it.") from None
    if case.untrusted:
        # A stranger's case runs like the report that it came from: it cannot import the files beside it, and
        # its dependencies are not installed unless the user asks.
        source = script.source.replace(block, "", 1).lstrip("\n")
        script = replace(script, source=source, path=None, requirements=(), packages=script.requirements)
    offered = [_claim(one, number, script) for number, one in enumerate(case.claims, 1)]
    is_all_read = bool(offered or case.untrusted) and all(claim.quote for claim in offered)
    if is_all_read and _count_checks(script.source) > case.checks:
        # The user added an assertion after the case was saved. That says what the bug is, so it overrules
        # whatever was read from the report.
        offered.append(Claim("assertion", number=len(offered) + 1))
    claims = Claims(
        tuple(offered),
        code=code_facts(script.source),
        is_of_a_release=not case.seen_on_nightly,
        worked_on=case.worked_on,
    )
    has_claims = offered or case.untrusted
    return replace(
        script, untrusted=case.untrusted, version_hint=case.seen_on, claims=claims if has_claims else None
    )


def case_text(script: Script, code: str | None = None) -> str:
    """Returns the script's code under a `# /// script` header that says what the bug is.

    If `code` is given, such as a shrunk version, it is written instead of the script's own.
    """
    claims = script.claims or Claims()
    case = _Case(
        SCHEMA,
        untrusted=script.untrusted,
        seen_on=script.version_hint,
        seen_on_nightly=bool(script.version_hint) and not claims.is_of_a_release,
        worked_on=claims.worked_on,
        checks=_count_checks(script.source if code is None else code),
    )
    tables: list[tuple[str, _Table]] = [("[tool.repro]", case)]
    tables += [("[[tool.repro.claims]]", _table(claim, script.source)) for claim in claims.offered]
    toml = "\n".join(f"{heading}\n{_fields(msgspec.to_builtins(table))}" for heading, table in tables)
    block = "".join(f"# {line}".rstrip() + "\n" for line in toml.split("\n")[:-1])
    return f"# /// script\n{block}# ///\n\n{script.source if code is None else code}"


def _count_checks(source: str) -> int:
    tree = parse(source)
    return sum(map(is_check, ast.walk(tree))) if tree else 0


def _fields(table: Mapping[str, Any]) -> str:
    """Writes a table's fields as TOML, with every value inline.

    Left to itself, tomli_w would give a list of long tables its own headings, which must not be nested here.
    """
    return "".join(f"{name} = {_inline(value)}\n" for name, value in table.items())


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[\n" + "".join(f"    {_inline(item)},\n" for item in value) + "]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").rstrip("\n")


def _table(claim: Claim, source: str) -> _Claim:
    def values(shown: Sequence[Shown]) -> _Values:
        written = [_value(one, source) for one in shown]
        return written[0] if len(written) == 1 and isinstance(written[0], str) else written

    texts = list(map(str, claim.complaints))
    return _Claim(
        claim.kind,
        text=texts[0] if len(texts) == 1 else texts,
        wrong=values([one for one in claim.shown if one.blamed and not one.expected]),
        right=values([one for one in claim.shown if one.expected]),
        seen=values([one for one in claim.shown if not (one.blamed or one.expected)]),
        statement=_statement_at((claim.line, claim.line), source) if claim.line else "",
        repeats=claim.repeats,
        wants_clean_error=claim.wants_clean_error,
        called_wrong=claim.called_wrong,
        types_matter=claim.is_about_types,
        compares_results=claim.compares_results,
        gpu_names=list(claim.gpu_names),
        metric=claim.metric,
        in_passing=claim.in_passing,
        quote=claim.quote,
        words=claim.words,
    )


def _value(shown: Shown, source: str) -> str | _Value:
    statement = _statement_at(shown.lines, source) if shown.lines else ""
    value = _Value(
        shown.text,
        statement,
        occurrence=1 + list(_occurrences_of(statement, source)).index(shown.lines) if shown.lines else 1,
        fine=shown.blamed is False and not shown.expected,
        in_passing=shown.in_passing,
        instead_of=shown.instead_of,
        on_gpu=shown.on_gpu,
    )
    return shown.text if value == _Value(shown.text) else value


def _claim(table: _Claim, number: int, script: Script) -> Claim:
    def shown(values: _Values, *, expected: bool = False, blamed: bool | None = None) -> Iterator[Shown]:
        for one in [values] if isinstance(values, str) else values:
            value = _Value(one, table.statement) if isinstance(one, str) else one
            lines = _lines_of(value.statement, value.occurrence, script.source)
            judged = False if value.fine else blamed
            yield Shown(value.text, expected, lines, judged, value.in_passing, value.instead_of, value.on_gpu)

    def invalid(problem: str) -> UsageError:
        return UsageError(f"Claim {number} of {script.name} {problem}. Correct it.")

    texts = [table.text] if isinstance(table.text, str) else table.text
    values = (*shown(table.seen), *shown(table.wrong, blamed=True), *shown(table.right, expected=True))
    if texts and table.kind not in ("error", "warning"):
        raise invalid("has a `text`, which only an error or a warning takes")
    if values and table.kind != "output":
        raise invalid("has values, which only an output takes")
    if not all(text.strip() for text in (*texts, *(one.text for one in values))):
        raise invalid("has an empty text")
    if not table.quote and table.kind == "output" and not (table.wrong or table.right):
        raise invalid("needs `wrong`, `right`, or both")
    if not table.quote and table.kind in ("error", "warning") and not texts:
        raise invalid("needs a `text`")
    place = _lines_of(table.statement, 1, script.source) if table.kind == "error" else None
    return Claim(
        table.kind,
        table.quote,
        number,
        in_passing=table.in_passing,
        complaints=tuple(map(_complaint, texts)),
        words=table.words,
        line=place[0] if place else None,
        wants_clean_error=table.wants_clean_error,
        repeats=table.repeats,
        shown=values,
        called_wrong=table.called_wrong,
        is_about_types=table.types_matter,
        compares_results=table.compares_results,
        gpu_names=tuple(table.gpu_names),
        metric=table.metric,
    )


def _complaint(text: str) -> Complaint:
    found = _CLASS_AND_MESSAGE.fullmatch(text)
    return Complaint(found[1], found[2] or "") if found else Complaint("", text)


def _statement_at(lines: tuple[int, int], source: str) -> str:
    """Returns the code on these lines. A case names a statement by its text, as line numbers can shift."""
    return "\n".join(line.strip() for line in source.split("\n")[lines[0] - 1 : lines[1]])


def _lines_of(statement: str, occurrence: int, source: str) -> tuple[int, int] | None:
    """Returns the first and last line of the `occurrence`-th copy of a statement, counting from 1.

    Returns None if there is no such copy. Output that the case ties to that statement is then looked for in
    everything that the script prints.
    """
    places = list(_occurrences_of(statement, source))
    return places[occurrence - 1] if 0 < occurrence <= len(places) else None


def _occurrences_of(statement: str, source: str) -> Iterator[tuple[int, int]]:
    wanted, lines = ([line.strip() for line in text.split("\n")] for text in (statement, source))
    for start in range(len(lines)) if statement else ():
        if lines[start : start + len(wanted)] == wanted:
            yield start + 1, start + len(wanted)

"""Reads a bug report: extracts runnable scripts, and the claims, which are what it says goes wrong.

Every change to the reporter's code is recorded, to show to the user.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro.errors import UsageError
from repro.model.claims import Claim, Claims
from repro.model.traits import IN_TIMERS, PER_LOOP
from repro.targets.model import Script
from repro.targets.report.blocks import Report, check_limits, inline_blocks, is_notebook, split_report
from repro.targets.report.claims import Placed, read_claims
from repro.targets.report.complaints import crash_in, errors_in
from repro.targets.report.costs import cost_claim, with_timeit_as_python, without_measurements
from repro.targets.report.cpu import move_to_cpu
from repro.targets.report.display import make_observable
from repro.targets.report.fragments import go_past_errors, make_folders, supply_names
from repro.targets.report.names import (
    USUAL_IMPORTS,
    imports_everything,
    missing_imports,
    needed_names,
    third_party_packages,
)
from repro.targets.report.selection import read_blocks, select_code
from repro.targets.report.sentences import prose_of
from repro.targets.report.shown import code_facts
from repro.targets.report.sides import BeforeAndAfter
from repro.targets.report.statements import BlockContents, CodeStatement
from repro.targets.report.threads import split_posts
from repro.targets.report.timers import TIMERS_READ, with_timers_printed
from repro.targets.report.transcript import reported_error
from repro.targets.report.version import is_of_a_nightly, version_hint

MOST_SCRIPTS = 5


@dataclass(frozen=True)
class _Post:
    text: str
    script: Script | None
    claims: list[Claim]
    sides: BeforeAndAfter
    lacks_names: bool = False


def read_report(text: str, name: str, *, to_cpu: bool = False) -> Script:
    """Returns the script most likely to show the bug, from a report in Markdown, plain text or a notebook.

    If the report has several posts with code, the other scripts become its `alternatives`.
    """
    subject = "Standard input" if name == "-" else name
    if is_notebook(text, subject):
        texts = [text]
    else:
        check_limits(text, subject)
        texts = split_posts(text)
    posts = [_read_post(one, name, subject, to_cpu) for one in texts]
    # A comment may continue the code of the opening post.
    needy = [post for post in posts[1:] if post.script and (post.lacks_names or posts[0].lacks_names)]
    joined = [
        _read_post(f"{texts[0]}\n\n{post.text}", name, subject, to_cpu)
        for post in (needy[:MOST_SCRIPTS] if posts[0].script else ())
    ]
    with_code = sorted((post for post in (*posts, *joined) if post.script), key=lambda post: post.lacks_names)
    if not with_code:
        raise UsageError(
            f"{subject} holds no code that repro can find. If it has some, save that as a .py file. "
            "Otherwise ask the reporter for a Python script that shows the bug."
        )
    # A script with an undefined name is offered only if no script is complete.
    offered = [post for post in with_code if post.lacks_names == with_code[0].lacks_names]
    numbers: dict[Claim, int] = {}
    scripts = {post.script.source: post for post in reversed(offered) if post.script}
    first, *others = (
        _script_with_claims(post, posts, numbers) for post in [*reversed(scripts.values())][:MOST_SCRIPTS]
    )
    return replace(first, alternatives=tuple(others))


def _script_with_claims(post: _Post, posts: Sequence[_Post], numbers: dict[Claim, int]) -> Script:
    """Returns the post's script, with the post's own claims and those of other posts that may apply to it.

    Errors, crashes and warnings that any post states outright apply. Another post's wrong values apply only
    if it has no code of its own. The opening post also gives its claims of a hang, a missing error, time or
    memory, and if it has no code, all its claims.
    """
    assert post.script is not None
    theirs = [
        claim
        for other in posts
        if other is not post
        for claim in other.claims
        if (other is posts[0] and not other.script)
        or (claim.kind in ("crash", "error", "warning") and not claim.in_passing)
        or (other is posts[0] and claim.kind in ("hang", "no-error", "time", "memory"))
        or (claim.calls_a_value_wrong and not other.script)
    ]
    claims = dict.fromkeys([*post.claims, *theirs])
    numbered = (replace(claim, number=numbers.setdefault(claim, len(numbers) + 1)) for claim in claims)
    dated = next((one for one in (post, posts[0]) if version_hint(one.text)), post)
    return replace(
        post.script,
        version_hint=dated.sides.reporters_release(dated.text),
        claims=Claims(
            tuple(sorted(numbered, key=lambda claim: claim.number)),
            code=code_facts(post.script.source),
            is_of_a_release=not is_of_a_nightly(dated.text),
            worked_on=post.sides.worked_on or posts[0].sides.worked_on,
        ),
    )


def _read_post(text: str, name: str, subject: str, to_cpu: bool) -> _Post:
    post = _read_as_written(split_report(text, subject), name, to_cpu)
    cost = cost_claim(post.text, post.script.source if post.script else "", post.claims)
    if cost is None:
        return post
    # One call is often too short to time, so keep the author's `%timeit` loops and timers, and read those.
    is_timed = cost.kind == "time" and not cost.in_passing
    rewritten = with_timeit_as_python(text) if is_timed and not is_notebook(text, subject) else text
    timed = _read_as_written(split_report(rewritten, subject), name, to_cpu, timed=True) if is_timed else post
    if timed.script and "timeit.Timer.autorange" in timed.script.source:
        script = replace(timed.script, edits=(*timed.script.edits, "wrote %timeit as Python"))
        post, cost = replace(timed, script=script), replace(cost, metric=PER_LOOP)
    elif timed.script and TIMERS_READ in timed.script.edits:
        post, cost = timed, replace(cost, metric=IN_TIMERS)
    source = post.script.source if post.script else ""
    others = post.claims if cost.in_passing else without_measurements(post.claims, text, source)
    return replace(post, claims=[*others, cost])


def _read_as_written(report: Report, name: str, to_cpu: bool, *, timed: bool = False) -> _Post:
    readings = read_blocks(report.blocks)
    statements, edits = select_code(readings)
    if not statements:
        statements, edits = select_code(read_blocks(inline_blocks(report.text)))
    sides = BeforeAndAfter.of(prose_of(readings), readings)
    if not statements:
        return _Post(report.text, None, read_claims(readings, [], "", sides), sides)
    lacks_names = not imports_everything(statements) and bool(
        needed_names(statements) - USUAL_IMPORTS.keys() - {"device"}
    )
    statements = _made_runnable(statements, readings, report.text, edits, to_cpu)
    statements = with_timers_printed(statements, edits) if timed else statements
    source, placed = _assemble(statements, missing_imports(statements, edits))
    script = Script(
        name=name,
        source=source,
        untrusted=True,
        edits=tuple(dict.fromkeys(edits)),
        packages=third_party_packages(statements),
        reported_error=reported_error(report.text),
    )
    claims = read_claims(readings, placed, source, sides)
    return _Post(report.text, script, claims, sides, lacks_names)


def _made_runnable(
    statements: list[CodeStatement],
    readings: Sequence[BlockContents],
    text: str,
    edits: list[str],
    to_cpu: bool,
) -> list[CodeStatement]:
    if to_cpu:
        statements = move_to_cpu(statements, edits)
    fails = bool(errors_in(text, is_prose=True) or crash_in(text))
    speaks = any(reading.block.language is None and reading.output for reading in readings)
    statements = make_observable(statements, edits, needs_a_value=speaks and not fails)
    statements = go_past_errors(statements, prose_of(readings), edits)
    return make_folders(supply_names(statements, edits, for_an_error=fails), edits)


def _assemble(statements: Sequence[CodeStatement], imports: Sequence[str]) -> tuple[str, list[Placed]]:
    # `__future__` imports must stay first, even where they came from a later block.
    futures = [statement for statement in statements if statement.text.startswith("from __future__")]
    source = "".join(f"{line}\n" for line in [*(future.text for future in futures), *imports])
    placed: list[Placed] = []
    for statement in (statement for statement in statements if statement not in futures):
        preamble = statement.preamble
        if not placed:
            gap = source and not (preamble + statement.text).lstrip().startswith(("import ", "from "))
            preamble = ("\n" if gap else "") + preamble.lstrip("\n")
        first = source.count("\n") + preamble.count("\n") + 1
        placed.append((statement, (first, first + statement.text.count("\n"))))
        source += f"{preamble}{statement.text}\n{statement.postscript}"
    return source, placed

"""From the user's options to the question that the search is asked."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from repro.errors import UsageError
from repro.model.point import Build
from repro.search.question import Question, number_series
from repro.targets.model import Reproducer, Target
from repro.targets.syntax import parse


@dataclass(frozen=True)
class BisectPlan:
    good: Build | None = None
    bad: Build | None = None
    reported: Build | None = None
    suspects: tuple[Build, ...] = ()
    match: str | None = None
    runs: int | None = None
    exhaustive: bool = False
    confirm_full: bool = False
    limited: bool = False
    """The range stops short of the newest build."""


def question_for(target: Target, builds: Sequence[Build], plan: BisectPlan) -> Question:
    def place(build: Build | None, flag: str) -> int | None:
        if build and build not in builds:
            searched = f"{builds[0].label} to {builds[-1].label}"
            raise UsageError(
                f"{flag} {build.label} is outside the range searched, {searched}. Widen --from or --to."
            )
        return builds.index(build) if build else None

    if plan.good and plan.good == plan.bad:
        raise UsageError(
            f"--good and --bad are both {plan.good.label}. Name two different builds, or just one."
        )
    if plan.match is not None and isinstance(target, Reproducer):
        raise UsageError(
            "--match is for scripts, as a reproducer's checks say what the bug is. Leave it out."
        )
    releases = builds[0].source not in ("installed", "commit")
    return Question(
        series=number_series([build.version if releases else "" for build in builds]),
        good=place(plan.good, "--good"),
        bad=place(plan.bad, "--bad"),
        reported=builds.index(plan.reported) if plan.reported in builds and plan.reported else None,
        match=plan.match,
        runs=plan.runs,
        exhaustive=plan.exhaustive,
        asserts=isinstance(target, Reproducer) or bool(target.test) or _asserts(target.source),
        counts_errors=isinstance(target, Reproducer),
        commits=builds[0].source == "commit",
        suspects=tuple(builds.index(suspect) for suspect in plan.suspects if suspect in builds),
    )


def _asserts(source: str) -> bool:
    tree = parse(source)
    nodes = list(ast.walk(tree)) if tree else []
    called = [ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)]
    checks = any(name.startswith("assert") or name in ("exit", "gradcheck") for name in called)
    return checks or any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)

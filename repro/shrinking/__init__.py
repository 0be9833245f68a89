"""Makes a script smaller while it still shows its bug. The caller runs each attempt and judges it."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from repro.shrinking import expressions, inlining, statements
from repro.shrinking.edits import Move, applied, apply
from repro.shrinking.evidence import Evidence
from repro.targets.syntax import parse, undefined_names


@dataclass(frozen=True)
class Candidate:
    """A version of the script, to be run to see whether it still shows the bug."""

    source: str
    origins: dict[int, int]
    """For each line number in `source`, the line where its statement starts in the original script."""


def shrink(
    source: str, holds: Callable[[Candidate], bool], *, keep_evidence: bool = False
) -> Iterator[Candidate]:
    """Yields ever smaller versions of the script, until no edit helps. `holds` tests one for the bug.

    With `keep_evidence`, the statements that a remaining assertion or print depends on are kept, and numbers,
    expressions and model classes are not simplified.
    """
    reducer = _Reducer(ast.parse(source), holds, keep_evidence)
    moves: list[Move] = [statements.unwrap, inlining.inline_functions]
    finer: list[Move] = [
        expressions.inline_constants,
        inlining.open_models,
        expressions.shrink_numbers,
        expressions.simplify,
    ]
    # Unwrap loops first, so that every later run is quick.
    yield from reducer.exhaust(statements.unwrap)
    progress = True
    while progress:
        progress = False
        deletions = [partial(statements.delete, size=size) for size in statements.chunk_sizes(reducer.tree)]
        # Small edits are tried only once the large ones find nothing, as there are many more of them.
        for stage in (deletions, moves, [statements.drop_imports], [] if keep_evidence else finer):
            for move in stage:
                for candidate in reducer.exhaust(move):
                    progress = True
                    yield candidate
            if progress:
                break


def origins_of(source: str) -> dict[int, int]:
    """Returns, for each line number in the script, the line where that line's statement starts."""
    tree = ast.parse(source)
    return _origins(tree, tree)


class _Reducer:
    def __init__(self, tree: ast.Module, holds: Callable[[Candidate], bool], keep_evidence: bool) -> None:
        self.tree, self._holds, self._keep_evidence = tree, holds, keep_evidence
        self._undefined = undefined_names(ast.parse(ast.unparse(tree)).body)
        self._tried: set[str] = set()

    def exhaust(self, move: Move) -> Iterator[Candidate]:
        """Tries each edit that `move` proposes, and yields the smaller script whenever one is kept.

        After a kept edit, `move` is called again, and as many of its edits are skipped as have been rejected.
        """
        position = 0
        while True:
            size = _size(self.tree)
            evidence = Evidence(self.tree) if self._keep_evidence else None
            for edit in islice(move(self.tree), position, None):
                with applied(edit):
                    candidate = self._candidate(size, evidence)
                if candidate and self._holds(candidate):
                    apply(edit)
                    yield candidate
                    break
                position += 1
            else:
                return

    def _candidate(self, size: tuple[int, int, int], evidence: Evidence | None) -> Candidate | None:
        """Returns the edited script, or None if it is not worth a run, such as one that is no smaller."""
        if _size(self.tree) >= size or (evidence and not evidence.survives(self.tree)):
            return None
        source = ast.unparse(self.tree) + "\n"
        if source in self._tried:
            return None
        self._tried.add(source)
        written = parse(source)
        if written is None or not undefined_names(written.body) <= self._undefined:
            return None
        return Candidate(source, _origins(self.tree, written))


def _size(tree: ast.Module) -> tuple[int, int, int]:
    """Returns the tree's size: (statements, nodes, sum of integers).

    Every kept edit must lower it, so shrinking ends.
    """
    nodes = list(ast.walk(tree))
    lines = sum(isinstance(node, ast.stmt) and not isinstance(node, ast.Pass) for node in nodes)
    return lines, len(nodes), sum(expressions.integer(node) or 0 for node in nodes)


def _origins(tree: ast.Module, written: ast.Module) -> dict[int, int]:
    origins = {}
    # Outer statements come first, so the innermost statement on a line overwrites the others.
    for original, copy in zip(statements.walk(tree), statements.walk(written), strict=True):
        origins.update(dict.fromkeys(range(copy.lineno, (copy.end_lineno or 0) + 1), original.lineno))
    return origins

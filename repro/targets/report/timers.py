"""Edits a script that has timers of its own to print their total in seconds, for repro to read."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from repro.targets.report.statements import CodeStatement
from repro.targets.syntax import dotted_name

TIMERS_READ = "added up what its timers measure"

_CLOCK = re.compile(r"(?:time|perf_counter|monotonic|process_time)(?:_ns)?|default_timer")
_TIMER = re.compile(r"(?:.*\.)?timeit|.*\.blocked_autorange|(?:timeit|.*Timer\(.*\))\.repeat")
# Scripts to leave alone: a child process's sum would never be printed, and a rewritten `%timeit` prints its
# own time.
_LEFT_ALONE = re.compile(r"\b(?:multiprocessing|ProcessPoolExecutor|timeit\.Timer\.autorange)\b")
_SUM = (
    "import atexit",
    "_times = {}",
    'atexit.register(lambda: _times and print("\\nin its timers: %.4g s" % sum(_times.values())))',
)
_HELPERS = {
    "_between(": """\
def _between(end, start, unit=1):
    _times[start] = abs(end - start) * unit
    return end - start""",
    "_timed(": """\
def _timed(result):
    _times[object()] = min(result) if isinstance(result, list) else getattr(result, "median", result)
    return result""",
}


def with_timers_printed(statements: list[CodeStatement], edits: list[str]) -> list[CodeStatement]:
    """Returns the statements edited to print their timers' total, or unchanged if no timer can be read."""
    if any(_LEFT_ALONE.search(one.text) for one in statements):
        return statements
    timers = _Timers([node for one in statements for node in ast.walk(one.tree)])
    edited = [timers.read_in(one) for one in statements]
    if edited == statements:
        return statements
    edits.append(TIMERS_READ)
    helpers = [text for call, text in _HELPERS.items() if any(call in one.text for one in edited)]
    return [*map(CodeStatement, [*_SUM, *helpers]), *edited]


class _Timers:
    def __init__(self, nodes: Sequence[ast.AST]) -> None:
        self._aliases = {one.asname: one.name for one in nodes if isinstance(one, ast.alias) and one.asname}
        self._own = {one.name for one in nodes if isinstance(one, ast.FunctionDef)}
        clocks: dict[ast.AST, str] = {
            target: self._clock_called(node.value)
            for node in nodes
            if isinstance(node, ast.Assign)
            for target in node.targets
        }
        stores = [one for one in nodes if isinstance(getattr(one, "ctx", None), ast.Store)]
        # A name counts as a clock reading only if it never holds anything else: `start` may also be an index.
        others = {ast.unparse(one) for one in stores if not clocks.get(one)}
        others |= {one.arg for one in nodes if isinstance(one, ast.arg)}
        named = {ast.unparse(one): clock for one, clock in clocks.items()}
        self._readings = {name: clock for name, clock in named.items() if name not in others}

    def read_in(self, statement: CodeStatement) -> CodeStatement:
        calls = sorted(self._calls(statement.tree), key=lambda one: _start(one[0]), reverse=True)
        lines = statement.text.encode().splitlines(keepends=True)  # ast counts columns in bytes.
        text = b"".join(lines)
        for node, call in calls:
            start, end = (
                sum(map(len, lines[: line - 1])) + column
                for line, column in (_start(node), (node.end_lineno or 0, node.end_col_offset or 0))
            )
            text = text[:start] + call.format(text[start:end].decode()).encode() + text[end:]
        edited = replace(statement, text=text.decode())
        return edited if calls and edited.tree.body else statement

    def _calls(self, node: ast.AST) -> list[tuple[ast.expr, str]]:
        """Returns (expression, replacement) for each time measurement under `node`.

        `time() - start` is replaced by `_between(time(), start)`. In `_timed({})`, `{}` stands for the
        original.
        """
        match node:
            case ast.Compare():
                return []  # `time() - start < limit` is a deadline, not a measurement.
            case ast.BinOp(end, ast.Sub(), start) if clock := self._clock_between(end, start):
                ends = f"{ast.unparse(end)}, {ast.unparse(start)}".replace("{", "{{").replace("}", "}}")
                return [(node, f"_between({ends}{', 1e-9' * clock.endswith('_ns')})")]
            case ast.Call(function) if self._is_timer(function):
                return [(node, "_timed({})")]
        return [call for child in ast.iter_child_nodes(node) for call in self._calls(child)]

    def _clock_between(self, end: ast.expr, start: ast.expr) -> str:
        if isinstance(end, ast.Call):
            return self._clock_called(end) * isinstance(start, ast.Name | ast.Attribute | ast.Subscript)
        return self._readings.get(ast.unparse(end), "") * (ast.unparse(start) in self._readings)

    def _clock_called(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Call):
            return ""
        name = dotted_name(node.func).rpartition(".")[2]
        name = self._aliases.get(name, name)
        return name if _CLOCK.fullmatch(name) and not node.args else ""

    def _is_timer(self, function: ast.expr) -> bool:
        name = ast.unparse(function)
        return bool(_TIMER.fullmatch(name)) and name.rpartition(".")[2] not in self._own


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset

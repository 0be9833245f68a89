"""Picks the words to look for in commits, such as operator names, from a script and its traceback."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass

from repro.history.words import key
from repro.targets.model import Reproducer, Script, Target
from repro.targets.syntax import dotted_name, parse

# The weight of each kind of clue. `suspects.py` then scales it by how few commits mention the clue.
_ISSUE, _FRAME, _OPERATOR, _TRAIT, _DETAIL, _SCAFFOLD = 2.0, 1.2, 1.0, 0.5, 0.3, 0.15

# Most scripts call these only to build inputs and to look at results, so they say little about the bug.
_SCAFFOLDING = re.compile(
    r"(?:\w*Tensor|tensor|ones|zeros|full|empty|rand|randn|randint|eye)(?:_like)?|arange|linspace|from_numpy"
    r"|numpy|item|tolist|view|reshape|(?:un)?squeeze|clone|detach|to|cpu|float|double|long|int|size|dim|numel"
    r"|allclose|equal|isnan|isinf|isfinite|any|all|sum|mean|abs|max|min|stack|cat|manual_seed|device|backward"
    r"|Parameter|Variable|Module|Sequential|eval|train|step|zero_grad|parameters|no_grad|assert_\w+|set_\w+"
    r"|contiguous|expand|t|transpose|permute|requires_grad_|_?values|_?indices"
)
_NOT_TORCH = re.compile(r"format|append|items|keys|astype|join|__\w+__|nn|functional|torch|dtype|device|size")
_SYMBOLS: dict[type[ast.operator], tuple[str, float]] = {
    ast.Mod: ("remainder", _OPERATOR),
    ast.FloorDiv: ("floor_divide", _OPERATOR),
    ast.MatMult: ("matmul", _OPERATOR),
    ast.Pow: ("pow", _TRAIT),
    ast.Div: ("div", _SCAFFOLD),
    ast.Add: ("add", _SCAFFOLD),
    ast.Sub: ("sub", _SCAFFOLD),
    ast.Mult: ("mul", _SCAFFOLD),
}
# Properties of the input that commit messages name, and patterns that detect each in a script.
_TRAITS = {
    "contiguous": r"\.(?:contiguous|expand|t|transpose|permute|as_strided)\(|\[(?::|\.\.\.), ?[^\]N]|::-?\d",
    "empty": r"(?:zeros|ones|empty|randn?)\([(\[]*(?:size=\()?(?:\d+, ?)*0[,)\]]|[Tt]ensor\(\[\]\)",
    "nan": r"(?i)\b(?:is)?nan\b",
    "grad": r"\.grad\b",
    "sparse": r"(?:\b|_)sparse",
    "channels_last": r"channels_last",
    "bfloat": r"bfloat16",
    "half": r"\bhalf\b|\bfloat16",
    "complex": r"complex|\bc(?:float|double)\b",
}
_FRAME_LINE = re.compile(r'File "[^"\n]*[/\\]torch[/\\][^"\n]*?(\w+)\.py", line \d+, in (\w+)')
_NATIVE_FILE = re.compile(r"(\w+)\.(?:cpp|cu|h)\b")
_GENERIC_FRAME_NAME = re.compile(
    r"_*(?:module|call|call_impl|wrapped_call_impl|forward|wrapper|init|functional|tensor)_*"
)
_COMMON_WORDS = re.compile(
    r"(?i)the|and|are|not|but|for|when|with|their|there|that|this|from|has|was|got|must|should|can|many|its"
    r"|wrong|tensors?|torch|values?|\w*error|object|before|after|expected|\w{,2}|\d+"
)


@dataclass(frozen=True)
class Clue:
    """A word to look for in commits, such as `batch_norm`, and how much a match counts."""

    name: str
    weight: float


def find_clues(target: Target, error: str = "") -> dict[str, Clue]:
    """Returns the words to look for in commits, taken from the target's code and from its traceback.

    The keys are the words in the spelling of `words.key`, such as `batchnorm` for `BatchNorm2d`.
    """
    if isinstance(target, Script):
        error = error or target.reported_error
    found = [*_from_error(error), *_from_code(target)]
    if isinstance(target, Reproducer):
        found += _from_sentence(target.title, _DETAIL)
    elif issue := re.search(r"/issues/(\d+)", target.name):
        found.append(Clue(f"#{issue[1]}", _ISSUE))
    found += [Clue(name, _TRAIT) for name, sign in _TRAITS.items() if re.search(sign, _code_of(target))]
    # Sorted by weight, so that the strongest clue for each key overwrites the others.
    return {key(clue.name): clue for clue in sorted(found, key=lambda clue: clue.weight) if key(clue.name)}


def _code_of(target: Target) -> str:
    """Returns the target's source. If one test was picked, the file's other tests are emptied."""
    tree = parse(target.source)
    if isinstance(target, Reproducer) or not target.test or tree is None:
        return target.source
    picked = target.test.partition("[")[0].rpartition("::")[2]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test") and node.name != picked:
            node.body, node.decorator_list = [ast.Pass()], []
    return ast.unparse(tree)


def _from_code(target: Target) -> Iterator[Clue]:
    source = _code_of(target)
    tree = parse(source)
    if tree is None:
        yield from (_operator(name) for name in re.findall(r"\.(\w+)\(", source))
        return
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    imported, foreign = _imports(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            path = dotted_name(node.func).split(".")
            name = imported.get(path[0], "") if len(path) == 1 else path[-1]
            if not name or name in own or path[0] in foreign or _NOT_TORCH.fullmatch(name):
                continue
            if isinstance(target, Reproducer) and path[0] != "ops":
                # A reproducer calls the operator under test as `ops.NAME`, so its other calls count for
                # little.
                yield Clue(name, _SCAFFOLD)
            elif path[0] != "self":
                yield _operator(name)
                yield from _details(node, path)
        elif isinstance(node, ast.BinOp) and not isinstance(target, Reproducer):
            if type(node.op) in _SYMBOLS and not isinstance(node.left, ast.Constant):
                yield Clue(*_SYMBOLS[type(node.op)])
        elif isinstance(node, ast.Attribute):
            owner = dotted_name(node).partition(".")[0]
            if owner != "self" and owner not in foreign and not _NOT_TORCH.fullmatch(node.attr):
                yield Clue(node.attr, _SCAFFOLD)


def _imports(tree: ast.Module) -> tuple[dict[str, str], set[str]]:
    """Returns ({local name: original name} for torch's imports, the names of other imports and builtins)."""
    imported, foreign = {}, set(dir(builtins)) - {"input"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] in ("torch", "functorch"):
                    imported[alias.asname or alias.name] = alias.name
                else:
                    foreign.add(alias.asname or alias.name.partition(".")[0])
    return imported, foreign


def _operator(name: str) -> Clue:
    return Clue(name, _SCAFFOLD if _SCAFFOLDING.fullmatch(name) else _OPERATOR)


def _details(call: ast.Call, path: list[str]) -> Iterator[Clue]:
    """Yields a call's weak clues: its keyword arguments, and submodules like `fft` in `torch.fft.ifft`."""
    if path[0] == "torch":
        yield from (Clue(module, _DETAIL) for module in path[1:-1] if not _NOT_TORCH.fullmatch(module))
    for keyword in call.keywords:
        if keyword.arg and not _NOT_TORCH.fullmatch(keyword.arg):
            yield Clue(keyword.arg, min(_DETAIL, _operator(path[-1]).weight))
            if isinstance(keyword.value, ast.Constant) and isinstance(keyword.value.value, str):
                yield Clue(keyword.value.value, _DETAIL)


def _from_error(error: str) -> Iterator[Clue]:
    frames = _FRAME_LINE.findall(error)
    for depth, (module, function) in enumerate(reversed(frames)):
        for name in (module, function):
            if not _GENERIC_FRAME_NAME.fullmatch(name):
                yield Clue(name, _DETAIL if depth else min(_FRAME, _operator(name).weight * _FRAME))
    yield from (Clue(name, _FRAME) for name in _NATIVE_FILE.findall(error)[:1])
    # A traceback's frames are indented, and the error message is not.
    message = [line for line in error.splitlines() if line[:1].strip() and not line.startswith("Traceback")]
    yield from _from_sentence(" ".join(message[:2])[:300], _DETAIL)


def _from_sentence(text: str, weight: float) -> Iterator[Clue]:
    yield from (Clue(word, weight) for word in re.findall(r"\w+", text) if not _COMMON_WORDS.fullmatch(word))

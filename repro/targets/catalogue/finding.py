"""Makes a new documented bug's reproducer.py and fix.py from a script that `repro audit` saved."""

import ast
import re
from dataclasses import dataclass

from repro.errors import UsageError
from repro.targets.catalogue.starter import HEAD
from repro.targets.model import Covered, Script

_REPRODUCER = '''\
{imports}

DEFAULT_SIZE = {size:_}


{compute}


def accurate(ops: Any, size: int, device: str, seed: int) -> dict[str, Any] | str:
    """Compare the operator with torch's own result in float64."""
    if device != "{device}":
        return "the finding was made on another device"
{measure}
    return {{"error": error, "tolerance": {tolerance:.0e}, "dtype": "{dtype}"}}


CHECKS: dict[str, Any] = {{"accurate": accurate}}

if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    result = accurate(torch, size, sys.argv[2] if len(sys.argv) > 2 else "{device}", 0)
    print(result if isinstance(result, str) else "off by {{error:.2g}} of its size".format(**result))
    sys.exit(not isinstance(result, str) and not result["error"] <= result["tolerance"])
'''
_SMALLER_SIZES = 5


@dataclass(frozen=True)
class FromFinding:
    """What a new documented bug takes from an audit's script. `source` is the text of its reproducer.py."""

    source: str
    operator: str
    """The operator's name within torch, such as `nn.functional.batch_norm`."""
    title: str
    sizes: tuple[int, ...]
    covers: Covered

    def fix(self, wider: str) -> str:
        """Returns the text of a fix.py that runs the operator in float64.

        `wider` is the text of the module that has `in_wider_dtype`.
        """
        *owners, name = self.operator.split(".")
        lines = [
            *(["@staticmethod"] if owners else []),
            f"def {name}(*args: Any, **kwargs: Any) -> Any:",
            f"    return in_wider_dtype(torch.{self.operator}, torch.float64, args, kwargs)",
        ]
        for owner in reversed(owners):
            lines = [f"class {owner}:", *(f"    {line}" for line in lines)]
        body = wider.split('"""', 2)[2].strip()
        listed = f'__all__ = ["{self.operator.partition(".")[0]}"]'
        return f'"""Computes {name} in float64."""\n\n{body}\n\n\n{listed}\n\n\n' + "\n".join([*lines, ""])


def read_finding(script: Script) -> FromFinding:
    try:
        return _read(script.source)
    except (SyntaxError, ValueError, StopIteration):
        raise UsageError(
            f"{script.name} is not a script that `repro audit --out` saved. Pass any other as --script."
        ) from None


def _read(source: str) -> FromFinding:
    *setup, check = ast.parse(source).body
    compute = next(one for one in setup if isinstance(one, ast.FunctionDef) and one.name == "compute")
    match check:
        case ast.Assert(test=ast.Compare(comparators=[ast.Constant(value=float(tolerance))])):
            pass
        case _:
            raise ValueError
    imports = [one for one in setup if isinstance(one, ast.Import | ast.ImportFrom)]
    measure = "\n".join(f"    {ast.unparse(one)}" for one in setup if one not in (compute, *imports))
    both = r"got = compute(ops, size, seed, \1)\n    exact = compute(torch, size, seed, \2)"
    measure, count = re.subn(r"\(?got, exact\)? = \(compute\((.*)\), compute\((.*)\)\)", both, measure)
    if not count:
        raise ValueError
    size = int(ast.literal_eval(compute.args.defaults[0])) if compute.args.defaults else 1
    call = next(filter(None, map(_call_for_result, ast.walk(compute))))
    operator = _through_ops(call)
    body = "\n".join(f"    {line}" for one in compute.body for line in ast.unparse(one).splitlines())
    head = "def compute(ops: Any, size: int, seed: int, cast: Any) -> Any:\n"
    dtype = next(iter(re.findall(r"torch\.(b?float16)\b", body)), "float32")
    text = _REPRODUCER.format(
        imports="\n".join(map(ast.unparse, imports)),
        size=size,
        compute=head + body.replace("manual_seed(0)", "manual_seed(seed)"),
        device="cuda" if ".to('cuda" in body else "cpu",
        measure=measure,
        tolerance=tolerance,
        dtype=dtype,
    )
    name = operator.rpartition(".")[2].strip("_")
    title = ("the gradient of " if "autograd.grad" in body else "") + f"{name} is inaccurate in {dtype}"
    sizes = sorted({max(size // 4**step, 1) for step in range(_SMALLER_SIZES + 1)})
    source = HEAD.replace("Say in one line what goes wrong", title[0].upper() + title[1:]) + text
    return FromFinding(source, operator, title, tuple(sizes), Covered((name,), (dtype,)))


def _call_for_result(node: ast.AST) -> ast.Call | None:
    match node:
        case ast.Assign(targets=[ast.Name(id="result")], value=value):
            return next((one for one in ast.walk(value) if isinstance(one, ast.Call)), None)
    return None


def _through_ops(call: ast.Call) -> str:
    """Rewrites a call such as `torch.sum(x)` as `ops.sum(x)`, so that a fix can stand in for the operator.

    Returns the operator's name.
    """
    owner, _, operator = ast.unparse(call.func).partition(".")
    if owner != "torch":
        call.args.insert(0, ast.Name(owner))
        operator = f"Tensor.{operator}"
    if not all(map(str.isidentifier, operator.split("."))):
        raise ValueError
    call.func = ast.Name(f"ops.{operator}")
    return operator

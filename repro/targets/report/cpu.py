"""Moving code that was written for a GPU to the CPU."""

import re
from collections.abc import Sequence
from dataclasses import replace

from repro.targets.report.statements import CodeStatement
from repro.targets.report.transcript import excerpt

_GPU = "(?:cuda|mps|xpu)"
_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_HOUSEKEEPING = r"synchronize|empty_cache|set_device|init|reset_\w+|manual_seed\w*"
_RULES = [
    (
        rf"""\btorch\.device\((?:\d+|["']{_GPU}["'] *,[^()]*)\)""",
        'torch.device("cpu")',
    ),
    (rf"""\bf(["']){_GPU}:\{{[^}}]*\}}\1|(["']){_GPU}:\{{\}}\2\.format{_ARGUMENTS}""", '"cpu"'),
    (rf"""(["']){_GPU}(?::\d+)?\1""", r"\1cpu\1"),
    (rf"\.{_GPU}{_ARGUMENTS}", ".cpu()"),
    (r"\btorch\.cuda\.(?=(?:sparse\.)?\w+Tensor\b)", "torch."),
    (r"\btorch\.cuda\.amp\.autocast\(", 'torch.autocast("cpu", '),
    (rf"\btorch\.{_GPU}\.manual_seed(?:_all)?\(", "torch.manual_seed("),
    (rf"(?m)(?<![^\s;])torch\.{_GPU}\.(?:{_HOUSEKEEPING}){_ARGUMENTS}(?=[ \t]*(?:$|[#;]))", "pass"),
    (rf"\btorch\.cuda\.(?:device|stream){_ARGUMENTS}", "contextlib.nullcontext()"),
    (r"\btorch\.cuda\.current_device\(\)", '"cpu"'),
    (rf"\btorch\.cuda\.get_device_name{_ARGUMENTS}", '"cpu"'),
    # Otherwise the code under `if torch.cuda.is_available():`, now moved to the CPU, would be skipped.
    (rf"\btorch\.(?:backends\.)?{_GPU}\.is_available\(\)", "True"),
    (r"(\bdevice ?= ?|\.to\()\d+(?=[,)\n]|$)", r'\1"cpu"'),
    (r"\.pin_memory\(\)", ""),
    (r"\bpin_memory=True", "pin_memory=False"),
]


def move_to_cpu(statements: Sequence[CodeStatement], edits: list[str]) -> list[CodeStatement]:
    moved = []
    for statement in statements:
        text = statement.text
        for pattern, replacement in _RULES:
            for match in re.finditer(pattern, text):
                new = match.expand(replacement)
                if new != match[0]:
                    change = f"became {excerpt(new)}" if new not in ("", "pass") else "was removed"
                    edits.append(f"for the CPU, {excerpt(match[0])} {change}")
            text = re.sub(pattern, replacement, text)
        if text != "pass":
            moved.append(replace(statement, text=text, was_on_gpu=text != statement.text))
    return moved

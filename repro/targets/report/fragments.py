"""Makes incomplete code run: defines missing names, makes folders, and catches unrelated errors."""

import ast
import posixpath
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from repro.model.claims import Complaint
from repro.targets.report.complaints import errors_in
from repro.targets.report.names import USUAL_IMPORTS, imports_everything, needed_names, nodes
from repro.targets.report.sentences import wants_an_error
from repro.targets.report.statements import CodeStatement
from repro.targets.report.transcript import excerpt
from repro.targets.syntax import dotted_name

# Dummy objects for names that the report never defines. They may be enough to reproduce an error, but not a
# wrong value.
_STAND_INS = {
    r"(?:my_?)?(?:model|net|network|module)": "torch.nn.Linear(1, 1)",
    r"opt(?:im(?:i[sz]er)?)?": "torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)",
    r"param(?:eter)?s": "[torch.zeros(1, requires_grad=True)]",
    r"lr|learning_rate": "0.1",
}
# A function added to the script to find a name in torch, since its module differs between releases.
FINDER = """\
def from_torch(name):
    import importlib
    for path in (
        "torch torch.nn torch.nn.functional torch.nn.utils torch.nn.utils.rnn torch.nn.init torch.optim "
        "torch.optim.lr_scheduler torch.distributions torch.distributions.transforms torch.autograd "
        "torch.autograd.functional torch.func torch.linalg torch.special torch.utils.data "
        "torch.utils.data.dataloader torch.fx torch.export torch.testing"
    ).split():
        try:
            return getattr(importlib.import_module(path), name)
        except (ImportError, AttributeError):
            pass
    raise ImportError("nothing defines " + name + ", in the report or in torch")"""
_SAVES = re.compile(r"(?:save\w*|export)$")
_RELATIVE = re.compile(r"(?:\./)?(?:\w[\w.-]*/)+[\w.-]+")
_ABOUT_AN_ERROR = re.compile(
    r"(?i)error|exception|rais|throw|fail|crash|break|broke|support|work\b|can(?:not|'t)|unable"
)


def supply_names(
    statements: Sequence[CodeStatement], edits: list[str], *, for_an_error: bool
) -> list[CodeStatement]:
    """Defines the names that the code uses but never defines, where no standard import provides them.

    A name that is called is looked up in torch. `for_an_error` means that the report is about an error, so
    values do not matter, and names such as `model` get dummy objects.
    """
    lacking = set() if imports_everything(statements) else needed_names(statements) - USUAL_IMPORTS.keys()
    used = [node.func for node in nodes(statements) if isinstance(node, ast.Call)]
    used += [base for node in nodes(statements) if isinstance(node, ast.ClassDef) for base in node.bases]
    called = {node.id for node in used if isinstance(node, ast.Name)}
    found, made_up = [], []
    for name in sorted(lacking):
        stand_in = next((code for pattern, code in _STAND_INS.items() if re.fullmatch(pattern, name)), None)
        if name == "device":
            made_up.append('device = torch.device("cpu")')
        elif stand_in and for_an_error and name not in called:
            made_up.append(f"{name} = {stand_in}")
        elif name in called and not stand_in and len(name) > 2:
            found.append(f'{name} = from_torch("{name}")')
            edits.append(f"looked for `{name}` in torch, since nothing imports it")
    edits += [f"made up `{line}`, since nothing defines it" for line in made_up]
    supplied = [
        CodeStatement(text) for text in (*(["import torch", FINDER] if found else []), *found, *made_up)
    ]
    imports = next(
        (n for n, one in enumerate(statements) if not one.text.startswith(("import ", "from "))), 0
    )
    return [*statements[:imports], *supplied, *statements[imports:]]


def make_folders(statements: Sequence[CodeStatement], edits: list[str]) -> list[CodeStatement]:
    """Adds statements that create the folders which the code saves into, since only its author has them."""
    calls = (node for node in nodes(statements) if isinstance(node, ast.Call))
    saves = (call for call in calls if _SAVES.search(dotted_name(call.func)))
    paths = (one.value for call in saves for one in call.args if isinstance(one, ast.Constant))
    folders = {
        posixpath.dirname(path) for path in paths if isinstance(path, str) and _RELATIVE.fullmatch(path)
    }
    makes_its_own = any(re.search("makedirs|mkdir", one.text) for one in statements)
    made = [] if makes_its_own else sorted(folders - {"", "."})
    edits += [f"made the folder {folder}, which it saves into" for folder in made]
    lines = [CodeStatement(f"import os; os.makedirs({folder!r}, exist_ok=True)") for folder in made]
    return [*lines, *statements]


def go_past_errors(statements: Sequence[CodeStatement], prose: str, edits: list[str]) -> list[CodeStatement]:
    """Wraps in `try` the statements that raised for the reporter but are not the bug, so the script goes on.

    Normally the last error is the bug, and is left uncaught. It is caught too if the report is about output
    that follows it, or complains that some other statement does not raise.
    """
    below = [*(one.preamble for one in statements[1:]), statements[-1].postscript]
    errors = {one: _errors_of(one, comments) for one, comments in zip(statements, below, strict=True)}
    failing = [one for one in statements if errors[one]]
    answered = [one for one in statements if not errors[one] and _is_shown_to_pass(one)]
    are_clean = not any("INTERNAL ASSERT" in error.message for one in failing for error in errors[one])
    if answered and are_clean and wants_an_error(prose):
        # The bug is that some statement does not raise. These errors are only examples of what it should do.
        return [_caught(one, errors[one], "Exception", edits) if errors[one] else one for one in statements]
    failing = [one for one in failing if one.typed]
    later = statements[statements.index(failing[-1]) + 1 :] if failing else []
    title = prose.strip().partition("\n")[0]
    is_background = any(one.output for one in later) and not _ABOUT_AN_ERROR.search(title)
    passed = failing if is_background else failing[:-1]
    return [
        _caught(one, errors[one], errors[one][-1].name, edits) if one in passed else one for one in statements
    ]


def _errors_of(statement: CodeStatement, comments_below: str) -> list[Complaint]:
    beside = [line.partition("#")[2] for line in statement.text.split("\n")[-1:]]
    return errors_in("\n".join([*beside, *statement.output, *comments_below.split("\n\n")[:1]]))


def _is_shown_to_pass(statement: CodeStatement) -> bool:
    return statement.text.startswith("print(") and bool(statement.output or "#" in statement.text)


def _caught(statement: CodeStatement, errors: list[Complaint], name: str, edits: list[str]) -> CodeStatement:
    edits.append(f"went on past the {errors[-1].name} of {excerpt(statement.text)}, as the reporter did")
    # Anything else, such as a missing API, must still stop the script.
    name = (
        name if name in ("RuntimeError", "ValueError", "TypeError", "IndexError", "KeyError") else "Exception"
    )
    return replace(
        statement,
        text=f"try:\n{textwrap.indent(statement.text, '    ')}\nexcept {name}:\n    pass",
        caught_errors=tuple(errors),
    )

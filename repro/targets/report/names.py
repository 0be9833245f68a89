"""Finds the names that a report's code defines or leaves undefined, and the imports that it lacks."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from repro.targets.report.statements import CodeStatement
from repro.targets.syntax import undefined_names

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)

_MODULES = "torch numpy math os sys time timeit copy io gc re random itertools functools contextlib pickle"
_MORE_MODULES = "warnings tempfile operator collections typing unittest traceback torchvision scipy pytest"
_MEMBERS = {
    "torch": "nn optim autograd jit fx distributions linalg vmap tensor Tensor FloatTensor LongTensor",
    "torch.autograd": "Variable Function grad gradcheck gradgradcheck",
    "torch.nn": "Parameter Module Linear Sequential Conv1d Conv2d Conv3d ReLU Embedding init",
    "torch.optim": "SGD Adam AdamW lr_scheduler",
    "torch.optim.lr_scheduler": "StepLR MultiStepLR LambdaLR ExponentialLR CosineAnnealingLR SequentialLR",
    "torch.distributions": "Normal Categorical Bernoulli Uniform Beta Gamma Dirichlet MultivariateNormal",
    "torch.nn.utils.rnn": "pack_padded_sequence pad_packed_sequence pad_sequence pack_sequence",
    "torch.utils.data": "DataLoader Dataset IterableDataset TensorDataset",
    "torch.utils.checkpoint": "checkpoint",
    "torch.testing": "assert_close make_tensor",
    "collections": "OrderedDict defaultdict namedtuple",
    "copy": "deepcopy",
    "dataclasses": "dataclass",
    "functools": "partial",
    "io": "BytesIO",
    "math": "inf nan pi",
    "typing": "Any Callable Dict List NamedTuple Optional Tuple Union",
}
USUAL_IMPORTS = {
    **{module: f"import {module}" for module in f"{_MODULES} {_MORE_MODULES}".split()},
    **{name: f"from {module} import {name}" for module, names in _MEMBERS.items() for name in names.split()},
    "F": "import torch.nn.functional as F",
    "np": "import numpy as np",
    "th": "import torch as th",
    "dist": "import torch.distributed as dist",
    "mp": "import torch.multiprocessing as mp",
    "fwAD": "import torch.autograd.forward_ad as fwAD",
    "dynamo": "import torch._dynamo as dynamo",
    "prune": "from torch.nn.utils import prune",
    "parametrize": "from torch.nn.utils import parametrize",
    "plt": "import matplotlib.pyplot as plt",
    "pd": "import pandas as pd",
}
_DISTRIBUTIONS = {"PIL": "pillow", "cv2": "opencv-python", "sklearn": "scikit-learn", "yaml": "pyyaml"}
_ALWAYS_THERE = {"torch", "functorch", "torchgen", "numpy", "setuptools", "packaging"}


def missing_imports(statements: Sequence[CodeStatement], edits: list[str]) -> list[str]:
    """Returns the usual import lines for the names that the code uses without defining."""
    undefined = needed_names(statements)
    unparsed = "\n".join(statement.text for statement in statements if not statement.tree.body)
    undefined |= set(re.findall(r"(?<![\w.])(torch|nn|F|np)\.", unparsed)) - defined_names(statements)
    imports = [_import_of(name, statements) for name in USUAL_IMPORTS if name in undefined]
    imports.sort(key=lambda line: line.startswith("from"))
    edits += [f"added `{line}`" for line in imports]
    unknown = sorted(undefined - USUAL_IMPORTS.keys())
    if unknown and not unparsed and not imports_everything(statements):
        edits.append(f"found no definition of {', '.join(unknown)}, so the code may stop early")
    return imports


def _import_of(name: str, statements: Sequence[CodeStatement]) -> str:
    """Returns the import line for a name.

    `dist` means `torch.distributions` if it is used only through classes, and otherwise `torch.distributed`.
    """
    if name == "dist" and not any(
        one.islower() for one in _attributes_of(name, statements) - {"kl_divergence"}
    ):
        return "import torch.distributions as dist"
    return USUAL_IMPORTS[name]


def _attributes_of(name: str, statements: Sequence[CodeStatement]) -> set[str]:
    found = (node for node in nodes(statements) if isinstance(node, ast.Attribute))
    return {node.attr for node in found if isinstance(node.value, ast.Name) and node.value.id == name}


def third_party_packages(statements: Sequence[CodeStatement]) -> tuple[str, ...]:
    implied = [CodeStatement(USUAL_IMPORTS[name]) for name in needed_names(statements) & USUAL_IMPORTS.keys()]
    modules = imported_modules([*statements, *implied]) - _ALWAYS_THERE - sys.stdlib_module_names
    return tuple(sorted(_DISTRIBUTIONS.get(module, module) for module in modules))


def imported_modules(statements: Iterable[CodeStatement]) -> set[str]:
    modules = []
    for node in nodes(statements):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def imports_everything(statements: Iterable[CodeStatement]) -> bool:
    """Whether the code has a `from x import *`, which may define any name."""
    return any(_is_star_import(node) for node in nodes(statements))


def needed_names(statements: Iterable[CodeStatement]) -> set[str]:
    """Returns the names that the statements use without defining them."""
    body = (node for statement in statements for node in statement.tree.body)
    return undefined_names(node for node in body if not _is_star_import(node))


def defined_names(statements: Iterable[CodeStatement]) -> set[str]:
    """Returns the global names that the statements bind."""
    names = set()
    pending: list[ast.AST] = [statement.tree for statement in statements]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        else:
            pending += ast.iter_child_nodes(node)
    return names


def nodes(statements: Iterable[CodeStatement]) -> Iterator[ast.AST]:
    for statement in statements:
        yield from ast.walk(statement.tree)


def _is_star_import(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"

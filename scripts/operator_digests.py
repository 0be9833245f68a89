"""For check_slim.py, under the torch being checked: prints a digest of each operator's results and gradients.

The arguments, if any, name the operators.
"""

from __future__ import annotations

import hashlib
import importlib
import itertools
import json
import sys
import warnings
from collections.abc import Iterator
from typing import Any

# By name, as this runs on releases other than the one that it is type-checked against.
torch = importlib.import_module("torch")

SAMPLES = 4
DTYPES = (torch.float32, torch.float64, torch.int64)


def tensors(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors(item)]
    return [value] if torch.is_tensor(value) else []


def digest(value: Any) -> str:
    dense = [tensor.detach().to_dense().flatten().tolist() for tensor in tensors(value)]
    return hashlib.sha256(repr(dense or value).encode()).hexdigest()[:16]


def results(operator: Any, dtype: Any) -> Iterator[str]:
    torch.manual_seed(0)
    differentiable = operator.supports_autograd and dtype.is_floating_point
    for sample in itertools.islice(
        operator.sample_inputs("cpu", dtype, requires_grad=differentiable), SAMPLES
    ):
        output = operator(sample.input, *sample.args, **sample.kwargs)
        yield f"value {digest(output)}"
        inputs = [tensor for tensor in tensors([sample.input, sample.args]) if tensor.requires_grad]
        outputs = [tensor.to_dense().abs().sum() for tensor in tensors(output) if tensor.requires_grad]
        if inputs and outputs:
            yield f"gradient {digest(torch.autograd.grad(outputs, inputs, allow_unused=True))}"


def main() -> None:
    warnings.simplefilter("ignore")
    digests: dict[str, list[str]] = {}
    for operator in importlib.import_module("torch.testing._internal.common_methods_invocations").op_db:
        name = f"{operator.name}.{operator.variant_test_name}".rstrip(".")
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        for dtype in (dtype for dtype in DTYPES if dtype in operator.supported_dtypes("cpu")):
            try:
                digests.setdefault(name, []).extend(results(operator, dtype))
            except Exception as error:
                digests[name].append(f"error {type(error).__name__}")
    print(json.dumps(digests))


if __name__ == "__main__":
    main()

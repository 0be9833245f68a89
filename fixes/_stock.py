"""Access to the installed torch's own ("stock") operators, and tests of which calls the fixes can handle.

A call that the fixes do not recognise goes to torch's operator, so it gets that release's own result or
error.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, Callable

import torch
from torch import Tensor

# These stay torch's own inside patched(), which replaces only the public names.
functions: Any = torch._C._VariableFunctions

RELEASE = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])

FLOATS = frozenset(
    getattr(torch, name) for name in ("float16", "bfloat16", "float32", "float64") if hasattr(torch, name)
)

HALVES = FLOATS - {torch.float32, torch.float64}

KERNEL_DTYPES = (torch.float32, torch.float64)

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_LAZY_TESTS = [getattr(Tensor, name) for name in ("is_neg", "_is_zerotensor") if hasattr(Tensor, name)]


def _query_or_false(owner: object, name: str) -> Callable[[], object]:
    """Returns the function `owner.<name>`, or one that always returns False if this torch lacks it."""
    return getattr(owner, name, lambda: False)


_compiler = getattr(torch, "compiler", None)
is_compiling = _query_or_false(
    _compiler if hasattr(_compiler, "is_compiling") else torch._utils, "is_compiling"
)
is_tracing = _query_or_false(torch._C, "_get_tracing_state")
has_dispatch_modes = _query_or_false(torch._C, "_len_torch_dispatch_stack")
in_functorch = _query_or_false(torch._C, "_are_functorch_transforms_active")
_forward_ad = getattr(torch.autograd, "forward_ad", None)


def is_transformed() -> bool:
    """Returns whether torch.compile, a tracer, a dispatch mode or a functorch transform is active.

    These see only torch's operators, so they would miss what our C++ and Triton kernels write.
    """
    return bool(is_compiling() or is_tracing() or has_dispatch_modes() or in_functorch())


def uncompiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Hides the function from torch.compile, to get one graph break instead of one per tensor value read."""
    return torch._dynamo.disable(function) if is_compiling() else function  # type: ignore[no-untyped-call]


def can_branch() -> bool:
    """Whether code may look at a tensor's values to decide what to do. Under vmap or a tracer it may not."""
    if not is_transformed():
        return True
    if is_tracing():
        return False
    if in_functorch():
        transforms = torch._C._functorch.get_interpreter_stack()
        return all(transform.key().name != "Vmap" for transform in transforms)
    modes = torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    return all(type(mode).__name__ != "ProxyTorchDispatchMode" for mode in modes)


def is_forward_mode() -> bool:
    return bool(getattr(_forward_ad, "_current_level", -1) >= 0)


def needs_grad(*operands: object) -> bool:
    if getattr(_forward_ad, "_current_level", -1) >= 0:
        return True
    for operand in operands:
        if getattr(operand, "requires_grad", False):
            return torch.is_grad_enabled()
    return False


def is_dense(value: object) -> bool:
    return _is_ordinary(value, torch.strided) and not getattr(value, "is_nested", False)


def is_sparse(value: object) -> bool:
    return _is_ordinary(value, torch.sparse_coo)


def _is_ordinary(value: object, layout: torch.layout) -> bool:
    return (
        isinstance(value, Tensor)
        and (type(value) in _PLAIN_TYPES or not _overrides_operators(type(value)))
        and value.layout == layout
        and (getattr(value, "is_cpu", False) or value.device.type in ("cpu", "cuda"))
    )


def _overrides_operators(subclass: type) -> bool:
    return any(
        "__torch_function__" in vars(base) or "__torch_dispatch__" in vars(base)
        for base in subclass.__mro__
        if base not in torch.nn.Parameter.__mro__
    )


def resolved(tensor: Tensor) -> Tensor:
    """Returns a tensor whose memory holds its values, cloning a lazy one such as `z.conj().imag`."""
    for is_lazy in () if is_compiling() else _LAZY_TESTS:
        if is_lazy(tensor):
            return tensor.clone()
    return tensor


def model(input: Tensor, small_call: Callable[[], Tensor]) -> Tensor | None:
    """Runs `small_call`, torch's own operator on a tiny input, to check the arguments cheaply.

    Returns its result, which shows the form of the real output. Returns None, meaning that the fix should not
    run, if the call raises or its dtype differs from that of `input`, as under autocast.
    """
    with suppress(Exception), torch.no_grad():
        result = small_call()
        return result if result.dtype == input.dtype else None
    return None


def given(**options: object) -> dict[str, Any]:
    """Returns the options that are not None, since old releases reject an explicit None."""
    return {name: value for name, value in options.items() if value is not None}

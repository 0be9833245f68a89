"""A shortcut to the C++ kernels for the commonest call: a contiguous float tensor on the CPU.

On a small tensor, each check of the arguments costs a few percent of the call's time, so `kernels_for` makes
only a few. A call that fails one goes through the operator's general code, which gives the same result.
"""

from __future__ import annotations

import logging
from typing import Any

from torch import Tensor

from ._paths import KEY, kernels, log, variables
from ._stock import KERNEL_DTYPES, has_dispatch_modes, in_functorch, is_compiling, is_tracing, resolved

_HAS_FAST_CHECKS = all(hasattr(Tensor, name) for name in ("is_cpu", "is_nested", "is_neg"))
_has_names = getattr(Tensor, "has_names", None)
_is_logged = log.isEnabledFor
_cpp_modules: dict[str, Any] = {}


def kernels_for(operator: str, tensor: Any) -> Any:
    """Returns the operator's `cpp` module if its kernel can read the tensor's memory directly, or else None.

    That takes contiguous float32 or float64 values on the CPU, in a call that nothing traces or transforms.
    """
    if is_compiling() or type(tensor) is not Tensor or tensor.dtype not in KERNEL_DTYPES:
        return None
    if is_tracing() or has_dispatch_modes() or in_functorch() or (_has_names and _has_names(tensor)):
        return None
    try:
        if not _HAS_FAST_CHECKS:
            is_stored = tensor.device.type == "cpu" and resolved(tensor) is tensor
        else:
            is_stored = tensor.is_cpu and not (tensor.is_nested or tensor.is_neg())
        # torch's ZeroTensor has no memory, so its data_ptr() is 0.
        if not (is_stored and tensor.is_contiguous() and tensor.numel() and tensor.data_ptr()):
            return None
    except RuntimeError:  # Tensors that are not strided have no single address.
        return None
    if operator in _cpp_modules and KEY not in variables and not _is_logged(logging.DEBUG):
        return _cpp_modules[operator]
    module = kernels(operator, tensor)
    cpp = module if module.__name__.endswith(".cpp") else None
    if KEY not in variables:
        _cpp_modules[operator] = cpp
    return cpp

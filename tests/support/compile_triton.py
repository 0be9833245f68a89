"""Compiles the Triton kernels for sm_90 without a GPU, and prints their PTX as JSON, by kernel.

The real launchers and Triton's own run against a stand-in driver, and stop short of the launch.
"""

import json
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import torch
import triton
from triton.compiler import compiler
from triton.runtime import jit

ptx, options = defaultdict(list), {"warmup": True}
driver = Mock(binary_ext="cubin", get_current_device=lambda: 0, get_current_target=lambda: ("cuda", 90))
if triton.__version__ >= "3":
    driver.get_current_target = lambda: triton.backends.compiler.GPUTarget("cuda", 90, 32)
    triton.runtime.driver.set_active(driver)
elif triton.__version__ >= "2.3":
    sys.modules["triton.runtime.driver"].driver._obj = driver
    sys.modules["triton.compiler.backends.cuda"].make_stub = Mock()
    compiler.CompiledKernel = triton.compiler.CompiledKernel = lambda stub, metadata: SimpleNamespace(
        asm={"ptx": compiler.Path(metadata).with_suffix(".ptx").read_text()}
    )
else:
    options |= {"device_type": "cuda", "device": 0}
    compiler.make_stub, compiler.get_current_device = Mock(), lambda: 0
    compiler.get_device_capability = jit.get_device_capability = lambda device: (9, 0)
    jit.get_current_device = lambda: 0
    compiler.CompiledKernel = lambda kernel, stub, metadata, asm: SimpleNamespace(asm=asm)


def compile_instead(kernel, grid):
    return lambda *arguments, **given: ptx[kernel.__name__].append(
        kernel.run(*arguments, grid=grid, **given, **options).asm["ptx"]
    )


def main():
    from repro.fixes._multinomial import triton as multinomial
    from repro.fixes._remainder import triton as remainder
    from repro.fixes._sparse_add import triton as sparse_add
    from repro.fixes._sparse_add.portable import Entries

    jit.JITFunction.__getitem__ = compile_instead
    # With a size of one, every argument that can become a constant does.
    for dtype, size in [(torch.float32, 300), (torch.float64, 1), (torch.bfloat16, 300)]:
        values = torch.ones(size, size, dtype=dtype)
        multinomial.invert(values, values.double())
        if dtype != torch.bfloat16:
            remainder.modulo(values, values, True)
            remainder.modulo(values, 3.0, False)
            entries = Entries(torch.arange(size)[None], values)
            sparse_add.merge(entries, entries, (size,), 0.5)
    print(json.dumps(ptx))


main()

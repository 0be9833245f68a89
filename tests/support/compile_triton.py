"""Compiles the Triton kernels for sm_90 without a GPU, and prints their PTX as JSON, by kernel.

Each launch that the real launchers make is compiled instead of run, with the constants Triton would fold.
"""

import json
from collections import defaultdict

import torch
import triton
from repro.fixes._multinomial import triton as multinomial
from repro.fixes._remainder import triton as remainder
from repro.fixes._sparse_add import triton as sparse_add
from repro.fixes._sparse_add.portable import Entries
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

ptx = defaultdict(list)


def compile_instead(kernel, *arguments, grid, warmup, **options):
    signature, constants = {}, {}
    for parameter, value in zip(kernel.params, arguments, strict=True):
        is_one = isinstance(value, int) and value == 1 and not parameter.do_not_specialize
        if parameter.is_constexpr or value is None or is_one:
            signature[parameter.name], constants[parameter.name] = "constexpr", value
        else:
            signature[parameter.name] = mangle_type(value)
    compiled = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", 90, 32), options)
    ptx[kernel.__name__].append(compiled.asm["ptx"])


JITFunction.run = compile_instead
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

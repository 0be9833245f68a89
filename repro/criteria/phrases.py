"""Tables of phrases that classify an error message, such as "not implemented" for a missing feature.

Each phrase has a real message as its example.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from repro.criteria.examples import Quoted, Ran


class Meaning(Enum):
    ENVIRONMENT = auto()
    """This machine or build cannot run the code."""
    UNSUPPORTED = auto()
    """This release lacks the feature."""
    REFUSAL = auto()
    """Old releases refuse newer dtypes, shapes and options in these words, but so do real regressions."""
    INTERNAL = auto()
    """torch reports a bug of its own, whatever words follow."""


@dataclass(frozen=True)
class Phrase:
    pattern: str
    """A regular expression, whose case does not matter."""
    example: str
    """The part of a real message that the pattern matches, with some context."""
    origin: Ran | Quoted


_REMOVED = [
    Phrase(
        "no longer supported",
        "Integer division of tensors using div or / is no longer supported",
        Ran("1.6.0", "x.long() / 2"),
    ),
    Phrase(
        "is now removed",
        "This function was deprecated since version 1.9 and is now removed",
        Ran("2.5.1", "x.solve(x)"),
    ),
    Phrase("(was|has been) removed", "reinforce() was removed", Ran("1.6.0", "x.reinforce(1)")),
]

PHRASES: dict[Meaning, list[Phrase]] = {
    Meaning.ENVIRONMENT: [
        # No GPU, or none that this build can use.
        Phrase(
            "no NVIDIA driver", "Found no NVIDIA driver on your system", Quoted("2.5.1", "lib/libc10_cuda.so")
        ),
        Phrase(
            "driver on your system is too old",
            "The NVIDIA driver on your system is too old",
            Quoted("2.5.1", "lib/libc10_cuda.so"),
        ),
        Phrase(
            "driver version is insufficient",
            "CUDA driver version is insufficient for CUDA runtime version",
            Quoted("1.0.0", "lib/libc10_cuda.so"),
        ),
        Phrase("No CUDA GPUs", "No CUDA GPUs are available", Quoted("2.5.1", "lib/libc10_cuda.so")),
        Phrase(
            "no GPUs found",
            "ProcessGroupNCCL is only supported with GPUs, no GPUs found!",
            Quoted("1.8.1", "lib/libtorch_python.so"),
        ),
        Phrase(
            "no CUDA-capable device",
            "no CUDA-capable device is detected",
            Quoted("1.0.0", "lib/libc10_cuda.so"),
        ),
        Phrase(
            "CUDA unknown error",
            "CUDA unknown error - this may be due to an incorrectly set up environment",
            Quoted("2.5.1", "lib/libc10_cuda.so"),
        ),
        Phrase(
            "no kernel image",
            "no kernel image is available for execution on the device",
            Quoted("1.0.0", "lib/libc10_cuda.so"),
        ),
        Phrase("invalid device ordinal", "invalid device ordinal", Quoted("1.0.0", "lib/libc10_cuda.so")),
        Phrase("invalid device function", "invalid device function", Quoted("1.0.0", "lib/libc10_cuda.so")),
        Phrase(
            r"cuda\.is_available\(\) is False",
            "device but torch.cuda.is_available() is False",
            Quoted("1.0.0", "serialization.py"),
        ),
        Phrase(
            "Cannot access accelerator",
            "Cannot access accelerator device when none is available",
            Quoted("2.5.1", "lib/libtorch_cpu.so"),
        ),
        # Scripts say these in their own checks too, so the patterns allow other wording than torch's.
        Phrase(
            "(CUDA|GPU) (device )?(is )?not available",
            "CUDA not available",
            Quoted("2.5.1", "_prims_common/__init__.py"),
        ),
        Phrase(
            "(CUDA|GPU) (device )?(is )?required",
            "GPU is required to run this example!",
            Quoted("2.16.0", "_inductor/kernel/vendored_templates/cutedsl/kernels/cutedsl_grouped_gemm.py"),
        ),
        Phrase(
            "(requires|needs) (a )?(CUDA|GPU)",
            "Pinned memory requires CUDA",
            Quoted("1.0.0", "lib/libcaffe2.so"),
        ),
        # A build without the device or library.
        Phrase(
            "not compiled with (CUDA|XPU)",
            "Torch not compiled with CUDA enabled",
            Quoted("1.0.0", "cuda/__init__.py"),
        ),
        Phrase(
            "without ATen_cuda",
            "Cannot initialize CUDA without ATen_cuda library",
            Quoted("1.0.0", "lib/libcaffe2.so"),
        ),
        Phrase(
            "not linked with support for",
            "PyTorch is not linked with support for xla devices",
            Ran("1.6.0", "x.to('xla')"),
        ),
        Phrase(
            r"doesn't have \w+ built in",
            "Distributed package doesn't have NCCL built in",
            Quoted("2.5.1", "distributed/distributed_c10d.py"),
        ),
        # What torch.compile needs.
        Phrase(
            r"No working C\+\+ compiler", "No working C++ compiler found", Quoted("2.5.1", "_inductor/exc.py")
        ),
        Phrase(
            r"Compiler: \S+ is not found",
            "Compiler: {compiler} is not found",
            Quoted("2.5.1", "_inductor/cpp_builder.py"),
        ),
        Phrase(
            r"Python [\d.]+\+? (is )?not (yet )?supported",
            "Python 3.11+ not yet supported for torch.compile",
            Quoted("2.0.1", "_dynamo/eval_frame.py"),
        ),
        Phrase(
            "not supported on Python",
            "Dynamo is not supported on Python 3.13+",
            Quoted("2.5.1", "__init__.py"),
        ),
    ],
    Meaning.UNSUPPORTED: [
        # Operators, dtypes and layouts.
        Phrase(
            "not (yet |currently )?(been )?implemented",
            "\"abs_cpu\" not implemented for 'Bool'",
            Ran("1.6.0", "x.bool().abs()"),
        ),
        Phrase(
            "not (yet |currently )?(been )?supported",
            "_th_sort not supported on CPUType for Bool",
            Ran("1.6.0", "x.bool().sort()"),
        ),
        Phrase(
            "not (yet |currently )?(been )?available",
            "the IPU backend is not available",
            Ran("2.5.1", "torch.Generator('ipu')"),
        ),
        Phrase(
            "not (yet |currently )?(been )?enabled",
            "torch.sparse.HalfTensor is not enabled",
            Ran("1.0.0", "torch.sparse_coo_tensor([[0]], x[0, :1].half())"),
        ),
        Phrase(
            "not (been )?compiled",
            "PyTorch not compiled with LLVM support!",
            Quoted("2.5.1", "lib/libtorch_python.so"),
        ),
        Phrase(
            "not (been )?built",
            "this PyTorch was not built with",
            Quoted("2.16.0", "distributed/_token_switch/__init__.py"),
        ),
        Phrase(
            "(does|do)( not|n't) (yet |currently )?support",
            "prod does not support automatic differentiation for outputs with complex dtype",
            Ran("1.8.1", "x.to(torch.cfloat).requires_grad_().prod()"),
        ),
        Phrase("unsupported", "unsupported tensor layout: Sparse", Ran("1.6.0", "x.to_sparse().abs()")),
        Phrase(
            "only support", "all only supports torch.uint8 and torch.bool dtypes", Ran("1.6.0", "x.all()")
        ),
        Phrase(
            "is only implemented",
            "btrifact is only implemented for square matrices",
            Ran("1.0.0", "torch.ones(1, 2, 3).btrifact()"),
        ),
        Phrase(
            "can only be ",
            "NestedTensor can only be reduced across the last dimension for now",
            Ran("2.0.1", "torch.nested.nested_tensor([x]).sum(0)"),
        ),
        Phrase(
            "can only calculate ",
            "Can only calculate the mean of floating types",
            Ran("1.6.0", "x.bool().mean()"),
        ),
        Phrase(
            "only Tensors of floating point",
            "only Tensors of floating point dtype can require gradients",
            Ran("1.0.0", "x.long().requires_grad_()"),
        ),
        Phrase(
            "Could not run '",
            "Could not run 'aten::_nnz' with arguments from the 'CPU' backend",
            Ran("1.6.0", "x.to_sparse() * x"),
        ),
        Phrase(
            "No function is registered",
            "No function is registered for schema aten::_nnz",
            Ran("1.2.0", "x.to_sparse() * x"),
        ),
        Phrase("no such operator", "No such operator aten::gelu", Ran("1.0.0", "torch.ops.aten.gelu(x)")),
        Phrase("Could not infer dtype", "Could not infer dtype of complex", Ran("1.0.0", "torch.tensor(1j)")),
        # Mixed dtypes, before they were promoted.
        Phrase(
            "Expected object of (scalar )?type",
            "Expected object of scalar type Long but got scalar type Int",
            Ran("1.0.0", "x.index_select(0, x[0].int())"),
        ),
        Phrase(
            "expected (type|backend|device|dtype) .* but got",
            "expected type torch.FloatTensor but got torch.LongTensor",
            Ran("1.0.0", "x + x.long()"),
        ),
        # Arguments, where it is torch's own Python that passes them on.
        Phrase(
            "unexpected keyword",
            "Unexpected keyword arguments: use_reentrant",
            Ran(
                "1.6.0", "import torch.utils.checkpoint as c; c.checkpoint(torch.sin, x, use_reentrant=False)"
            ),
        ),
        Phrase(
            "invalid keyword",
            "'weights_only' is an invalid keyword argument for load()",
            Ran("1.6.0", "import io; torch.load(io.BytesIO(), weights_only=True)"),
        ),
        Phrase(
            "invalid combination of arguments",
            "to() received an invalid combination of arguments",
            Ran("1.2.0", "nn.ReLU().to(memory_format=torch.channels_last)"),
        ),
        Phrase(
            r"takes (\w+|from \d+ to \d+) (positional |keyword )?argument",
            "forward() takes from 2 to 4 positional arguments but 5 were given",
            Ran("1.6.0", "nn.TransformerEncoderLayer(2, 1)(x[None], None, None, False)"),
        ),
        Phrase(
            r"missing \d+ required",
            "forward() missing 2 required positional arguments",
            Ran("1.6.0", "nn.MultiheadAttention(2, 1)(x[None])"),
        ),
        Phrase(
            "argument .* must be .*, (not|but found)",
            "argument 'dim' (position 3) must be int, not tuple",
            Ran("1.0.0", "F.normalize(x, dim=(0, 1))"),
        ),
        # The names of options.
        Phrase(
            "not a valid value",
            "x86 is not a valid value for quantized engine",
            Ran("1.6.0", "torch.backends.quantized.engine = 'x86'"),
        ),
        Phrase(
            "Expected one of cpu", "Expected one of cpu, cuda, mkldnn", Ran("1.6.0", "torch.device('mps')")
        ),
        Phrase(
            "unknown backend",
            "Unknown backend, must be one of 'CPU', 'Vulkan' or 'Metal'",
            Quoted("2.5.1", "utils/mobile_optimizer.py"),
        ),
        Phrase("Invalid backend", "Invalid backend: 'ucc'", Ran("1.6.0", "torch.distributed.Backend('ucc')")),
        Phrase(
            "Unrecognized mode",
            "Unrecognized mode=max-autotune-no-cudagraphs",
            Ran("2.0.1", "torch.compile(abs, mode='max-autotune-no-cudagraphs')"),
        ),
        Phrase(
            "Unexpected optimization option",
            "Unexpected optimization option combo_kernels",
            Ran("2.0.1", "torch.compile(abs, options={'combo_kernels': True})"),
        ),
        # TorchScript.
        Phrase(
            "unknown builtin op",
            "unknown builtin op",
            Ran("1.0.0", r"torch.jit.CompilationUnit('def f(x):\n return x.nansum()\n')"),
        ),
        Phrase(
            r"object has no attribute \w+:",
            "object has no attribute nansum:",
            Ran("1.6.0", r"torch.jit.CompilationUnit('def f(x):\n return torch.nansum(x)\n')"),
        ),
        Phrase(
            "unknown type name",
            "Unknown type name 'complex'",
            Ran("1.6.0", r"torch.jit.CompilationUnit('def f(x: complex):\n return x\n')"),
        ),
        Phrase(
            "unknown type constructor",
            "Unknown type constructor Union",
            Ran("1.6.0", r"torch.jit.CompilationUnit('def f(x: Union[int, str]):\n return x\n')"),
        ),
        Phrase(
            "Could(n't| not) find an? operator",
            "Couldn't find an operator for",
            Quoted("1.0.0", "lib/libtorch.so.1"),
        ),
        *_REMOVED,
    ],
    Meaning.REFUSAL: [
        # Dtypes.
        Phrase(
            "scalar type",
            "expected scalar type float but found double",
            Ran("1.8.1", "torch.where(x > 0, x, 0.0)"),
        ),
        Phrase("dtype", "Expected dtype int64 for index", Ran("1.6.0", "x.index_select(0, x[0].int())")),
        Phrase(
            "complex",
            "Expected floating point type for result tensor, but got: ComplexFloat",
            Ran("1.13.1", "x.to(torch.cfloat).logsumexp(0)"),
        ),
        # Messages that state a requirement on the input.
        Phrase(
            r"\bmust be\b",
            "tensors used as indices must be long, byte or bool tensors",
            Ran("1.6.0", "x[x[0].int()]"),
        ),
        Phrase(
            r"\bshould be\b",
            "activation should be relu/gelu",
            Ran("1.6.0", "nn.TransformerEncoderLayer(2, 1, activation=F.relu)"),
        ),
        Phrase(
            r"\bhas to be\b",
            "repeats has to be Long tensor",
            Ran("1.6.0", "x.repeat_interleave(x[0].int(), 0)"),
        ),
        Phrase(
            "expected .* to be",
            "expected mode to be 'bilinear' or 'nearest', but got: 'bicubic'",
            Ran("1.6.0", "F.grid_sample(x[None, None], x[None, None], mode='bicubic')"),
        ),
        Phrase(
            r"\bonly\b",
            "only lowercase letters a-z allowed as indices",
            Ran("1.6.0", "torch.einsum('A', x[0])"),
        ),
        # Inputs without a batch dimension, or with one.
        Phrase(
            "dimensional",
            "Expected 3-dimensional tensor, but got 2-dimensional tensor",
            Ran("1.6.0", "F.avg_pool1d(x, 1)"),
        ),
        Phrase(
            r"\b\d-?D\b",
            "3D tensors expect 2 values for padding",
            Ran("1.6.0", "F.pad(x[None], (1, 1, 1, 1), 'replicate')"),
        ),
        Phrase(
            r"(must have|expected) \w+ (or more )?dimension",
            "input must have 3 dimensions, got 2",
            Ran("1.6.0", "nn.LSTM(2, 2)(x)"),
        ),
        # Empty inputs.
        Phrase(
            "non-empty",
            "expected input to have non-empty spatial dimensions",
            Ran("1.6.0", "F.adaptive_avg_pool2d(x[None, None][:0], 2)"),
        ),
        Phrase(
            "does not have an identity",
            "no elements because the operation does not have an identity",
            Ran("1.6.0", "x[:0].max(1)"),
        ),
        # A sparse tensor that reached a dense kernel.
        Phrase(
            "tensors do not have (strides|storage)",
            "sparse tensors do not have strides",
            Ran("1.6.0", "x.to_sparse().permute(1, 0)"),
        ),
        # TorchScript, which says the same of a type that it inferred wrongly.
        Phrase(
            "arguments for call are not valid",
            "Arguments for call are not valid",
            Ran("1.6.0", r"torch.jit.CompilationUnit('def f(x):\n return x.round(decimals=1)\n')"),
        ),
        Phrase(
            "nonexistent attribute or method",
            "Tried to access nonexistent attribute or method 'nansum'",
            Ran("1.6.0", r"torch.jit.CompilationUnit('def f(x):\n return x.nansum()\n')"),
        ),
    ],
    Meaning.INTERNAL: [
        Phrase(
            "please report a bug",
            "please report a bug to PyTorch. pixel_shuffle expects 4D input",
            Ran("1.6.0", "F.pixel_shuffle(torch.ones(4, 1, 1), 2)"),
        ),
    ],
}

# Only a message's start is read. Stacks, source and lists of overloads follow, in which such common words
# mean nothing.
_CHARACTERS_READ = {Meaning.UNSUPPORTED: 500, Meaning.REFUSAL: 300}


@lru_cache(maxsize=4096)
def says(message: str, meaning: Meaning) -> bool:
    start = message[: _CHARACTERS_READ.get(meaning)]
    return any(re.search(phrase.pattern, start, re.IGNORECASE) for phrase in PHRASES[meaning])


def says_removed(message: str) -> bool:
    start = message[: _CHARACTERS_READ[Meaning.UNSUPPORTED]]
    return any(re.search(phrase.pattern, start, re.IGNORECASE) for phrase in _REMOVED)

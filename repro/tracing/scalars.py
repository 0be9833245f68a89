"""Python's numbers in a call, as torch rounds them before it computes."""

import re

import numpy as np

from repro.tracing.logs import Call

# A string, which is left alone, or a number.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])(\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?![\w.])"""
)
# Elsewhere an integer is a size, a dimension or an index.
_ARITHMETIC = re.compile(r"[ri]?(?:add|sub|f?mod|remainder|\w*div(?:ide)?)")


def with_scalars_rounded(call: Call) -> str:
    """The call's text, with each number in the dtype of its tensors."""
    dtypes = {buffer.dtype for buffer in call.buffers}
    if not dtypes or dtypes & {"float64", "complex128"}:
        return call.text
    dtype = next((one for one in ("float32", "float16", "bfloat16") if one in dtypes), "float32")
    has_floats = dtype in dtypes

    def rounded(token: re.Match[str]) -> str:
        if not token[1] or (token[1].isdigit() and not (has_floats and _ARITHMETIC.fullmatch(call.name))):
            return token[0]
        value = _rounded(float(token[1]), dtype)
        return token[0] if value == float(token[1]) else repr(value)

    return _TOKEN.sub(rounded, call.text)


def _rounded(value: float, dtype: str) -> float:
    with np.errstate(over="ignore"):
        narrow = np.array(value).astype(np.float16 if dtype == "float16" else np.float32)
    if dtype == "bfloat16":
        bits = int(narrow.view(np.uint32))
        narrow = np.array((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32).view(np.float32)
    return float(narrow)

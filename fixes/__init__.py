"""Accurate drop-in replacements for the operators of the catalogue, for any torch from 1.0.0.

The folder imports itself by relative import only, so it can be copied into a project under any name.
"""

from ._cdist import cdist
from ._histogram import histc, histogram
from ._multinomial import multinomial
from ._norm import linalg_norm, norm, vector_norm
from ._patch import patched
from ._remainder import fmod, remainder
from ._sparse_add import sparse_add

__all__ = [
    "cdist",
    "fmod",
    "histc",
    "histogram",
    "linalg_norm",
    "multinomial",
    "norm",
    "patched",
    "remainder",
    "sparse_add",
    "vector_norm",
]
